package finding

import (
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

// ExamineReach lists a run that reached a target for which few inputs are kept yet. It runs nothing.
func (x *Examiner) ExamineReach(r *runner.Result) {
	if r.Reached() && x.config.Book.wantsReach(r.Trace) {
		x.urgent = append(x.urgent, &suspect{kind: Reach, run: r, like: signatureOf(x.config.Book.targetsIn(r.Trace))})
	}
}

// tryReach keeps an input that reaches a target in a fresh process too.
func (x *Examiner) tryReach(s *suspect) hearing {
	if !x.matters(s) {
		return nil
	}
	options := freshly(s.run, max(x.config.Runs.Limits.Run, MinHangTimeout))
	if s.run.Facts&abi.FactIdle != 0 { // it takes long to see again that it never exits
		options.EnoughTargets = len(x.config.Book.targetsIn(s.run.Trace))
	}
	return func(at Room) verdict {
		fresh, err := at.Runs.Check(s.run.Input, options)
		if err != nil {
			return failed(err)
		}
		return func() error {
			if !fresh.Reached() {
				return x.doubt(s, NotRepeated)
			}
			return x.addReach(fresh)
		}
	}
}

func (x *Examiner) addReach(fresh *runner.Result) error {
	first, err := x.config.Book.addReach(fresh.Trace, fresh.Input)
	if first {
		x.config.OnReach()
	}
	return err
}
