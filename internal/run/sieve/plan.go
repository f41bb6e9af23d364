package sieve

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// Plan says where runs trip, and what they report. It never changes once it is made.
type Plan struct {
	// Bitmaps has, by module and function, the abi.Arm bits under which the function's entry trips.
	Bitmaps [][]byte
	Hooks   []hooks.Block
}

// ApplyTo makes it the plan of an executor's later runs.
func (p Plan) ApplyTo(e *executor.Executor) {
	for i, bitmap := range p.Bitmaps {
		copy(e.Bitmap(e.Program.Modules[i]), bitmap)
	}
	e.SetHooks(p.Hooks)
}

// Logging returns a plan in which some comparisons log their operands as well. p must come from a Sieve.
func (p Plan) Logging(comparisons []*hooks.Comparison) Plan {
	var logging []hooks.Block
	index := map[cfg.Node]int{}
	for _, c := range comparisons {
		i, known := index[c.Node]
		if !known {
			i = len(logging)
			index[c.Node] = i
			logging = append(logging, hooks.Block{Node: c.Node, Hooks: slices.Clone(p.hooksOf(c.Node))})
		}
		logging[i].Hooks = append(logging[i].Hooks, c.Hook)
	}
	for _, block := range logging {
		hooks.SortByAddr(block.Hooks)
	}
	// The others come first: if there is no room for all, a campaign can better do without a log than without a target.
	others := slices.DeleteFunc(slices.Clone(p.Hooks), func(b hooks.Block) bool {
		_, replaced := index[b.Node]
		return replaced
	})
	return Plan{p.Bitmaps, append(others, logging...)}
}

func (p Plan) hooksOf(n cfg.Node) []hooks.Hook {
	i, found := slices.BinarySearchFunc(p.Hooks, n, func(b hooks.Block, n cfg.Node) int { return cmp.Compare(b.Node, n) })
	if !found {
		return nil
	}
	return p.Hooks[i].Hooks
}

// Plan returns the plan for the last analysis. Before the first, it only watches the targets.
func (s *Sieve) Plan() Plan {
	set := hooks.ForTargets(s.config.Watched)
	if s.config.Values != nil {
		s.config.Values.AddValueHooks(set, s.targetFunctions())
	}
	// A child process goes its own way, so after a fork no order is known.
	for _, n := range s.forks {
		set.Add(n, hooks.Hook{Kind: abi.HookDisarm})
	}
	if s.config.Frontier && s.observed != nil {
		frontier := slices.Concat(s.observed.Frontier(), s.sound.Frontier())
		slices.Sort(frontier)
		for _, n := range slices.Compact(frontier) {
			if s.trips[n] != 0 {
				set.Add(n, hooks.Frontier(n, s.trips[n], s.ownCounters[n]))
			}
		}
	}
	return Plan{s.bitmaps(), set.Blocks()}
}

func (s *Sieve) bitmaps() [][]byte {
	var bitmaps [][]byte
	for _, m := range s.config.Program.Modules {
		bitmap := make([]byte, len(m.Funcs))
		for f := range m.Funcs {
			bitmap[f] = s.trips[s.graph.Node(m.Index, m.Funcs[f].Entry)]
		}
		bitmaps = append(bitmaps, bitmap)
	}
	return bitmaps
}

// targetFunctions returns the entries of the functions that hold a target. In one that is
// entered before its target is reached, values would only flood the queue, so those are left out until then.
func (s *Sieve) targetFunctions() []cfg.Node {
	var entries []cfg.Node
	for i, t := range s.config.Watched {
		for _, place := range t.Places {
			if place.IsFunction || s.config.Reached(i) {
				entries = append(entries, s.graph.Entry(place.Node))
			}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

func forksOf(p *program.Program) []cfg.Node {
	var forks []cfg.Node
	for _, m := range p.Modules {
		for i := range m.Blocks {
			if m.Blocks[i].Traits&cfg.Forks != 0 {
				forks = append(forks, p.Graph.Node(m.Index, cfg.BlockID(i)))
			}
		}
	}
	return forks
}
