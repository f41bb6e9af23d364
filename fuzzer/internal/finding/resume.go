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

// Past is all that earlier campaigns in the folder found.
type Past struct {
	Findings     []Earlier
	FirstReaches map[string]float64 // by the target's name
	Proofs       map[string]Proof   // the same
	Unsaved      int                // unconfirmed findings that were only counted
}

// Resume counts earlier findings, so that they are not saved again.
func (b *Book) Resume(past Past) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, f := range past.Findings {
		key := keyOf(f.Kind, f.Data)
		switch f.Kind {
		case corpus.Crashes:
			b.causes[causeOf(corpus.Field(f.Name, trace.CauseField), f.Name)] = true
			b.summary.Crashes++
		case corpus.Hangs:
			b.summary.Hangs++
		case corpus.Unconfirmed:
			key = unconfirmedKey(doubtOf(f.Name), f.Data)
			b.countFile(doubtOf(f.Name), 1)
		}
		b.saved[key] = f.Name
	}
	b.summary.Unconfirmed += past.Unsaved
	b.pastProofs = past.Proofs
	for i := range b.summary.Targets {
		b.summary.Targets[i].First = past.FirstReaches[b.summary.Targets[i].Name]
	}
}

func causeOf(id, name string) cause { return cause{id, corpus.Field(name, reachedField) != ""} }

// Recall takes up an earlier finding. A reach counts for today's targets, a hang or a crash
// is kept from being found again, and one that was left untried waits for its trial.
func (x *Examiner) Recall(f Earlier) error {
	d := doubtOf(f.Name)
	switch {
	case f.Kind == corpus.Reached:
		r, err := x.config.Runs.Check(f.Data, runner.Options{Trace: true})
		if err == nil {
			x.ExamineReach(r)
		}
		return err
	case f.Kind == corpus.Crashes:
		if x.config.Book.config.StopOnCrash { // its trial shows whether it meets today's goal
			r := &runner.Result{Input: f.Data}
			x.urgent = append(x.urgent, &suspect{kind: Crash, run: r, history: x.crashes.historyOf(r), priority: novel})
		}
		if corpus.Field(f.Name, trace.CauseField) == "" {
			return x.regroup(f)
		}
	case f.Kind == corpus.Hangs || d.kind == Hang:
		r, err := x.config.Runs.Check(f.Data, runner.Options{Trace: true, Timeout: MinTimeout})
		if err != nil {
			return err
		}
		x.config.Book.claimHang(r.Trace)
		if d.why == Untried {
			x.slow = append(x.slow, &suspect{kind: Hang, run: r, like: d.like, file: f.Name})
		}
	case d.why == Untried && (d.kind == Crash || d.kind == Reach):
		r := &runner.Result{Input: f.Data}
		x.urgent = append(
			x.urgent,
			&suspect{kind: d.kind, run: r, like: d.like, history: x.crashes.historyOf(r), priority: novel, file: f.Name},
		)
	}
	return nil
}

// regroup learns the cause of a crash that was saved under an older grouping. Its file stays as it is.
func (x *Examiner) regroup(f Earlier) error {
	r := &runner.Result{Input: f.Data}
	crash, _, err := x.config.Judge.Try(r.Input, x.patience(r))
	if crash == nil {
		return err
	}
	fresh, err := x.inTurn.own.runFresh(r, x.patience(r))
	if err != nil {
		return err
	}
	crash.Distinguish(&fresh.Run)
	x.config.Book.addCause(causeOf(crash.Cause(), f.Name))
	return nil
}
