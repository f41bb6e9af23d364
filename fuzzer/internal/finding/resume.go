package finding

import (
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Earlier is a finding of an earlier campaign in the folder.
type Earlier struct {
	Kind corpus.Kind
	Name string
	Data []byte
}

// Resume counts earlier findings, so that they are not saved again. firstReaches gives their times, by the target's name.
func (b *Book) Resume(findings []Earlier, firstReaches map[string]float64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, f := range findings {
		b.saved[keyOf(f.Kind, f.Data)] = true
		switch f.Kind {
		case corpus.Crashes:
			b.causes[cause{corpus.Field(f.Name, trace.CauseField), corpus.Field(f.Name, "reached") != ""}] = true
			b.summary.Crashes++
		case corpus.Hangs:
			b.summary.Hangs++
		}
	}
	for i := range b.summary.Targets {
		b.summary.Targets[i].First = firstReaches[b.summary.Targets[i].Name]
	}
}

// Recall lets an earlier reach count for today's targets, and keeps an earlier hang from being found again.
func (x *Examiner) Recall(f Earlier) error {
	switch f.Kind {
	case corpus.Hangs:
		r, err := x.config.Runs.Check(f.Data, runner.Options{Trace: true, Timeout: MinTimeout})
		if err == nil {
			x.config.Book.claimHang(r.Trace)
		}
		return err
	case corpus.Reached:
		r, err := x.config.Runs.Check(f.Data, runner.Options{Trace: true})
		if err != nil {
			return err
		}
		return x.ExamineReach(r)
	}
	return nil
}
