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
// A thread that is at a block in neither will never reach a target, nor start anything that does.
type Analysis struct {
	// Reachable says that some path leads from the program's start to a target.
	Reachable bool
	// Unordered is a function that leads to a target and may run at any time, since nothing is known to start it.
	// Then no order of events is known, and every block is allowed. Otherwise it is NoNode.
	Unordered Node
	// Concurrent is the callee of a Thread or a Handler edge that leads to a target, or NoNode. If there is one,
	// a run may still reach a target while one of its threads is at a block that is not allowed.
	Concurrent Node
	// Handled says that the callee of some Handler edge leads to a target.
	Handled bool

	graph   *Graph
	targets []Target
	view    View
	read    int    // how many of the graph's changes it has taken in
	toward  []Node // for a node in Lead: the next on a way to a target, or itself
	from    []Node // for a node in Whole: what brought it in, or itself
	lead    []Node // Lead, in the order in which it was found

	// Only a Forecast has these.
	hints       map[Node][]Node
	passedBy    map[edge]bool
	hasPassedBy []bool // by node

	entries, inside []Node // the work on Whole: callees, and blocks of the function in hand
	grown           []Node // what has joined Whole in this Update
	isUpdating      bool
}

// Analyze runs Algorithm 1.
func (g *Graph) Analyze(targets []Target, view View) *Analysis {
	a := g.newAnalysis(targets, view)
	a.run()
	return a
}

func (g *Graph) newAnalysis(targets []Target, view View) *Analysis {
	return &Analysis{
		graph: g, targets: slices.Clone(targets), view: view, read: len(g.observed.changes),
		toward: absent(g.size), from: absent(g.size),
	}
}

func (a *Analysis) run() {
	for _, t := range a.targets {
		a.addToLead(t.Node, t.Node)
	}
	a.growLead(0)
	a.judgeRoots()
	a.findWhole()
}

func absent(size int) []Node { return slices.Repeat([]Node{NoNode}, size) }

// Update takes in the edges that the graph has observed since, at a cost in proportion to what they change.
// It returns the nodes that have joined Lead or Whole. If afresh is set, other verdicts may have changed too,
// either way. That happens when Unordered or Concurrent comes or goes. Chains are then no longer the shortest.
func (a *Analysis) Update() (grown []Node, afresh bool) {
	changes, known := a.graph.observed.changes[a.read:], len(a.lead)
	if len(changes) == 0 {
		return nil, false
	}
	a.read += len(changes)
	for _, c := range changes {
		if c.site != NoNode && a.InLead(c.callee) {
			a.addToLead(c.site, c.callee)
		}
	}
	a.growLead(known)
	wasOrdered, wasAlone := a.Unordered == NoNode, a.Concurrent == NoNode
	a.judgeRoots()
	if a.mustRestart(wasOrdered, wasAlone, changes) {
		a.from = absent(a.graph.size)
		a.findWhole()
		return nil, true
	}
	return a.extendWhole(a.lead[known:], changes), false
}

// mustRestart reports whether Whole may shrink, or the meaning of Allowed has changed.
func (a *Analysis) mustRestart(wasOrdered, wasAlone bool, changes []change) bool {
	isExplained := func(c change) bool { // it was taken for unordered, and now a site is known to start it
		return c.site == NoNode && a.InWhole(c.callee) && !a.runsAtAnyTime(c.callee) && a.graph.marks[c.callee]&isUnordered != 0
	}
	return wasOrdered != (a.Unordered == NoNode) || wasAlone != (a.Concurrent == NoNode) || slices.ContainsFunc(changes, isExplained)
}

// InLead reports whether a target can be reached from n.
func (a *Analysis) InLead(n Node) bool { return a.toward[n] != NoNode }

// InWhole reports whether n can run on behalf of a call that a target may follow.
func (a *Analysis) InWhole(n Node) bool { return a.from[n] != NoNode }

// Allowed reports whether n can come before a target. A function is allowed if its entry is. See also Concurrent.
func (a *Analysis) Allowed(n Node) bool { return a.InLead(n) || a.InWhole(n) || a.Unordered != NoNode }

func (a *Analysis) enters(n Node) bool { return !a.graph.isPool(n) || a.view == SoundView }

func (a *Analysis) addToLead(n, toward Node) {
	if !a.InLead(n) && a.enters(n) {
		a.toward[n] = toward
		a.lead = append(a.lead, n)
	}
}

// growLead adds all that leads to the nodes of Lead from an index on.
func (a *Analysis) growLead(first int) {
	for i := first; i < len(a.lead); i++ {
		n := a.lead[i]
		for _, list := range a.graph.predecessorsOf(n) {
			for _, before := range list {
				if !a.InLead(before) && (a.passedBy == nil || !a.hasPassedBy[before] || !a.passedBy[edge{before, n}]) {
					a.addToLead(before, n)
				}
			}
		}
		for _, before := range a.hints[n] {
			a.addToLead(before, n)
		}
	}
}

func (a *Analysis) mayBeUnordered() bool {
	return a.view == SoundView && slices.ContainsFunc(a.graph.Modules, func(m *Module) bool { return m.Unordered })
}

// judgeRoots sets the exported fields, which follow from Lead.
func (a *Analysis) judgeRoots() {
	g := a.graph
	a.Unordered, a.Concurrent = NoNode, NoNode
	for _, n := range slices.Backward(g.observed.roots) {
		switch kind := g.marks[n] & isRoot; {
		case !a.InLead(n):
		case kind == isUnordered:
			a.Unordered = n
		default:
			a.Concurrent = n
			a.Handled = a.Handled || kind&isHandler != 0
		}
	}
	if a.Unordered == NoNode && a.mayBeUnordered() && a.InLead(g.taken) {
		a.Unordered = a.toward[g.taken]
	}
	a.Reachable = a.InLead(g.startup) || a.Unordered != NoNode
}

// runsAtAnyTime reports whether all that a root runs is in Whole. A thread's routine is so while only other code leads
// to a target. Once threads do, each must be able to leave the way, since a run goes on until they all have.
func (a *Analysis) runsAtAnyTime(root Node) bool {
	kind := a.graph.marks[root] & isRoot
	return kind == isUnordered || kind&isHandler != 0 || a.Concurrent == NoNode
}

func (a *Analysis) findWhole() {
	for _, t := range a.targets {
		if t.IsFunction {
			a.addToWhole(t.Node, t.Node)
		} else {
			a.addCallees(t.Node)
		}
	}
	a.addRoots()
	if a.mayBeUnordered() {
		a.addToWhole(a.graph.taken, a.graph.taken)
	}
	for _, n := range a.lead {
		a.addCalleesIfBefore(n)
	}
	a.growWhole()
}

// extendWhole is findWhole for what has changed. It returns that, after the new part of Lead.
func (a *Analysis) extendWhole(newLead []Node, changes []change) []Node {
	a.grown, a.isUpdating = slices.Clone(newLead), true
	a.addRoots()
	for _, c := range changes {
		switch {
		case c.site == NoNode:
		case a.InWhole(c.site) || a.toward[c.site] == c.site:
			a.addCallees(c.site)
		case a.InLead(c.site):
			a.addCalleesIfBefore(c.site)
		}
	}
	for _, n := range newLead {
		a.addCalleesIfBefore(n)
		for _, before := range a.graph.back.of(n) {
			a.addCalleesIfBefore(before)
		}
	}
	a.growWhole()
	grown := a.grown
	a.grown, a.isUpdating = nil, false
	return grown
}

func (a *Analysis) addRoots() {
	for _, n := range a.graph.observed.roots {
		if a.runsAtAnyTime(n) {
			a.addToWhole(n, n)
		}
	}
}

// addCalleesIfBefore takes a node in Lead.
func (a *Analysis) addCalleesIfBefore(n Node) {
	if a.graph.marks[n]&(hasCalls|hasObserved) != 0 && a.continuesInLead(n) {
		a.addCallees(n)
	}
}

func (a *Analysis) addCallees(site Node) {
	for _, list := range a.graph.calleesOf(site) {
		for _, callee := range list {
			a.addToWhole(callee, site)
		}
	}
}

func (a *Analysis) addToWhole(n, from Node) {
	if !a.InWhole(n) && a.enters(n) {
		a.from[n] = from
		a.entries = append(a.entries, n)
	}
}

// growWhole finishes each function before it begins the next, since a function's blocks lie together in memory.
func (a *Analysis) growWhole() {
	for i := 0; i < len(a.entries); i++ {
		a.inside = append(a.inside[:0], a.entries[i])
		for k := 0; k < len(a.inside); k++ {
			n := a.inside[k]
			for _, to := range a.graph.flow.of(n) {
				if !a.InWhole(to) {
					a.from[to] = n
					a.inside = append(a.inside, to)
				}
			}
			if a.graph.marks[n]&(hasCalls|hasObserved) != 0 {
				a.addCallees(n)
			}
		}
		if a.isUpdating {
			a.grown = append(a.grown, a.inside...)
		}
	}
	a.entries = a.entries[:0]
}

// continuesInLead reports whether a run can still reach a target when the call at n, a node in Lead, is over.
func (a *Analysis) continuesInLead(n Node) bool {
	marks := a.graph.marks[n]
	if marks&repeats != 0 || marks&repeatsIfSound != 0 && a.view == SoundView {
		return true
	}
	for _, to := range a.graph.flow.of(n) {
		if a.InLead(to) {
			return true
		}
	}
	return false
}

// Frontier returns the blocks inside functions at which a run leaves Lead for good, in order.
func (a *Analysis) Frontier() []Node {
	var frontier []Node
	for n := range Node(a.graph.size) {
		frontier = a.appendFrontier(frontier, n)
	}
	slices.Sort(frontier)
	return slices.Compact(frontier)
}

// FrontierAfter returns the part of the Frontier that follows some nodes, such as those that Update returns.
func (a *Analysis) FrontierAfter(nodes []Node) []Node {
	var frontier []Node
	for _, n := range nodes {
		frontier = a.appendFrontier(frontier, n)
	}
	slices.Sort(frontier)
	return slices.Compact(frontier)
}

func (a *Analysis) appendFrontier(frontier []Node, n Node) []Node {
	if !a.InLead(n) || a.InWhole(n) { // all that follows a block in Whole is in Whole
		return frontier
	}
	for _, to := range a.graph.flow.of(n) {
		if to < a.graph.startup && !a.Allowed(to) && a.graph.Entry(to) != to {
			frontier = append(frontier, to)
		}
	}
	return frontier
}

// Outdated reports whether an edge that the graph has since observed may change the result.
func (a *Analysis) Outdated(e Edge) bool {
	if e.Kind != Indirect || len(a.graph.observed.callbacks[e.Site]) > 0 {
		return true
	}
	bringsIn := a.InWhole(e.Site) || a.InLead(e.Site) && (a.continuesInLead(e.Site) || a.toward[e.Site] == e.Site)
	return a.InLead(e.Callee) && !a.InLead(e.Site) || bringsIn && !a.InWhole(e.Callee)
}
