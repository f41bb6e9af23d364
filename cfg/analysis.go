package cfg

import "slices"

// Target is a block that a run should reach.
type Target struct {
	Node       Node
	IsFunction bool // the user named the function, not a place inside it
}

// View chooses which indirect edges an analysis believes in.
type View uint8

// The views.
const (
	ObservedView View = iota // those that runs have made, as in the paper
	SoundView                // from every unresolved site to every address-taken function
)

// Analysis is the result of Algorithm 1.
//
// Lead is every block from which a target can be reached. Whole is everything
// that a call may run if, once it is over, the run can still reach a target.
// A block in neither cannot come before a target.
type Analysis struct {
	// Reachable says that some path leads from the program's start to a target.
	Reachable bool
	// Unordered is a function that leads to a target and may run at any time.
	// Then no order of events is known, and every block is allowed. Otherwise it is NoNode.
	Unordered Node

	graph  *Graph
	view   View
	toward []Node // for a node in Lead: the next on a shortest way to a target, or itself
	from   []Node // for a node in Whole: what brought it in, or itself
	lead   []Node // Lead, nearest first
}

// Analyze runs Algorithm 1.
func (g *Graph) Analyze(targets []Target, view View) *Analysis {
	a := &Analysis{graph: g, view: view, Unordered: NoNode, toward: absent(g.size), from: absent(g.size)}
	a.findLead(targets)
	a.findUnordered()
	a.findWhole(targets)
	a.Reachable = a.InLead(g.startup) || a.Unordered != NoNode
	return a
}

func absent(size int) []Node { return slices.Repeat([]Node{NoNode}, size) }

// InLead reports whether a target can be reached from n.
func (a *Analysis) InLead(n Node) bool { return a.toward[n] != NoNode }

// InWhole reports whether n can run on behalf of a call that a target may follow.
func (a *Analysis) InWhole(n Node) bool { return a.from[n] != NoNode }

// Allowed reports whether n can come before a target. A function is allowed if its entry is.
func (a *Analysis) Allowed(n Node) bool { return a.InLead(n) || a.InWhole(n) || a.Unordered != NoNode }

func (a *Analysis) enters(n Node) bool { return n != a.graph.taken || a.view == SoundView }

func (a *Analysis) findLead(targets []Target) {
	var current Node
	add := func(n Node) {
		if !a.InLead(n) && a.enters(n) {
			a.toward[n] = current
			a.lead = append(a.lead, n)
		}
	}
	for _, t := range targets {
		current = t.Node
		add(t.Node)
	}
	for i := 0; i < len(a.lead); i++ {
		current = a.lead[i]
		a.graph.eachPredecessor(current, add)
	}
}

func (a *Analysis) mayBeUnordered() bool {
	return a.view == SoundView && slices.ContainsFunc(a.graph.Modules, func(m *Module) bool { return m.Unordered })
}

func (a *Analysis) findUnordered() {
	g := a.graph
	if i := slices.IndexFunc(g.observed.unordered, a.InLead); i >= 0 {
		a.Unordered = g.observed.unordered[i]
	} else if a.mayBeUnordered() && a.InLead(g.taken) {
		a.Unordered = a.toward[g.taken]
	}
}

func (a *Analysis) findWhole(targets []Target) {
	g := a.graph
	work := make([]Node, 0, g.size)
	var current Node
	add := func(n Node) {
		if !a.InWhole(n) && a.enters(n) {
			a.from[n] = current
			work = append(work, n)
		}
	}
	for _, t := range targets {
		current = t.Node
		if t.IsFunction {
			add(current)
		} else {
			g.eachCallee(current, add)
		}
	}
	for _, n := range g.observed.unordered {
		current = n
		add(n)
	}
	current = g.taken
	if a.mayBeUnordered() {
		add(current)
	}
	for _, n := range a.lead {
		if a.continuesInLead(n) {
			current = n
			g.eachCallee(n, add)
		}
	}
	for i := 0; i < len(work); i++ {
		current = work[i]
		for _, to := range g.flow.of(current) {
			add(to)
		}
		if len(g.calls.of(current)) > 0 || g.marks[current]&hasObserved != 0 {
			g.eachCallee(current, add)
		}
	}
}

// continuesInLead reports whether a run can still reach a target when the call at n, a node in Lead, is over.
func (a *Analysis) continuesInLead(n Node) bool {
	marks := a.graph.marks[n]
	return marks&repeats != 0 || marks&repeatsIfSound != 0 && a.view == SoundView ||
		slices.ContainsFunc(a.graph.flow.of(n), a.InLead)
}

// Frontier returns the blocks inside functions at which a run leaves Lead for good, in order.
func (a *Analysis) Frontier() []Node {
	var frontier []Node
	for _, n := range a.lead {
		for _, to := range a.graph.flow.of(n) {
			if to < a.graph.startup && !a.Allowed(to) && a.graph.Entry(to) != to {
				frontier = append(frontier, to)
			}
		}
	}
	slices.Sort(frontier)
	return slices.Compact(frontier)
}

// Far is the distance of a node from which there is no way.
const Far = int32(1 << 30)

// Unresolved is what an unresolved call adds to a distance: more than most known ways are long.
const Unresolved = int32(64)

// Distances gives, for each node, the fewest choices on a way from it to a target.
// A branch counts once; a switch or an unresolved call, which have many ways out, count more.
// hints gives more blocks that count as coming just before a node, such as those that load a function's address.
func (a *Analysis) Distances(hints map[Node][]Node) []int32 {
	g := a.graph
	distances := slices.Repeat([]int32{Far}, g.size)
	levels := make([][]Node, 1)
	var level int32
	relax := func(n Node) {
		d := level + a.choices(n)
		if a.enters(n) && d < distances[n] {
			distances[n] = d
			for int(d) >= len(levels) {
				levels = append(levels, nil)
			}
			levels[d] = append(levels[d], n)
		}
	}
	for _, n := range a.lead {
		if a.toward[n] == n {
			distances[n] = 0
			levels[0] = append(levels[0], n)
		}
	}
	for ; int(level) < len(levels); level++ {
		for i := 0; i < len(levels[level]); i++ {
			if n := levels[level][i]; distances[n] == level {
				a.graph.eachPredecessor(n, relax)
				for _, hinted := range hints[n] {
					relax(hinted)
				}
			}
		}
	}
	return distances
}

func (a *Analysis) choices(n Node) int32 {
	switch ways := len(a.graph.flow.of(n)); {
	case n == a.graph.taken:
		return Unresolved
	case ways > 2:
		return 2
	case ways == 2:
		return 1
	}
	return 0
}

// Outdated reports whether an edge that the graph has since observed may change the result.
func (a *Analysis) Outdated(e Edge) bool {
	if e.Kind != Indirect || len(a.graph.observed.callbacks[e.Site]) > 0 {
		return true
	}
	bringsIn := a.InWhole(e.Site) || a.InLead(e.Site) && (a.continuesInLead(e.Site) || a.toward[e.Site] == e.Site)
	return a.InLead(e.Callee) && !a.InLead(e.Site) || bringsIn && !a.InWhole(e.Callee)
}
