package guide

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// maxDoubted is how many of a group's nearest obstacles are watched, to see whether the input moves them.
const maxDoubted = 12

// lead is a counter that inputs hit which have got within some distance of a goal.
type lead struct {
	counter  abi.Counter
	distance int32
	// direct says that its inputs need only send one branch the other way. Otherwise they have far to go.
	direct bool
}

// leadsOf returns those of a group, the nearest first, each once.
func (g *Guide) leadsOf(group group, evidence []int32) []lead {
	c := &g.config
	var leads []lead
	add := func(counter, distance int32, direct bool) bool {
		// No input changes a branch of the start-up code, which no entry's trace has.
		ok := counter != program.NoCounter && c.Queue.Hits(abi.Counter(counter)) && distance < cfg.Unresolved
		if ok {
			leads = append(leads, lead{abi.Counter(counter), distance, direct})
		}
		return ok
	}
	if leg := group.leg; leg != nil && leg.After != 0 {
		for _, step := range leg.Steps {
			add(int32(step.Counter), step.Distance, false)
		}
		add(int32(leg.After), 0, false)
	}
	if !slices.ContainsFunc(group.goals, func(t cfg.Target) bool { return c.Cover.Covered(t.Node) }) || group.leg == nil {
		doubted := 0
		for _, o := range c.Program.Obstacles(evidence, group.ruler.Distances) {
			isFixed := g.isFixed(o.Branch)
			if (isFixed || add(evidence[o.Branch], o.Distance, c.Motion.Verdict(o.Branch) != motion.Fixed)) && doubted < maxDoubted {
				c.Motion.Doubt(motion.Doubt{Branch: o.Branch, Counter: abi.Counter(evidence[o.Branch])})
				doubted++
			}
		}
		for _, o := range c.Waypoints.Obstacles(group.ruler.Distances) {
			add(evidence[o.Branch], o.Distance, false)
		}
	}
	return inOrder(g.withKeys(inOrder(leads)))
}

// inOrder puts the nearest first, and leaves each counter once.
func inOrder(leads []lead) []lead {
	slices.SortStableFunc(leads, func(a, b lead) int { return cmp.Compare(a.distance, b.distance) })
	listed := map[abi.Counter]bool{}
	return slices.DeleteFunc(leads, func(l lead) bool {
		wasListed := listed[l.counter]
		listed[l.counter] = true
		return wasListed
	})
}

// isFixed reports whether an obstacle deserves no effort. The result of a call stays the same for as long as the callee
// refuses the input, so that says nothing.
func (g *Guide) isFixed(n cfg.Node) bool {
	return g.config.Motion.Verdict(n) == motion.Fixed && g.config.Program.TestedCall(n) == cfg.NoNode
}
