package finding

import (
	"errors"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Judge runs inputs in the original program. See trace.Judge.
type Judge interface {
	Glance(input []byte, timeout time.Duration) (trace.Ending, error)
	Try(input []byte, timeout time.Duration) (*trace.Crash, *trace.Outcome, error)
}

// Config says what an examiner works with.
type Config struct {
	Book  *Book
	Clock clock.Clock
	Runs  *runner.Meter
	Judge Judge
	Pace  *Pace
	// IsCrashExit reports whether an exit status counts as a crash.
	IsCrashExit func(status int) bool
	// IsQueued reports whether a kept input hits a counter.
	IsQueued func(abi.Counter) bool
	// OnReach is called when a target is first reached, and Review with the run of an input that was only slow.
	OnReach func()
	Review  func(...*runner.Result) error
}

// Kind says what a run may be.
type Kind string

// The kinds.
const (
	Crash Kind = "crash"
	Hang  Kind = "hang"
	Reach Kind = "reach"
)

// suspect is a run that waits for its trial.
// It leaves its list only when that is over, so nothing is lost to an interruption.
type suspect struct {
	kind     Kind
	run      *runner.Result
	like     signature
	history  *history // of a crash
	priority priority // of a crash
	file     string   // in unconfirmed/, if an earlier campaign left it untried
}

// Examiner confirms one worker's findings.
// What a run showed is never thrown away: its trial only decides where it is saved.
type Examiner struct {
	config  Config
	crashes crashSorter

	urgent  []*suspect // tried before the next turn
	similar []*suspect // crashes like some that did not repeat
	slow    []*suspect // runs that timed out

	onSimilar, onSlow allowance
}

// NewExaminer returns one that has seen nothing.
func NewExaminer(c Config) *Examiner {
	return &Examiner{
		config: c, crashes: newCrashSorter(c.IsQueued),
		onSimilar: allowance{pace: c.Pace, share: similarShare, idleShare: similarIdleShare},
		onSlow:    allowance{pace: c.Pace, share: slowShare, idleShare: idleShare},
	}
}

// Wants reports whether a run may be a crash or a hang.
func (x *Examiner) Wants(run *abi.Run) bool {
	return run.Status == abi.StatusTimedOut || x.mayHaveCrashed(run)
}

func (x *Examiner) mayHaveCrashed(run *abi.Run) bool { return x.hasCrashed(run) || run.Handled != 0 }

func (x *Examiner) hasCrashed(run *abi.Run) bool {
	return run.Status == abi.StatusCrashed || run.Status == abi.StatusExited && x.config.IsCrashExit(int(run.Code))
}

// Examine lists a run that may be a new crash or hang. It runs nothing.
func (x *Examiner) Examine(r *runner.Result) {
	if x.mayHaveCrashed(&r.Run) {
		x.examineCrash(r)
	}
	if r.Status == abi.StatusTimedOut {
		x.ExamineReach(r)
		x.examineHang(r)
	}
}

// ExamineReach lists a run that reached a target for which few inputs are kept yet. It runs nothing.
func (x *Examiner) ExamineReach(r *runner.Result) {
	if r.Reached() && x.config.Book.wantsReach(r.Trace) {
		x.urgent = append(x.urgent, &suspect{kind: Reach, run: r, like: signatureOf(x.config.Book.targetsIn(r.Trace))})
	}
}

// isGiven reports whether a run is of a seed or of another fuzzer's input. Those are few, and are all tried at once.
func isGiven(r *runner.Result) bool { return r.From.Parent == nil }

// Work tries what is urgent, and of the rest, what there is time for.
func (x *Examiner) Work() error {
	if err := x.TryUrgent(); err != nil {
		return err
	}
	if err := x.tryWhile(&x.similar, &x.onSimilar, x.onSimilar.inSlice()); err != nil {
		return err
	}
	if err := x.shedSlow(); err != nil {
		return err
	}
	// The first seconds find the most, so hangs get none of them.
	x.onSlow.credit = -time.Duration(slowShare * float64(slowWait*x.config.Runs.Limits.Hang))
	return x.tryWhile(&x.slow, &x.onSlow, x.onSlow.inSlice())
}

// TryUrgent tries the reaches, the crashes that look new, and all that was given.
func (x *Examiner) TryUrgent() error {
	for len(x.urgent) > 0 {
		if err := x.tryFirst(&x.urgent); err != nil {
			return err
		}
	}
	return nil
}

// Finish tries what is left when the search has ended. With patience, that includes a few hangs.
func (x *Examiner) Finish(patience bool) error {
	if err := x.TryUrgent(); err != nil {
		return err
	}
	if err := x.tryWhile(&x.similar, &x.onSimilar, always); err != nil || !patience {
		return err
	}
	until := x.onSlow.spent + lastHangs*x.config.Runs.Limits.Hang
	if err := x.tryWhile(&x.slow, &x.onSlow, func() bool { return x.onSlow.spent < until }); err != nil {
		return err
	}
	return x.TryUrgent()
}

// Close saves all that has not been tried. It runs nothing.
func (x *Examiner) Close() error {
	var failures []error
	for _, list := range [][]*suspect{x.urgent, x.similar, x.slow} {
		for _, s := range list {
			if x.matters(s) {
				failures = append(failures, x.doubt(s, Untried))
			}
		}
	}
	x.urgent, x.similar, x.slow = nil, nil, nil
	x.config.Book.addUnsaved(x.crashes.takeUncounted())
	return errors.Join(failures...)
}

// matters is false for a suspect that the trial of another has settled.
func (x *Examiner) matters(s *suspect) bool {
	switch s.kind {
	case Reach:
		return s.file != "" || x.config.Book.wantsReach(s.run.Trace)
	case Crash:
		return s.priority == novel || !s.history.isSettled()
	}
	return true
}

func (x *Examiner) tryWhile(list *[]*suspect, a *allowance, more func() bool) error {
	for len(*list) > 0 && more() {
		if err := a.spend(func() error { return x.tryFirst(list) }); err != nil {
			return err
		}
	}
	return nil
}

func (x *Examiner) tryFirst(list *[]*suspect) error {
	s := (*list)[0]
	var slow *runner.Result
	var err error
	switch s.kind {
	case Crash:
		err = x.tryCrash(s)
	case Hang:
		slow, err = x.tryHang(s)
	case Reach:
		err = x.tryReach(s)
	}
	if err != nil {
		return err
	}
	(*list)[0] = nil
	*list = (*list)[1:]
	if s.file != "" {
		err = x.config.Book.removeUnconfirmed(s.file)
	}
	if err != nil || slow == nil {
		return err
	}
	// The budget may be spent, which only keeps the input out of the queue.
	if err := x.config.Review(slow); !errors.Is(err, runner.ErrSpent) {
		return err
	}
	return nil
}

// doubt saves a suspect as unconfirmed. One that lies there as untried already stays until it is tried.
func (x *Examiner) doubt(s *suspect, why Why) error {
	if s.file != "" && why == Untried {
		return nil
	}
	return x.config.Book.addUnconfirmed(s.kind, why, s.like, s.run.Input)
}

// runFresh repeats an input in a new process, with no tripwires.
func (x *Examiner) runFresh(r *runner.Result, timeout time.Duration) (*runner.Result, error) {
	return x.config.Runs.Check(r.Input, runner.Options{From: r.From, Fresh: true, Trace: true, Timeout: timeout + r.Skipped()})
}

func (x *Examiner) tryReach(s *suspect) error {
	if !x.matters(s) {
		return nil
	}
	fresh, err := x.runFresh(s.run, max(x.config.Runs.Limits.Run, MinHangTimeout))
	if err != nil {
		return err
	}
	if !fresh.Reached() {
		return x.doubt(s, NotRepeated)
	}
	return x.addReach(fresh)
}

func (x *Examiner) addReach(fresh *runner.Result) error {
	first, err := x.config.Book.addReach(fresh.Trace, fresh.Input)
	if first {
		x.config.OnReach()
	}
	return err
}
