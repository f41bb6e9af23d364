package cfg

import "slices"

// Reason is why a block is allowed or not.
type Reason uint8

// The reasons.
const (
	CannotPrecede  Reason = iota // it is tripwired
	LeadsToTarget                // the chain goes from it to a target
	RunsBefore                   // the chain goes to it from a call that a target may follow
	RunsAfter                    // the chain goes to it from the target itself
	RunsAtAnyTime                // the chain goes to it from a thread, a signal handler or a coroutine
	OrderIsUnknown               // the chain goes from such code to a target
)

// Why explains the verdict on n with a chain of nodes, each with an edge to the next.
func (a *Analysis) Why(n Node) (Reason, []Node) {
	switch {
	case a.InLead(n):
		return LeadsToTarget, a.way(n)
	case a.InWhole(n):
		return a.whyWhole(n)
	case a.Unordered != NoNode:
		return OrderIsUnknown, a.way(a.Unordered)
	}
	return CannotPrecede, nil
}

// Way returns a shortest chain of nodes from the program's start to a target, or nil.
func (a *Analysis) Way() []Node {
	if a.InLead(a.graph.startup) {
		return a.way(a.graph.startup)
	}
	if a.Unordered != NoNode {
		return a.way(a.Unordered)
	}
	return nil
}

func (a *Analysis) way(n Node) []Node {
	chain := []Node{n}
	for ; a.toward[n] != n; n = a.toward[n] {
		chain = append(chain, a.toward[n])
	}
	return chain
}

func (a *Analysis) whyWhole(n Node) (Reason, []Node) {
	chain := []Node{n}
	for !a.InLead(n) && a.from[n] != n {
		n = a.from[n]
		chain = append(chain, n)
	}
	slices.Reverse(chain)
	switch {
	case !a.InLead(n):
		return RunsAtAnyTime, chain
	case a.toward[n] == n:
		return RunsAfter, chain
	}
	return RunsBefore, chain
}

// Describe names one of the graph's own nodes. It returns "" for a block, and for a node that only joins edges.
func (g *Graph) Describe(n Node) string {
	if g.isPool(n) {
		return "an unresolved call"
	}
	return map[Node]string{g.startup: "start-up", g.early: "constructors", g.late: "exit handlers"}[n]
}
