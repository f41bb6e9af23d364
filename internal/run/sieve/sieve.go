// Package sieve owns the tripwires. It takes in the edges that runs observe, runs the analyses, and gives a Plan.
// Campaigns and replay both arm their runs through it.
package sieve

import (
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
	On                // the sound set, and the observed set once it has a path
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
	Coverage *program.CoverageMap
	Watched  []target.Target // a run reports each of these under its index
	Aimed    []target.Target // the tripwires are for these
	Mode     Mode

	Frontier  bool // trip inside functions too
	Relevance bool // let Matters leave out what cannot come before a target
	// Values, if set, makes coverage of what the targets' functions compare. It needs Reached, for a watched target.
	Values  *hooks.Comparisons
	Reached func(target int) bool
}

// Sieve keeps the tripwires in step with the graph.
type Sieve struct {
	config      Config
	graph       *cfg.Graph
	goals       []cfg.Target
	forks       []cfg.Node
	ownCounters []int32

	observed, sound         *cfg.Analysis
	outdated, soundOutdated bool
	trips                   []byte // by block: the abi.Arm bits of the sets that do not allow it
	widened                 []bool // by block: a run that reached a target passed through it, whatever the analysis says
	setsDiffer              bool
	summary                 Summary
}

// Summary is what a campaign's status shows of its sieve.
type Summary struct {
	State                            State
	Tripwired, Reanalyses, Widenings int
	Disarmed                         string // why nothing can be tripwired
}

// New returns a sieve in the state Init.
func New(c Config) *Sieve {
	g := c.Program.NewGraph()
	s := &Sieve{
		config: c, graph: g, goals: target.Goals(c.Aimed), summary: Summary{State: Init},
		trips: make([]byte, g.Blocks()), widened: make([]bool, g.Blocks()),
	}
	if s.Directed() {
		s.forks = forksOf(c.Program)
	}
	if c.Frontier {
		s.ownCounters = c.Coverage.Own()
	}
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

// SetsDiffer reports whether the sound set allows something that the observed set does not.
func (s *Sieve) SetsDiffer() bool { return s.setsDiffer }

// Observe adds edges to the graph, and returns those that changed it.
func (s *Sieve) Observe(edges []cfg.Edge) []cfg.Edge {
	known := len(s.graph.Observed())
	for _, edge := range edges {
		if s.graph.Observe(edge) && s.observed != nil {
			s.outdated = s.outdated || s.observed.Outdated(edge)
			s.soundOutdated = s.soundOutdated || s.sound.Outdated(edge)
		}
	}
	return s.graph.Observed()[known:]
}

// Outdated reports whether an edge that was observed since the last analysis may change its result.
func (s *Sieve) Outdated() bool { return s.outdated || s.soundOutdated }

// Change says what an analysis changed.
type Change struct {
	PathFound bool // the state has become Fuzz
	Opened    bool // some tripwire is gone
	Disarmed  bool // Summary.Disarmed has been set
}

// Analyse runs Algorithm 1 on the graph as it now is.
func (s *Sieve) Analyse() Change {
	if !s.Directed() {
		s.summary.State = Fuzz
		return Change{}
	}
	if s.observed != nil || len(s.graph.Observed()) > 0 {
		s.summary.Reanalyses++
	}
	s.observed = s.graph.Analyze(s.goals, cfg.ObservedView)
	if s.sound == nil || s.soundOutdated {
		s.sound = s.graph.Analyze(s.goals, cfg.SoundView)
	}
	s.outdated, s.soundOutdated = false, false

	var change Change
	if s.State() != Fuzz {
		s.summary.State = Explore
		if s.observed.Reachable {
			s.summary.State, change.PathFound = Fuzz, true
		}
	}
	if n := s.observed.Unordered; n != cfg.NoNode && s.summary.Disarmed == "" {
		s.summary.Disarmed = s.config.Program.Label(n) +
			" leads to the target and runs as a thread, a signal handler or a coroutine, so anything may come before it"
		change.Disarmed = true
	}
	change.Opened = s.setTripwires()
	return change
}

// Widen opens the tripwires on the way of a run that reached a target although the analysis said that it could not.
func (s *Sieve) Widen(trace abi.Trace) {
	enter := func(n cfg.Node) bool {
		fresh := !s.widened[n]
		s.widened[n] = true
		return fresh
	}
	for hit := range trace.Hits() {
		s.config.Coverage.Visit(hit.Counter(), enter)
	}
	s.summary.Widenings++
	s.setTripwires()
}

// setTripwires reports whether it took one away.
func (s *Sieve) setTripwires() (opened bool) {
	s.setsDiffer = false
	for i, old := range s.trips {
		sets := s.setsAgainst(cfg.Node(i))
		s.trips[i] = sets
		opened = opened || old&^sets != 0
		s.setsDiffer = s.setsDiffer || sets == abi.ArmObserved
	}
	s.summary.Tripwired = 0
	for _, m := range s.config.Program.Modules {
		for f := range m.Funcs {
			if s.Trips(s.graph.Node(m.Index, m.Funcs[f].Entry), Usual) {
				s.summary.Tripwired++
			}
		}
	}
	return opened
}

func (s *Sieve) setsAgainst(n cfg.Node) byte {
	switch {
	case s.observed.Allowed(n) || s.widened[n]:
		return 0
	case s.sound.Allowed(n):
		return abi.ArmObserved
	}
	return abi.ArmObserved | abi.ArmSound
}

// Arm returns the abi.Arm bits for a run.
func (s *Sieve) Arm(arming Arming) uint32 {
	switch {
	case !s.Directed() || s.State() == Init || arming == Unarmed:
		return 0
	case s.config.Mode == Paper && s.State() == Fuzz:
		return abi.ArmObserved | abi.ArmAlways
	case s.config.Mode == Paper || !s.sound.Reachable:
		return 0
	case s.State() == Fuzz && arming == Usual:
		return abi.ArmObserved
	}
	return abi.ArmSound
}

// Trips reports whether a block is off limits to a run.
func (s *Sieve) Trips(n cfg.Node, arming Arming) bool { return uint32(s.trips[n])&s.Arm(arming) != 0 }

// Matters reports whether a counter's edge can come before a target, by the Usual or the Sound set.
func (s *Sieve) Matters(counter abi.Counter, arming Arming) bool {
	if !s.config.Relevance || s.sound == nil || !s.sound.Reachable {
		return true
	}
	set := byte(abi.ArmSound)
	if arming == Usual && s.State() == Fuzz {
		set = abi.ArmObserved
	}
	to, from := s.config.Coverage.To[counter], s.config.Coverage.From[counter]
	return to == cfg.NoNode || s.trips[to]&set == 0 || from != cfg.NoNode && s.trips[from]&set == 0
}
