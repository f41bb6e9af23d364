package report

import (
	"encoding/json"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/tool/inspect"
)

// The states of a function, as the page's script knows them.
const (
	allowed = iota
	tripwired
	targeted
)

// node is what the page's script knows of a function. The names are short because there may be 50,000.
type node struct {
	Label   string `json:"l"`
	Addr    string `json:"a"`
	State   int    `json:"s"`
	Covered int    `json:"c"` // percent of its blocks
	Callees []int  `json:"o,omitempty"`
}

type graph struct {
	Nodes []node `json:"nodes"`
	Way   []int  `json:"way"`
	Focus int    `json:"focus"`
}

func (r *Report) node(f inspect.Function) node {
	m, entry := r.view.Locate(f.Entry)
	blocks, covered := int(m.Funcs[m.Blocks[entry].Func].End-entry), 0
	for b := range blocks {
		if r.covered(f.Entry + cfg.Node(b)) {
			covered++
		}
	}
	n := node{Label: brief(f.Label), Addr: f.Addr.String(), Covered: (100*covered + blocks - 1) / blocks}
	if f.Target {
		n.State = targeted
	} else if f.Tripwired {
		n.State = tripwired
	}
	return n
}

func (r *Report) graph() graph {
	g, index := graph{Way: []int{}}, map[cfg.Node]int{}
	for i, f := range r.view.List().Functions {
		index[f.Entry] = i
		g.Nodes = append(g.Nodes, r.node(f))
		if m, entry := r.view.Locate(f.Entry); f.Target || m.Main == entry && len(r.view.Targets) == 0 {
			g.Focus = i
		}
	}
	for _, call := range r.view.Calls() {
		caller := &g.Nodes[index[call[0]]]
		caller.Callees = append(caller.Callees, index[call[1]])
	}
	for _, n := range r.view.Way() {
		if i, ok := index[r.view.Graph.Entry(n)]; ok {
			g.Way = append(g.Way, i)
			g.Focus = i
		}
	}
	g.Way = slices.Compact(g.Way)
	return g
}

// within returns as much of the graph as fits in so many bytes.
func (g graph) within(room int) graph {
	for len(g.Nodes) > 1 {
		encoded, _ := json.Marshal(g) // it holds only text and numbers
		if len(encoded) <= room {
			break
		}
		g = g.keeping(len(g.Nodes) * 3 / 4)
	}
	return g
}

// keeping returns the graph of the functions that matter most: the way, the targets, then what ran, then what is allowed.
func (g graph) keeping(count int) graph {
	const (
		ifAllowed = 1 << iota
		ifCovered
		ifTargeted
		ifOnTheWay
		ifInFocus
	)
	ranks, order := make([]int, len(g.Nodes)), make([]int, len(g.Nodes))
	for i, n := range g.Nodes {
		order[i] = i
		ranks[i] = [...]int{allowed: ifAllowed, targeted: ifTargeted}[n.State] + ifCovered*min(n.Covered, 1)
	}
	for _, i := range g.Way {
		ranks[i] |= ifOnTheWay
	}
	ranks[g.Focus] |= ifInFocus
	slices.SortStableFunc(order, func(a, b int) int { return ranks[b] - ranks[a] })
	moved := map[int]int{}
	for to, from := range order[:count] {
		moved[from] = to
	}
	renumbered := func(old []int) []int {
		list := []int{}
		for _, from := range old {
			if to, ok := moved[from]; ok {
				list = append(list, to)
			}
		}
		return list
	}
	kept := graph{Way: renumbered(g.Way), Focus: moved[g.Focus]}
	for _, from := range order[:count] {
		n := g.Nodes[from]
		n.Callees = renumbered(n.Callees)
		kept.Nodes = append(kept.Nodes, n)
	}
	return kept
}
