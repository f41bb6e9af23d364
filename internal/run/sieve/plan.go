package sieve

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// Plan says where runs trip, and what they report. It never changes once it is made.
type Plan struct {
	// Bitmaps has, by module and function, the abi.Arm bits under which the function's entry trips.
	Bitmaps [][]byte
	Hooks   []hooks.Block
	// Waits has the same bits for the block of each abi.HookWait.
	Waits   []byte
	Detours []abi.Detour
}

// ApplyTo makes it the plan of an executor's later runs.
func (p Plan) ApplyTo(e *executor.Executor) {
	for i, bitmap := range p.Bitmaps {
		copy(e.Bitmap(e.Program.Modules[i]), bitmap)
	}
	copy(e.Waits(), p.Waits)
	e.SetDetours(p.Detours)
	e.SetHooks(p.Hooks)
}

// With returns a plan that has the hooks of some comparisons as well. p must come from a Sieve.
func (p Plan) With(comparisons []*hooks.Comparison) Plan {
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
	var replaced []int
	for _, block := range logging {
		if i, found := searchBlocks(p.Hooks, block.Node); found {
			replaced = append(replaced, i)
		}
	}
	slices.Sort(replaced)
	blocks, next := make([]hooks.Block, 0, len(p.Hooks)+len(logging)), 0
	for _, i := range replaced {
		blocks, next = append(blocks, p.Hooks[next:i]...), i+1
	}
	blocks = append(blocks, p.Hooks[next:]...)
	p.Hooks = append(blocks, logging...)
	return p
}

func (p Plan) hooksOf(n cfg.Node) []hooks.Hook {
	i, found := searchBlocks(p.Hooks, n)
	if !found {
		return nil
	}
	return p.Hooks[i].Hooks
}

// Plan returns the plan for the last analysis. Before the first, it only watches the targets.
func (s *Sieve) Plan() Plan {
	if stances := s.stancesNow(); s.hooked.standing == nil || !slices.Equal(stances, s.stances) {
		s.stances = stances
		s.hooked.setStanding(s.standingHooks())
	}
	waits := make([]byte, len(s.sites.waits))
	for i, n := range s.sites.waits {
		waits[i] = s.tripwires.sets[n]
	}
	return Plan{s.bitmaps, s.hooked.list(), waits, s.detours}
}

func (s *Sieve) standingHooks() hooks.Set {
	set := s.sites.withTargets(s.config.Watched)
	set.AddSteps(s.config.Routes)
	var valued []target.Place
	for i, t := range s.config.Watched {
		for _, place := range t.Places {
			if s.stances[i] == valuedAll || s.stances[i] == valuedIfFunction && place.IsFunction {
				valued = append(valued, place)
			}
		}
		if s.stances[i] == aside {
			set.SetAside(i, t)
		}
	}
	if len(valued) > 0 {
		s.config.Values.AddValueHooks(set, valued)
	}
	return set
}

// Watching returns the hooks of a plan with no tripwires. Runs under them log all the edges that a sieve needs.
func Watching(p *program.Program, targets []target.Target) []hooks.Block {
	if len(targets) == 0 {
		return nil
	}
	return findSites(p).withTargets(targets).Blocks()
}

// stance says which hooks a target has.
type stance uint8

const (
	watched stance = iota
	aside
	// Values are coverage around its places. In a function that is entered before its target is reached, they would only flood
	// the queue, so those are left out until then.
	valuedIfFunction
	valuedAll
)

func (s *Sieve) stancesNow() []stance {
	c := &s.config
	stances := make([]stance, len(c.Watched))
	for i := range stances {
		switch {
		case c.InHand != nil && !c.InHand(i) && c.Reached(i):
			stances[i] = aside
		case c.Values != nil && c.Reached(i):
			stances[i] = valuedAll
		case c.Values != nil && c.InHand == nil:
			stances[i] = valuedIfFunction
		}
	}
	return stances
}
