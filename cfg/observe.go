package cfg

import (
	"maps"
	"slices"
)

// EdgeKind says how a run entered a function that the code does not name.
type EdgeKind uint8

// The kinds of observed edge. Stored files hold these numbers.
const (
	Indirect  EdgeKind = iota // the site itself went there
	Callback                  // code that was not rewritten did, while the site's call was active
	Unordered                 // a thread, a signal or a context switch did; there is no site
	Thread                    // the site started a thread with it, which ends when it returns
	Handler                   // the site installed it, for signals or other threads to run; that counts once it is Unordered
)

// Edge is an indirect transfer that a run made.
type Edge struct {
	Site, Callee Node
	Kind         EdgeKind
}

type observations struct {
	edges            []Edge
	seen             map[Edge]bool
	callees, callers map[Node][]Node // a site that starts or installs a function counts only among its callers
	callbacks        map[Node][]Node // by the site that was logged
	installers       map[Node][]Node // by a handler that has not run yet
	roots            []Node          // the functions that run with no caller
	// changes is all that edges have done to the graph, in order. An analysis catches up by reading on.
	changes []change
}

// change names nodes that have gained an edge between them, or a mark.
type change struct{ site, callee Node }

func newObservations() observations {
	return observations{
		seen:       map[Edge]bool{},
		callees:    map[Node][]Node{},
		callers:    map[Node][]Node{},
		callbacks:  map[Node][]Node{},
		installers: map[Node][]Node{},
	}
}

func (o *observations) clone() observations {
	lists := func(old map[Node][]Node) map[Node][]Node {
		clone := make(map[Node][]Node, len(old))
		for n, list := range old {
			clone[n] = slices.Clone(list)
		}
		return clone
	}
	return observations{
		edges: slices.Clone(o.edges), seen: maps.Clone(o.seen), roots: slices.Clone(o.roots), changes: slices.Clone(o.changes),
		callees: lists(o.callees), callers: lists(o.callers), callbacks: lists(o.callbacks), installers: lists(o.installers),
	}
}

// Observed returns the edges that changed the graph, in the order in which they came.
func (g *Graph) Observed() []Edge { return g.observed.edges }

// Observe adds an edge and reports whether the graph changed.
func (g *Graph) Observe(e Edge) bool {
	if e.Kind == Unordered {
		e.Site = NoNode
	}
	if g.observed.seen[e] || g.isMain(e.Callee) {
		return false
	}
	g.observed.seen[e] = true
	before := len(g.observed.changes)
	switch e.Kind {
	case Unordered:
		g.addRoot(e.Callee, isUnordered)
		g.placeHandler(e.Callee)
	case Thread:
		g.addRoot(e.Callee, isRoutine)
		g.addCaller(e.Site, e.Callee)
	case Handler:
		g.observed.installers[e.Callee] = append(g.observed.installers[e.Callee], e.Site)
		g.placeHandler(e.Callee)
	case Callback:
		g.observed.callbacks[e.Site] = append(g.observed.callbacks[e.Site], e.Callee)
		g.placeCallbacks(e.Site, e.Callee)
	case Indirect:
		g.addObserved(e.Site, e.Callee)
		g.placeCallbacks(e.Site, g.observed.callbacks[e.Site]...)
	}
	if len(g.observed.changes) == before && e.Kind != Handler {
		return false
	}
	g.observed.edges = append(g.observed.edges, e)
	return true
}

// isMain reports whether n is a main that only start-up code can call. The root stands for that call.
func (g *Graph) isMain(n Node) bool {
	module, block := g.Locate(n)
	m := g.Modules[module]
	return (module == 0 || m.Guest) && block != NoBlock && block == m.Main && !m.Funcs[m.Blocks[block].Func].Taken
}

const isRoot = isUnordered | isRoutine | isHandler

func (g *Graph) addRoot(n Node, kind mark) {
	if g.marks[n]&isRoot == 0 {
		g.observed.roots = append(g.observed.roots, n)
	}
	if g.marks[n]&kind == 0 {
		g.marks[n] |= kind
		g.observed.changes = append(g.observed.changes, change{NoNode, n})
	}
}

// placeHandler ties a function to the sites that install it, once it has run. Most handlers never do, and one for
// crashes may lead anywhere.
func (g *Graph) placeHandler(n Node) {
	if g.marks[n]&isUnordered == 0 {
		return
	}
	for _, site := range g.observed.installers[n] {
		g.addRoot(n, isHandler)
		g.addCaller(site, n)
	}
	delete(g.observed.installers, n)
}

func (g *Graph) addCaller(site, callee Node) {
	g.observed.callers[callee] = append(g.observed.callers[callee], site)
	g.marks[callee] |= hasObservedBack
	g.observed.changes = append(g.observed.changes, change{site, callee})
}

func (g *Graph) addObserved(site, callee Node) {
	if slices.Contains(g.calls.of(site), callee) || slices.Contains(g.observed.callees[site], callee) {
		return
	}
	g.observed.callees[site] = append(g.observed.callees[site], callee)
	g.marks[site] |= hasObserved
	g.addCaller(site, callee)
}

// placeCallbacks hangs callbacks on the places where control left rewritten code.
func (g *Graph) placeCallbacks(site Node, callees ...Node) {
	if len(callees) == 0 {
		return
	}
	for _, exit := range g.departures(site) {
		for _, callee := range callees {
			g.placeCallback(exit, callee)
		}
	}
}

func (g *Graph) placeCallback(exit, callee Node) {
	if g.leavesToRoot(exit) {
		if slices.Contains(g.calls.of(g.early), callee) || slices.Contains(g.calls.of(g.main), callee) {
			return
		}
		exit = g.late
	} else if slices.ContainsFunc(g.Modules, func(m *Module) bool { return m.SwitchesStack }) {
		g.addRoot(callee, isUnordered)
		g.placeHandler(callee)
	}
	g.addObserved(exit, callee)
	if g.marks[exit]&repeats == 0 {
		g.marks[exit] |= repeats
		g.observed.changes = append(g.observed.changes, change{exit, callee})
	}
}

func (g *Graph) leavesToRoot(n Node) bool {
	module, _ := g.Locate(n)
	if b := g.Block(n); b.Exit == CallImport || b.Exit == JumpImport {
		role := g.Modules[module].Imports[b.Callee].Role
		return role == Exits || role == RunsMain && g.Modules[0].Main != NoBlock
	}
	return false
}

// departures returns where a call may have left rewritten code: at the site, or
// at a tail call in one of its callees, which leaves no trace on the stack.
func (g *Graph) departures(site Node) []Node {
	var exits []Node
	seen := map[Node]bool{}
	work := slices.DeleteFunc(g.Callees(site), func(n Node) bool { return slices.Contains(g.observed.callbacks[site], n) })
	for len(work) > 0 {
		n := work[len(work)-1]
		work = work[:len(work)-1]
		if seen[n] {
			continue
		}
		seen[n] = true
		work = append(work, g.flow.of(n)...)
		if b := g.Block(n); b != nil && b.Exit >= JumpImport {
			if g.isUnresolved(n) || g.leavesToRoot(n) {
				exits = append(exits, n)
			}
			work = append(work, g.Callees(n)...)
		}
	}
	if len(exits) == 0 || g.isUnresolved(site) {
		exits = append(exits, site)
	}
	return exits
}
