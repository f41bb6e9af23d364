package cfg

import "slices"

// Guess is what runs suggest of a graph, beyond its observed edges.
type Guess struct {
	Ran func(Node) bool
	// Untaken has the ways that runs have passed by, for each branch that they get to once they have their input.
	Untaken map[Node][]Node
	// Hints has more blocks that count as coming just before a node, such as the likely callers of a function.
	Hints map[Node][]Node
}

// Forecast is Algorithm 1 for the ways that runs are likely to take, with regard to who has called a function.
//
// It believes in the hints. And it believes that a branch which no run has taken will be, only if that leads to a target
// through code that has not run. So a loop over a program's arguments does not put everything before the target.
type Forecast struct {
	*Analysis
	// Exits are the blocks at which a run leaves Lead. It has left the way for good, unless its stack holds one of the Detours:
	// the calls after which it can still reach a target. Of those, only the ones that can be the outermost are listed.
	Exits, Detours []Node
}

// Foresee makes a forecast. It does not follow the graph as that changes.
func (g *Graph) Foresee(targets []Target, guess Guess) *Forecast {
	a := g.newAnalysis(targets, ObservedView)
	a.hints = guess.Hints
	a.passedBy = map[edge]bool{}
	isFresh := g.freshWays(targets, guess)
	for from, ways := range guess.Untaken {
		for _, to := range ways {
			if !isFresh[to] {
				a.passedBy[edge{from, to}] = true
			}
		}
	}
	a.hasPassedBy = make([]bool, g.size)
	for e := range a.passedBy {
		a.hasPassedBy[e.from] = true
	}
	a.run()
	f := &Forecast{Analysis: a}
	if a.Reachable && a.Unordered == NoNode && a.Concurrent == NoNode {
		f.findExits(guess)
	}
	return f
}

// freshWays marks the nodes from which a target can be reached with no block that has run on the way.
func (g *Graph) freshWays(targets []Target, guess Guess) []bool {
	isFresh := make([]bool, g.size)
	var work []Node
	add := func(n Node) {
		if !isFresh[n] && !g.isPool(n) && (n > g.taken || n < g.startup && !guess.Ran(n)) {
			isFresh[n] = true
			work = append(work, n)
		}
	}
	for _, t := range targets {
		add(t.Node)
	}
	for i := 0; i < len(work); i++ {
		lists := g.predecessorsOf(work[i])
		for _, list := range [][]Node{lists[0], lists[1], guess.Hints[work[i]]} {
			for _, before := range list {
				add(before)
			}
		}
	}
	return isFresh
}

// findExits walks from main through the calls that never come back to the way.
func (f *Forecast) findExits(guess Guess) {
	g, seen := f.graph, make([]bool, f.graph.size)
	hinted := map[Node][]Node{}
	for n, sites := range guess.Hints {
		for _, site := range sites {
			if f.InLead(n) && g.Block(site).Exit.IsCall() {
				hinted[site] = append(hinted[site], n)
			}
		}
	}
	work := []Node{g.main}
	goOn := func(from Node, list []Node) {
		for _, to := range list {
			switch {
			case seen[to] || g.isPool(to):
			case f.InLead(to):
				seen[to] = true
				work = append(work, to)
			case to < g.startup && from < g.startup && guess.Ran(from):
				seen[to] = true
				f.Exits = append(f.Exits, to)
			}
		}
	}
	for i := 0; i < len(work); i++ {
		n := work[i]
		goOn(n, g.flow.of(n))
		switch b := g.Block(n); {
		case !f.continuesInLead(n):
			goOn(n, g.Callees(n))
			goOn(n, hinted[n])
		case b != nil && b.Exit.IsCall():
			f.Detours = append(f.Detours, n)
		case n > g.taken && slices.ContainsFunc(g.Callees(n), f.InLead):
			f.Exits = nil // a Driver's call is a detour that no stack shows
			return
		}
	}
	slices.Sort(f.Exits)
	slices.Sort(f.Detours)
}
