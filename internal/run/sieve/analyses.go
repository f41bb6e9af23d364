package sieve

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// analyses keeps the result of Algorithm 1 for each set in step with a graph.
type analyses struct {
	graph  *cfg.Graph
	goals  []cfg.Target
	wakers func() []cfg.Node

	observed, sound *cfg.Analysis
	// quiet also aims at all that may wake a thread or raise a signal. It is nil until one of those leads to a target.
	quiet *cfg.Analysis
	news  news
}

// news is what has changed since the tripwires were last set.
type news struct {
	afresh   bool       // any verdict may have
	verdicts []cfg.Node // these have
	frontier []cfg.Node // a run may leave the way at these
}

func (n *news) any() bool { return n.afresh || len(n.verdicts) > 0 }

func (a *analyses) started() bool { return a.observed != nil }

func (a *analyses) start() {
	a.observed = a.graph.Analyze(a.goals, cfg.ObservedView)
	a.sound = a.graph.Analyze(a.goals, cfg.SoundView)
	a.news.afresh = true
	a.startQuiet()
}

func (a *analyses) startQuiet() {
	if a.quiet != nil || a.observed.Concurrent == cfg.NoNode {
		return
	}
	goals := slices.Clone(a.goals)
	for _, n := range a.wakers() {
		goals = append(goals, cfg.Target{Node: n})
	}
	a.quiet = a.graph.Analyze(goals, cfg.ObservedView)
	a.news.afresh = true
}

func (a *analyses) all() []*cfg.Analysis {
	if a.quiet == nil {
		return []*cfg.Analysis{a.observed, a.sound}
	}
	return []*cfg.Analysis{a.observed, a.sound, a.quiet}
}

// update takes in the graph's new edges.
func (a *analyses) update() {
	for _, analysis := range a.all() {
		grown, afresh := analysis.Update()
		a.news.afresh = a.news.afresh || afresh
		a.news.verdicts = append(a.news.verdicts, grown...)
		a.news.frontier = append(a.news.frontier, analysis.FrontierAfter(grown)...)
	}
	a.startQuiet()
}

func (a *analyses) takeNews() news {
	taken := a.news
	a.news = news{}
	if taken.afresh {
		taken.frontier = nil
		for _, analysis := range a.all() {
			taken.frontier = append(taken.frontier, analysis.Frontier()...)
		}
	}
	return taken
}

// setsAgainst returns the abi.Arm bits of the sets that do not allow a block.
func (a *analyses) setsAgainst(n cfg.Node) byte {
	if a.observed.Allowed(n) {
		return 0
	}
	sets := byte(abi.ArmObserved)
	if !a.sound.Allowed(n) {
		sets |= abi.ArmSound
	}
	if a.quiet != nil && !a.quiet.Allowed(n) {
		sets |= abi.ArmQuiet
	}
	return sets
}

// caution returns the abi.Arm bits that tell the runtime what to make sure of before it trips a run.
func (a *analyses) caution() (bits uint32) {
	if a.observed.Concurrent != cfg.NoNode || a.sound.Concurrent != cfg.NoNode && a.sound.Unordered == cfg.NoNode {
		bits |= abi.ArmConcurrent
	}
	if a.observed.Handled || a.sound.Handled && a.sound.Unordered == cfg.NoNode {
		bits |= abi.ArmHandled
	}
	return bits
}
