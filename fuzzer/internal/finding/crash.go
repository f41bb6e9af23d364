package finding

import (
	"cmp"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/run/trace"
)

func (x *Examiner) examineCrash(r *runner.Result) {
	h := x.crashes.historyOf(r)
	p := x.crashes.sort(r, h, len(x.similar) < maxWaiting)
	s := &suspect{kind: Crash, run: r, like: h.like, history: h, priority: p}
	switch p {
	case dropped:
		x.count(h)
	case repeated, sampled:
		x.similar = append(x.similar, s)
	case distinct:
		x.similar = slices.Insert(x.similar, min(1, len(x.similar)), s) // the first may be on trial
	case soon, novel:
		x.urgent = append(x.urgent, s)
	}
}

// count makes a stack's dropped crashes unconfirmed ones, once it is known that some do not repeat.
func (x *Examiner) count(h *history) {
	if h.doubted && !h.confirmed {
		x.config.Book.addUnsaved(h.uncounted)
		h.uncounted = 0
	}
}

func (x *Examiner) patience(r *runner.Result) time.Duration {
	return max(2*x.config.Runs.Limits.Hang, minPatience) + r.Skipped()
}

// tryCrash keeps a crash if it repeats in the original program and its cause is new.
func (x *Examiner) tryCrash(s *suspect) hearing {
	if s.priority.waits() {
		s.history.waiting--
	}
	if s.history.confirmed && s.priority != novel && s.priority != repeated {
		return nil
	}
	timeout := x.patience(s.run)
	return func(at Room) verdict {
		crash, outcome, err := at.Judge.Try(s.run.Input, timeout)
		if err != nil {
			return failed(err)
		}
		// Only the rewritten program can tell which targets the run passed, and under tripwires it may not have got to them.
		fresh, err := at.runFresh(s.run, timeout)
		return func() error {
			x.config.Clock.Advance(trialCost)
			if crash != nil {
				return cmp.Or(x.convict(s, crash, fresh), err)
			}
			if err != nil {
				return err
			}
			return cmp.Or(x.addReach(fresh), x.acquit(s, fresh, outcome))
		}
	}
}

// convict files a run that crashed the original. fresh is nil if the trial was interrupted.
func (x *Examiner) convict(s *suspect, crash *trace.Crash, fresh *runner.Result) error {
	s.history.confirmed, s.priority = true, soon // from here on it is a known thing
	if fresh == nil {
		return x.config.Book.addCrash(crash, s.run.Reached(), s.run.Input)
	}
	crash.Distinguish(&fresh.Run)
	return cmp.Or(x.config.Book.addCrash(crash, fresh.Reached(), s.run.Input), x.addReach(fresh))
}

// acquit files a run that did not crash the original.
func (x *Examiner) acquit(s *suspect, fresh *runner.Result, outcome *trace.Outcome) error {
	h := s.history
	switch {
	case outcome.OutOfMemory:
		known := h.place.outgrown
		h.outgrown, h.place.outgrown = true, true
		if known {
			return nil
		}
		return x.config.Book.addHang("memory", s.run.Input)
	case s.run.Handled != 0 && !x.hasCrashed(&s.run.Run):
		h.recovered = true
		return nil
	}
	h.doubted = true
	x.count(h)
	return x.doubt(s, whyNoCrash(x.hasCrashed(&fresh.Run), outcome))
}

func whyNoCrash(crashedFresh bool, outcome *trace.Outcome) Why {
	switch {
	case outcome.OverLimit:
		return MemoryLimit
	case outcome.TimedOut:
		return OriginalTimesOut
	case outcome.Signal != 0:
		return NotAFault
	case crashedFresh:
		return OriginalSurvives
	}
	return NotRepeated
}

// examineHidden lists an input that crashed the original although its own run did not crash: it tripped first,
// or the executor is wrong.
func (x *Examiner) examineHidden(r *runner.Result) {
	h := &history{place: &placeHistory{}}
	x.urgent = append(x.urgent, &suspect{kind: Crash, run: r, like: signatureOf(stackOf(r)), history: h, priority: novel})
}
