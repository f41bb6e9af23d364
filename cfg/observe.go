package cfg

import "slices"

// EdgeKind says how a run entered a function that the code does not name.
type EdgeKind uint8

// The kinds of observed edge. Stored files hold these numbers.
const (
	Indirect  EdgeKind = iota // the site itself went there
	Callback                  // code that was not rewritten did, while the site's call was active
	Unordered                 // a thread, a signal or a context switch did; there is no site
)

// Edge is an indirect transfer that a run made.
type Edge struct {
	Site, Callee Node
	Kind         EdgeKind
}

type observations struct {
	edges            []Edge
	seen             map[Edge]bool
	callees, callers map[Node][]Node
	callbacks        map[Node][]Node // by the site that was logged
	unordered        []Node
}

func newObservations() observations {
	return observations{
		seen:      map[Edge]bool{},
		callees:   map[Node][]Node{},
		callers:   map[Node][]Node{},
		callbacks: map[Node][]Node{},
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
	changed := false
	switch e.Kind {
	case Unordered:
		changed = g.addUnordered(e.Callee)
	case Callback:
		g.observed.callbacks[e.Site] = append(g.observed.callbacks[e.Site], e.Callee)
		changed = g.placeCallback(e.Site, e.Callee)
	case Indirect:
		changed = g.addObserved(e.Site, e.Callee)
		for _, callback := range g.observed.callbacks[e.Site] {
			changed = g.placeCallback(e.Site, callback) || changed
		}
	}
	if changed {
		g.observed.edges = append(g.observed.edges, e)
	}
	return changed
}

// isMain reports whether n is a main that only start-up code can call. The root stands for that call.
func (g *Graph) isMain(n Node) bool {
	m := g.Modules[0]
	return m.Main != NoBlock && n == g.Node(0, m.Main) && !m.Funcs[m.Blocks[m.Main].Func].Taken
}

func (g *Graph) addUnordered(n Node) bool {
	if slices.Contains(g.observed.unordered, n) {
		return false
	}
	g.observed.unordered = append(g.observed.unordered, n)
	return true
}

func (g *Graph) addObserved(site, callee Node) bool {
	if slices.Contains(g.calls.of(site), callee) || slices.Contains(g.observed.callees[site], callee) {
		return false
	}
	g.observed.callees[site] = append(g.observed.callees[site], callee)
	g.observed.callers[callee] = append(g.observed.callers[callee], site)
	g.marks[site] |= hasObserved
	g.marks[callee] |= hasObservedBack
	return true
}

// placeCallback hangs a callback on the place where control left rewritten code.
func (g *Graph) placeCallback(site, callee Node) bool {
	changed := false
	for _, exit := range g.departures(site) {
		if g.leavesToRoot(exit) {
			if slices.Contains(g.calls.of(g.early), callee) || slices.Contains(g.calls.of(g.main), callee) {
				continue
			}
			exit = g.late
		} else if slices.ContainsFunc(g.Modules, func(m *Module) bool { return m.SwitchesStack }) {
			changed = g.addUnordered(callee) || changed
		}
		changed = g.addObserved(exit, callee) || g.marks[exit]&repeats == 0 || changed
		g.marks[exit] |= repeats
	}
	return changed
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
			if slices.Contains(g.calls.of(n), g.taken) || g.leavesToRoot(n) {
				exits = append(exits, n)
			}
			work = append(work, g.Callees(n)...)
		}
	}
	if len(exits) == 0 || slices.Contains(g.calls.of(site), g.taken) {
		exits = append(exits, site)
	}
	return exits
}
