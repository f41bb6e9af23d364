package guide

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// The functions of one feature lie side by side, as they come from one file. The graph may show no way from the one that
// sets a codec up to the one that decodes with it, and yet an input must run the first.
const (
	kinReach = 5 // functions on either side of a target's
	// kinHandicap is how much further they count than a target.
	kinHandicap = 8
	// maxWithKin is the most goals for which they are worth it.
	maxWithKin = 4
	// kinShare is their weight, beside 1 for a target.
	kinShare = 0.5
)

func (g *group) handicap() int32 {
	if g.kin != nil {
		return kinHandicap
	}
	return 0
}

func goalsIn(groups []group) (count int) {
	for _, g := range groups {
		count += len(g.goals)
	}
	return count
}

// groupBeside returns the group of the functions beside those goals whose own have not run.
func (g *Guide) groupBeside(groups []group) (beside group) {
	c := &g.config
	if goalsIn(groups) > maxWithKin {
		return beside
	}
	for _, own := range groups {
		for _, goal := range own.goals {
			m, id := c.Program.Locate(goal.Node)
			for f := max(m.Blocks[id].Func-kinReach, 0); f <= m.Blocks[id].Func+kinReach && int(f) < len(m.Funcs); f++ {
				if !c.Cover.Covered(c.Graph.Entry(goal.Node)) && f != m.Blocks[id].Func {
					beside.kin = append(beside.kin, c.Graph.Node(m.Index, m.Funcs[f].Entry))
				}
			}
		}
	}
	for _, entry := range beside.kin {
		if !c.Cover.Covered(entry) {
			beside.goals = append(beside.goals, cfg.Target{Node: entry, IsFunction: true})
		}
	}
	return beside
}

// leadsOfKin puts first those that have run, unless the first seed runs them too.
func (g *Guide) leadsOfKin(beside group, evidence []int32) []lead {
	var leads []lead
	for _, entry := range beside.kin {
		if counter := evidence[entry]; counter != program.NoCounter && g.config.Cover.IsTelling(entry) {
			leads = append(leads, lead{counter: abi.Counter(counter)})
		}
	}
	if beside.ruler == nil {
		return leads
	}
	return slices.Concat(leads, g.leadsOf(beside, evidence))
}
