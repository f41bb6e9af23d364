package cfg

import (
	"maps"
	"slices"
)

// Advance is the cheapest way to every node that has not run, from one that has.
type Advance struct {
	graph  *Graph
	cost   []int32
	origin []int32 // by node: an index of starts
	before []Node
	starts []start
	levels [][]Node
}

// start is an edge from a block that has run, and the cost with which a way over it begins.
type start struct {
	from Node
	cost int32
}

// Reach says what is known of runs, for an Advance.
type Reach struct {
	Ran func(block Node) bool
	// Hints has more blocks that count as coming just before a node.
	Hints map[Node][]Node
	// Handicap says how much further a way counts that begins with an edge. It is Far for one that is not to be taken.
	Handicap func(from, to Node) int32
}

// Advance walks forward from all that has run, along the known edges and the hints. It costs in proportion to the whole graph,
// however many targets are then looked up.
func (g *Graph) Advance(r Reach) *Advance {
	a := &Advance{graph: g, cost: slices.Repeat([]int32{Far}, g.size), origin: make([]int32, g.size), before: make([]Node, g.size)}
	after := map[Node][]Node{}
	for _, n := range slices.Sorted(maps.Keys(r.Hints)) {
		for _, before := range r.Hints[n] {
			after[before] = append(after[before], n)
		}
	}
	eachNext := func(n Node, visit func(Node)) {
		callees := g.calleesOf(n)
		for _, list := range [...][]Node{g.flow.of(n), callees[0], callees[1], after[n]} {
			for _, to := range list {
				if !g.isPool(to) && (to >= g.startup || !r.Ran(to)) {
					visit(to)
				}
			}
		}
	}
	for n := range g.startup {
		if r.Ran(n) {
			eachNext(n, func(to Node) {
				a.starts = append(a.starts, start{n, r.Handicap(n, to)})
				a.lower(to, n, a.starts[len(a.starts)-1].cost, int32(len(a.starts)-1))
			})
		}
	}
	for level := int32(0); int(level) < len(a.levels); level++ {
		for i := 0; i < len(a.levels[level]); i++ {
			if n := a.levels[level][i]; a.cost[n] == level {
				eachNext(n, func(to Node) { a.lower(to, n, level+g.choices(n), a.origin[n]) })
			}
		}
	}
	a.levels = nil
	return a
}

func (a *Advance) lower(n, before Node, cost, origin int32) {
	if cost >= a.cost[n] {
		return
	}
	a.cost[n], a.origin[n], a.before[n] = cost, origin, before
	for int(cost) >= len(a.levels) {
		a.levels = append(a.levels, nil)
	}
	a.levels[cost] = append(a.levels[cost], n)
}

// WayTo returns the blocks of the cheapest way to any of some targets, from the last that has run, and its first step.
// It returns nil if there is none.
func (a *Advance) WayTo(targets []Target) (way []Node, first Step) {
	if len(targets) == 0 {
		return nil, first
	}
	end := slices.MinFunc(targets, func(x, y Target) int { return int(a.cost[x.Node] - a.cost[y.Node]) }).Node
	if a.cost[end] == Far {
		return nil, first
	}
	begin := a.starts[a.origin[end]]
	for n := end; n != begin.from; n = a.before[n] {
		if n < a.graph.startup {
			way = append(way, n)
		}
	}
	way = append(way, begin.from)
	slices.Reverse(way)
	return way, Step{way[0], way[1], a.cost[end] - begin.cost}
}
