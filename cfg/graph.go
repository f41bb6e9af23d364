package cfg

import "sort"

// Graph joins modules into one graph with flow edges and call edges, and no return edges.
//
// Its own nodes follow the blocks. Four form the root, a pretend function that
// runs start-up code, constructors, main and exit handlers in turn. One more
// stands for every address-taken function, and only the sound analysis enters it.
type Graph struct {
	Modules []*Module // the program first, then libraries in the order of symbol lookup

	base                              []Node
	startup, early, main, late, taken Node
	size                              int

	flow, calls, back adjacency
	marks             []mark
	observed          observations
}

type mark uint8

const (
	repeats        mark = 1 << iota // its callees may run many times, in any order
	repeatsIfSound                  // the same, for callbacks that were not seen yet
	hasObserved
	hasObservedBack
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
	l := linker{Graph: g, next: next}
	g.marks = make([]mark, l.next)
	l.linkRoot()
	for i := range modules {
		l.linkModule(i)
	}
	g.size = int(l.next)
	g.marks = append(g.marks, make([]mark, g.size-len(g.marks))...)
	g.flow = newAdjacency(g.size, false, l.flow)
	g.calls = newAdjacency(g.size, false, l.calls)
	g.back = newAdjacency(g.size, true, l.flow, l.calls)
	return g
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
	g.eachCallee(n, func(to Node) {
		if to < g.startup {
			callees = append(callees, to)
		}
	})
	return callees
}

func (g *Graph) eachCallee(n Node, visit func(Node)) {
	for _, to := range g.calls.of(n) {
		visit(to)
	}
	if g.marks[n]&hasObserved != 0 {
		for _, to := range g.observed.callees[n] {
			visit(to)
		}
	}
}

func (g *Graph) eachPredecessor(n Node, visit func(Node)) {
	for _, from := range g.back.of(n) {
		visit(from)
	}
	if g.marks[n]&hasObservedBack != 0 {
		for _, from := range g.observed.callers[n] {
			visit(from)
		}
	}
}

type edge struct{ from, to Node }

// adjacency holds the neighbours of every node in one array.
type adjacency struct {
	start []int32
	nodes []Node
}

func newAdjacency(size int, reversed bool, lists ...[]edge) adjacency {
	each := func(visit func(from, to Node)) {
		for _, list := range lists {
			for _, e := range list {
				if reversed {
					visit(e.to, e.from)
				} else {
					visit(e.from, e.to)
				}
			}
		}
	}
	a := adjacency{start: make([]int32, size+2)}
	each(func(from, _ Node) { a.start[from+2]++ })
	for i := 2; i < len(a.start); i++ {
		a.start[i] += a.start[i-1]
	}
	a.nodes = make([]Node, a.start[size+1])
	each(func(from, to Node) {
		a.nodes[a.start[from+1]] = to
		a.start[from+1]++
	})
	return a
}

func (a *adjacency) of(n Node) []Node { return a.nodes[a.start[n]:a.start[n+1]] }
