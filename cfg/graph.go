package cfg

import (
	"slices"
	"sort"
)

// Graph joins modules into one graph with flow edges and call edges, and no return edges.
//
// Its own nodes follow the blocks. Four form the root, a pretend function that
// runs start-up code, constructors, main and exit handlers in turn. One more stands for every
// address-taken function, and one for each Pool. Only the sound analysis enters those.
type Graph struct {
	Modules []*Module // the program first, then libraries in the order of symbol lookup

	base                              []Node
	startup, early, main, late, taken Node
	endOfPools                        Node
	size                              int

	flow, calls, back adjacency // these never change, so clones share them
	marks             []mark
	observed          observations
}

type mark uint8

const (
	repeats        mark = 1 << iota // its callees may run many times, in any order
	repeatsIfSound                  // the same, for callbacks that were not seen yet
	hasCalls                        // the code shows a callee
	hasObserved
	hasObservedBack
	isUnordered // a run entered it with no caller
	isRoutine   // a thread was started with it
	isHandler   // it was installed, and has run
)

// Link builds the graph of a program and its rewritten libraries.
func Link(modules ...*Module) *Graph {
	g := &Graph{Modules: modules, observed: newObservations()}
	next := Node(0)
	for _, m := range modules {
		g.base = append(g.base, next)
		next += Node(len(m.Blocks))
	}
	for _, own := range []*Node{&g.startup, &g.early, &g.main, &g.late, &g.taken} {
		*own = next
		next++
	}
	l := newLinker(g, next)
	l.linkPools()
	l.linkDriver()
	g.marks = make([]mark, l.next)
	l.gatherExports()
	l.linkRoot()
	for i := range modules {
		l.linkModule(i)
	}
	g.size = int(l.next)
	g.marks = append(g.marks, make([]mark, g.size-len(g.marks))...)
	for _, e := range l.calls {
		g.marks[e.from] |= hasCalls
	}
	g.flow = newAdjacency(g.size, false, l.flow)
	g.calls = newAdjacency(g.size, false, l.calls)
	g.back = newAdjacency(g.size, true, l.flow, l.calls, l.restarts)
	return g
}

func (g *Graph) isPool(n Node) bool { return n >= g.taken && n < g.endOfPools }

func (g *Graph) isUnresolved(site Node) bool { return slices.ContainsFunc(g.calls.of(site), g.isPool) }

// Clone returns a graph that observes edges on its own. It costs a byte for each block.
func (g *Graph) Clone() *Graph {
	clone := *g
	clone.marks, clone.observed = slices.Clone(g.marks), g.observed.clone()
	return &clone
}

// Node returns the node of a module's block.
func (g *Graph) Node(module int, b BlockID) Node { return g.base[module] + Node(b) }

// Locate is the inverse of Node. For the graph's own nodes it returns NoBlock.
func (g *Graph) Locate(n Node) (module int, b BlockID) {
	if n < 0 || n >= g.startup {
		return 0, NoBlock
	}
	module = sort.Search(len(g.base), func(i int) bool { return g.base[i] > n }) - 1
	return module, BlockID(n - g.base[module])
}

// Block returns the block of n, or nil for the graph's own nodes.
func (g *Graph) Block(n Node) *Block {
	if module, b := g.Locate(n); b != NoBlock {
		return &g.Modules[module].Blocks[b]
	}
	return nil
}

// Entry returns the entry of the function that holds n, or NoNode for the graph's own nodes.
func (g *Graph) Entry(n Node) Node {
	module, b := g.Locate(n)
	if b == NoBlock {
		return NoNode
	}
	m := g.Modules[module]
	return g.Node(module, m.Funcs[m.Blocks[b].Func].Entry)
}

// Blocks is the number of blocks in all modules. Their nodes count from zero.
func (g *Graph) Blocks() int { return int(g.startup) }

// Callees returns what the block n is known to call, from the code and from runs.
func (g *Graph) Callees(n Node) []Node {
	var callees []Node
	for _, list := range g.calleesOf(n) {
		for _, to := range list {
			if to < g.startup {
				callees = append(callees, to)
			}
		}
	}
	return callees
}

// calleesOf returns what n calls: by the code, and by runs.
func (g *Graph) calleesOf(n Node) (lists [2][]Node) {
	if g.marks[n]&hasCalls != 0 {
		lists[0] = g.calls.of(n)
	}
	if g.marks[n]&hasObserved != 0 {
		lists[1] = g.observed.callees[n]
	}
	return lists
}

// predecessorsOf returns what goes to n, calls it or starts it: by the code, and by runs.
func (g *Graph) predecessorsOf(n Node) (lists [2][]Node) {
	lists[0] = g.back.of(n)
	if g.marks[n]&hasObservedBack != 0 {
		lists[1] = g.observed.callers[n]
	}
	return lists
}

type edge struct{ from, to Node }

func (e edge) turned(reversed bool) edge {
	if reversed {
		return edge{e.to, e.from}
	}
	return e
}

// adjacency holds the neighbours of every node in one array.
type adjacency struct {
	start []int32
	nodes []Node
}

func newAdjacency(size int, reversed bool, lists ...[]edge) adjacency {
	a := adjacency{start: make([]int32, size+2)}
	for _, list := range lists {
		for _, e := range list {
			a.start[e.turned(reversed).from+2]++
		}
	}
	for i := 2; i < len(a.start); i++ {
		a.start[i] += a.start[i-1]
	}
	a.nodes = make([]Node, a.start[size+1])
	for _, list := range lists {
		for _, e := range list {
			e = e.turned(reversed)
			a.nodes[a.start[e.from+1]] = e.to
			a.start[e.from+1]++
		}
	}
	return a
}

func (a *adjacency) of(n Node) []Node { return a.nodes[a.start[n]:a.start[n+1]] }
