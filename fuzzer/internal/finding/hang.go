package finding

import (
	"errors"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// maxSlow is how many runs that timed out wait in memory. Those that come later are saved as untried.
const maxSlow = 64

// examineHang lists a run that hit a counter which no other that timed out did.
func (x *Examiner) examineHang(r *runner.Result) {
	if !x.config.Book.claimHang(r.Trace) {
		return
	}
	s := &suspect{kind: Hang, run: r, like: signatureOf(r.Trace)}
	if isGiven(r) {
		x.givenSlow = append(x.givenSlow, s)
	} else {
		x.slow = append(x.slow, s)
	}
}

func (x *Examiner) shedSlow() error {
	for len(x.slow) > maxSlow {
		last := len(x.slow) - 1
		if err := x.doubt(x.slow[last], Untried); err != nil {
			return err
		}
		x.slow[last] = nil
		x.slow = x.slow[:last]
	}
	return nil
}

// tryHang keeps an input if it is still running in a fresh process when the longer timeout ends.
func (x *Examiner) tryHang(s *suspect) hearing {
	c, limits := &x.config, x.config.Runs.Limits
	return func(at Room) verdict {
		fresh, err := at.runFresh(s.run, limits.Hang)
		if err != nil {
			return failed(err)
		}
		if fresh.Status == abi.StatusTimedOut {
			return func() error {
				c.Clock.Advance(limits.Hang)
				return c.Book.addHang("time", s.run.Input)
			}
		}
		// It was slow, or the machine was busy, unless it also outlasts the longer timeout in the snapshot.
		again, err := at.Runs.Check(s.run.Input, runner.Options{Arm: s.run.Arm, Timeout: limits.Hang})
		if err != nil {
			return failed(err)
		}
		return func() error { return x.acquitSlow(s, fresh, again) }
	}
}

// acquitSlow takes an input that came to its end in a fresh process. That run may have news, or be a crash.
func (x *Examiner) acquitSlow(s *suspect, fresh, again *runner.Result) error {
	c := &x.config
	c.Clock.Advance(c.Runs.Limits.Run)
	if again.Status == abi.StatusTimedOut {
		c.Clock.Advance(c.Runs.Limits.Hang)
		if err := x.doubt(s, NotRepeated); err != nil {
			return err
		}
	} else {
		c.Book.releaseHang(s.run.Trace)
	}
	// The budget may be spent, which only keeps the input out of the queue.
	if err := c.Review(fresh); !errors.Is(err, runner.ErrSpent) {
		return err
	}
	return nil
}

// addHiddenHang keeps an input on which the original went over a limit although its own run came to an end.
func (x *Examiner) addHiddenHang(r *runner.Result, ending trace.Ending) error {
	if !x.config.Book.claimHang(r.Trace) {
		return nil
	}
	if ending.OutOfMemory {
		return x.config.Book.addHang("memory", r.Input)
	}
	return x.config.Book.addHang("time", r.Input)
}
