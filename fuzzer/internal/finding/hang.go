package finding

import (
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
		x.urgent = append(x.urgent, s)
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
// If it was only slow, it returns that run, which may have news, or be a crash.
func (x *Examiner) tryHang(s *suspect) (*runner.Result, error) {
	c := &x.config
	fresh, err := x.runFresh(s.run, c.Runs.Limits.Hang)
	if err != nil {
		return nil, err
	}
	if fresh.Status == abi.StatusTimedOut {
		c.Clock.Advance(c.Runs.Limits.Hang)
		return nil, c.Book.addHang("time", s.run.Input)
	}
	c.Clock.Advance(c.Runs.Limits.Run)
	// It was slow, or the machine was busy, unless it also outlasts the longer timeout where it first ran.
	again, err := c.Runs.Check(s.run.Input, runner.Options{Arm: s.run.Arm, Timeout: c.Runs.Limits.Hang})
	if err != nil {
		return nil, err
	}
	if again.Status == abi.StatusTimedOut {
		c.Clock.Advance(c.Runs.Limits.Hang)
		return fresh, x.doubt(s, NotRepeated)
	}
	c.Book.releaseHang(s.run.Trace)
	return fresh, nil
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
