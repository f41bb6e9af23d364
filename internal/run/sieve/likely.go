package sieve

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// Foresee has the next analysis set the likely tripwires anew, by what runs now suggest. Where a forecast finds a way to
// the targets, they take the place of the observed set. It costs in proportion to the whole graph.
func (s *Sieve) Foresee(guess cfg.Guess) {
	if s.config.Mode == On && s.analyses.started() {
		s.nextForecast = s.graph.Foresee(s.likelyGoals(), guess)
	}
}

func (s *Sieve) likelyGoals() (goals []cfg.Target) {
	if s.config.InHand == nil {
		return s.analyses.goals
	}
	for i, t := range s.config.Watched {
		if s.config.InHand(i) {
			goals = append(goals, target.GoalsAt(t.Places)...)
		}
	}
	return goals
}

// IsAimedAt reports whether the usual set is to let the run of a trace get to some target that it has reached.
func (s *Sieve) IsAimedAt(trace abi.Trace) bool {
	return s.config.InHand == nil || slices.ContainsFunc(target.In(trace, s.config.Watched), s.config.InHand)
}

// hasLikelySet holds all along where the targets in hand keep changing. A forecast with no way then has no exits, since a change
// of the usual set would have every entry run again.
func (s *Sieve) hasLikelySet() bool { return s.forecast != nil || s.config.InHand != nil }

func isUsable(f *cfg.Forecast) bool {
	return f.Reachable && f.Unordered == cfg.NoNode && f.Concurrent == cfg.NoNode && len(f.Detours) <= abi.MaxDetours
}

// takeForecast reports whether it took a tripwire away.
func (s *Sieve) takeForecast() (opened bool) {
	old := s.hooked.exits
	s.forecast, s.nextForecast, s.detours = s.nextForecast, nil, nil
	if !isUsable(s.forecast) {
		s.forecast = nil
	}
	exits := map[cfg.Node]hooks.Hook{}
	if s.forecast != nil && s.config.Frontier && !s.config.Idle {
		for _, n := range s.forecast.Exits {
			if !s.tripwires.widened[n] {
				exits[n] = hooks.Exit(n, s.ownCounters[n])
			}
		}
		s.detours = s.placesOf(s.forecast.Detours)
	}
	s.hooked.setExits(exits)
	for n := range old {
		opened = opened || !s.hooked.isExit(n)
	}
	return opened
}

func (s *Sieve) placesOf(calls []cfg.Node) []abi.Detour {
	var detours []abi.Detour
	for _, n := range calls {
		m, id := s.config.Program.Locate(n)
		if start, copied := m.CopyAddr(id); copied {
			module := uint64(m.Index+1) << abi.PlaceShift
			detours = append(detours, abi.Detour{Start: module | start, End: module | m.CopyEnd(id)})
		}
	}
	return slices.Clip(detours)
}
