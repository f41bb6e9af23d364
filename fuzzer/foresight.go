package fuzzer

import (
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const (
	// Forecasts get one part in forecastParts of the time.
	forecastParts = 32
	// What one is thought to take, where the clock is virtual.
	forecastPerBlock = 100 * time.Nanosecond
)

// foresight keeps a search's likely tripwires in step with what has run.
type foresight struct {
	search   *search
	coverage *program.CoverageMap
	due      time.Duration
	basis    [4]int // how much coverage, and how many edges, hints and changes of the agenda, the last forecast rests on
}

// work does nothing on a nil foresight.
func (f *foresight) work() error {
	if f == nil || f.search.clock.Now() < f.due || f.basisNow() == f.basis {
		return nil
	}
	return f.renew()
}

func (f *foresight) basisNow() [4]int {
	s := f.search
	return [4]int{s.cover.Growth(), len(s.sieve.Graph().Observed()), s.waypoints.Hints().Count, s.agenda.Changes()}
}

// renew does nothing on a nil foresight.
func (f *foresight) renew() error {
	if f == nil {
		return nil
	}
	s := f.search
	began, basis, hints := s.clock.Now(), f.basisNow(), s.waypoints.Hints()
	err := s.reviewer.Foresee(cfg.Guess{Ran: s.cover.Covered, Untaken: f.coverage.Untaken(s.cover.InRuns()), Hints: hints.All})
	took := s.clock.Cost(began, forecastPerBlock*time.Duration(s.sieve.Graph().Blocks()))
	f.basis, f.due = basis, s.clock.Now()+forecastParts*took
	return err
}
