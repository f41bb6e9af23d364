// Package sieve owns the tripwires. It takes in the edges that runs observe, runs the analyses, and gives a Plan.
// Campaigns and replay both arm their runs through it.
package sieve

import (
	"math"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// Mode says which sets of tripwires are used.
type Mode int

// The modes.
const (
	Off   Mode = iota // none
	Paper             // the observed set, once it has a path, and also after a reach
	On                // the sound set; and the likely set, or else the observed set once it has a path
)

// State is the paper's name for what is known of the way to the targets.
type State string

// The states, in the order in which they come.
const (
	Init    State = "INIT" // nothing has been analysed
	Explore State = "EXP"  // no known path leads to a target
	Fuzz    State = "FUZZ"
)

// Arming says which tripwires a run is to have.
type Arming int

// The armings, from the strictest.
const (
	Usual Arming = iota
	Sound
	Unarmed
	Armings // their number
)

// Config says what to sieve for.
type Config struct {
	Program  *program.Program
	Graph    *cfg.Graph // for the sieve alone
	Coverage *program.CoverageMap
	Watched  []target.Target // a run reports each of these under its index
	Aimed    []target.Target // the tripwires are for these
	Routes   []hooks.Route   // whose steps are to be watched
	Mode     Mode

	Idle     bool // work all out, but trip no run
	Frontier bool // trip inside functions too
	// Values, if set, makes coverage of what the targets' functions compare. It needs Reached, for a watched target.
	Values  *hooks.Comparisons
	Reached func(target int) bool
	// InHand, if set, says which few of many watched targets the search is on. The likely set is then for those alone,
	// and only those have their values watched. One that is reached and not in hand does not disarm a run under it.
	InHand func(target int) bool
}

// Sieve keeps the tripwires in step with the graph.
type Sieve struct {
	config      Config
	graph       *cfg.Graph
	sites       sites
	ownCounters []int32

	analyses  analyses
	tripwires tripwires
	caution   uint32   // abi.Arm bits that every armed run gets
	bitmaps   [][]byte // plans share them, so they are replaced and never changed
	hooked    hooked
	stances   []stance // by watched target, as the standing hooks have them
	summary   Summary

	forecast, nextForecast *cfg.Forecast // nil if there is none that can be used, and none waits
	detours                []abi.Detour
}

// Summary is what a campaign's status shows of its sieve.
type Summary struct {
	State                            State
	Tripwired, Reanalyses, Widenings int
	Disarmed                         string // why nothing can be tripwired
}

// New returns a sieve in the state Init.
func New(c Config) *Sieve {
	g := c.Graph
	s := &Sieve{config: c, graph: g, hooked: newHooked(), tripwires: newTripwires(g.Blocks()), summary: Summary{State: Init}}
	s.analyses = analyses{graph: g, goals: target.Goals(c.Aimed), wakers: func() []cfg.Node { return findWakers(c.Program) }}
	if s.Directed() {
		s.sites = findSites(c.Program)
	}
	if c.Frontier {
		s.ownCounters = c.Coverage.Own()
	}
	s.setBitmaps()
	return s
}

// Directed reports whether there are any tripwires to set.
func (s *Sieve) Directed() bool { return s.config.Mode != Off && len(s.config.Watched) > 0 }

// Graph returns the graph with the edges observed so far. Only the sieve may change it.
func (s *Sieve) Graph() *cfg.Graph { return s.graph }

// Summary returns the counts so far.
func (s *Sieve) Summary() Summary { return s.summary }

// State returns the state.
func (s *Sieve) State() State { return s.summary.State }

// SetsDiffer reports whether the sound set allows something that the usual set does not.
func (s *Sieve) SetsDiffer() bool {
	return s.hasLikelySet() || s.tripwires.onlyObserved > 0
}

// Observe adds edges to the graph, and returns those that changed it.
func (s *Sieve) Observe(edges []cfg.Edge) []cfg.Edge {
	known := len(s.graph.Observed())
	for _, edge := range edges {
		s.graph.Observe(edge)
	}
	if s.analyses.started() && len(s.graph.Observed()) > known {
		s.analyses.update()
	}
	return s.graph.Observed()[known:]
}

// Outdated reports whether the edges that were observed since the last analysis change its result.
func (s *Sieve) Outdated() bool {
	return s.analyses.started() && (s.analyses.news.any() || s.nextForecast != nil || s.caution != s.analyses.caution())
}

// setBits are the abi.Arm bits that name a set.
const setBits = abi.ArmSound | abi.ArmObserved | abi.ArmLikely

// Change says what an analysis changed.
type Change struct {
	PathFound bool // the state has become Fuzz
	Opened    bool // some tripwire is gone
	Rearmed   bool // the usual set is another one
	Disarmed  bool // Summary.Disarmed has been set
}

// Analyse sets the tripwires for the graph as it now is. Only the first call costs in proportion to the whole graph.
func (s *Sieve) Analyse() Change {
	if !s.Directed() {
		s.summary.State = Fuzz
		return Change{}
	}
	if s.analyses.news.any() || !s.analyses.started() && len(s.graph.Observed()) > 0 {
		s.summary.Reanalyses++
	}
	if !s.analyses.started() {
		s.analyses.start()
	}
	s.caution = s.analyses.caution()

	var change Change
	usual := s.arm(Usual) & setBits
	if s.State() != Fuzz {
		s.summary.State = Explore
		if s.analyses.observed.Reachable {
			s.summary.State, change.PathFound = Fuzz, true
		}
	}
	if n := s.analyses.observed.Unordered; n != cfg.NoNode && s.summary.Disarmed == "" {
		s.summary.Disarmed = s.config.Program.Label(n) +
			" leads to the target, and runs as a coroutine, or as a thread or a handler that no known call starts," +
			" so anything may come before it"
		change.Disarmed = true
	}
	if s.nextForecast != nil {
		change.Opened = s.takeForecast()
	}
	change.Opened = s.setTripwires(s.analyses.takeNews()) || change.Opened
	change.Rearmed = s.arm(Usual)&setBits != usual
	return change
}

// Widen opens the tripwires on the way of a run that reached a target although the analysis said that it could not.
func (s *Sieve) Widen(trace abi.Trace) {
	var widened []cfg.Node
	enter := func(n cfg.Node) bool {
		if !s.tripwires.widen(n) {
			return false
		}
		widened = append(widened, n)
		s.hooked.dropExit(n)
		return true
	}
	for hit := range trace.Hits() {
		s.config.Coverage.Visit(hit.Counter(), enter)
	}
	s.summary.Widenings++
	s.setTripwires(news{verdicts: widened})
}

// setTripwires reports whether it took one away.
func (s *Sieve) setTripwires(changed news) (opened bool) {
	blocks := cfg.Node(s.graph.Blocks())
	if changed.afresh {
		for n := range blocks {
			opened = s.setTripwire(n) || opened
		}
	}
	for _, n := range changed.verdicts {
		opened = n < blocks && s.setTripwire(n) || opened
	}
	if s.config.Frontier {
		for _, n := range changed.frontier {
			s.hooked.setFrontier(n, s.tripwires.sets[n], s.ownCounters[n])
		}
	}
	s.setBitmaps()
	return opened
}

func (s *Sieve) setTripwire(n cfg.Node) (opened bool) {
	sets := byte(0)
	if !s.tripwires.widened[n] {
		sets = s.analyses.setsAgainst(n)
	}
	old := s.tripwires.put(n, sets)
	if old != 0 && old != sets && s.hooked.isFrontier(n) {
		s.hooked.setFrontier(n, sets, s.ownCounters[n])
	}
	return old&^sets != 0
}

func (s *Sieve) setBitmaps() {
	usual := byte(abi.ArmSound)
	if s.State() == Fuzz {
		usual = abi.ArmObserved
	}
	if s.arm(Usual) == 0 {
		usual = 0
	}
	s.hooked.setUnused(s.unusedSets())
	s.bitmaps, s.summary.Tripwired = nil, 0
	for _, m := range s.config.Program.Modules {
		bitmap, sets := make([]byte, len(m.Funcs)), s.tripwires.sets[s.graph.Node(m.Index, 0):]
		for f := range m.Funcs {
			bitmap[f] = sets[m.Funcs[f].Entry] &^ s.hooked.unused
			if sets[m.Funcs[f].Entry]&usual != 0 {
				s.summary.Tripwired++
			}
		}
		s.bitmaps = append(s.bitmaps, bitmap)
	}
}

func (s *Sieve) unusedSets() byte {
	switch {
	case s.config.Idle:
		return math.MaxUint8
	case s.arm(Usual)&abi.ArmLikely != 0:
		return abi.ArmObserved | abi.ArmQuiet
	}
	return 0
}

// Arm returns the abi.Arm bits for a run.
func (s *Sieve) Arm(arming Arming) uint32 {
	if s.config.Idle {
		return 0
	}
	return s.arm(arming)
}

func (s *Sieve) arm(arming Arming) uint32 {
	observed := abi.ArmObserved | s.caution
	if s.caution != 0 {
		observed |= abi.ArmQuiet
	}
	switch {
	case !s.Directed() || s.State() == Init || arming == Unarmed:
		return 0
	case s.config.Mode == Paper && s.State() == Fuzz:
		return observed | abi.ArmAlways
	case s.config.Mode == Paper || !s.analyses.sound.Reachable:
		return 0
	case s.config.InHand != nil && arming == Usual && s.caution == 0:
		return abi.ArmLikely | abi.ArmSound | abi.ArmForGroup
	case s.forecast != nil && arming == Usual && s.caution == 0:
		return abi.ArmLikely | abi.ArmSound
	case s.State() == Fuzz && arming == Usual:
		return observed
	}
	return abi.ArmSound | s.caution
}

// Trips reports whether a block is off limits to a run.
func (s *Sieve) Trips(n cfg.Node, arming Arming) bool {
	arm := s.Arm(arming)
	return uint32(s.tripwires.sets[n])&arm != 0 || arm&abi.ArmLikely != 0 && s.hooked.isExit(n)
}

// MayPrecede reports whether the sound set allows a block. Before the first analysis it allows all.
func (s *Sieve) MayPrecede(n cfg.Node) bool { return s.tripwires.sets[n]&abi.ArmSound == 0 }
