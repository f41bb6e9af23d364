package finding

import (
	"errors"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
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
	// The annexes, if they are set, let trials go on beside the search: the urgent ones in one, and all others in the other.
	Prompt, Patient Annex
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

	// The first of each list may be on trial.
	urgent    []*suspect // reaches, and crashes that look new
	givenSlow []*suspect // seeds and other fuzzers' inputs that timed out
	similar   []*suspect // crashes like some that did not repeat
	slow      []*suspect // mutants that timed out

	inTurn, prompt, patient court
	onSimilar, onSlow       allowance
}

// NewExaminer returns one that has seen nothing.
func NewExaminer(c Config) *Examiner {
	own := Room{c.Runs, c.Judge}
	return &Examiner{
		config: c, crashes: newCrashSorter(c.IsQueued),
		inTurn: court{own: own}, prompt: court{own: own, annex: c.Prompt}, patient: court{own: own, annex: c.Patient},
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

// isGiven reports whether a run is of a seed or of another fuzzer's input. Those are few, and are all tried soon.
func isGiven(r *runner.Result) bool { return r.From.Parent == nil }

// Work takes in the trials that are over, and begins those for which there is time.
func (x *Examiner) Work() error {
	if err := x.KeepUp(); err != nil {
		return err
	}
	if err := x.tryWhile(&x.patient, &x.similar, &x.onSimilar, x.onSimilar.inSlice()); err != nil {
		return err
	}
	if err := x.shedSlow(); err != nil {
		return err
	}
	// The first seconds find the most, so hangs get none of them.
	x.onSlow.credit = -time.Duration(slowShare * float64(slowWait*x.config.Runs.Limits.Hang))
	return x.tryWhile(&x.patient, &x.slow, &x.onSlow, x.onSlow.inSlice())
}

// KeepUp sees to the urgent suspects, and to those that were given. The search gives way to the urgent ones
// for a slice of time, as they often share its core, and for longer only if too many wait.
func (x *Examiner) KeepUp() error {
	for until := time.Now().Add(slice); len(x.urgent) > 0 && (time.Now().Before(until) || len(x.urgent) > maxWaiting); {
		if err := x.tryNext(&x.prompt, &x.urgent, slice); err != nil {
			return err
		}
	}
	for len(x.givenSlow) > maxWaiting {
		if err := x.tryNext(&x.patient, &x.givenSlow, slice); err != nil {
			return err
		}
	}
	var wait time.Duration
	if x.config.Pace.givesWay() {
		wait = slice
	}
	return x.tryNext(&x.patient, &x.givenSlow, wait)
}

// tryNext begins a list's trials if their court is free, and waits a little for the one in progress.
func (x *Examiner) tryNext(c *court, list *[]*suspect, wait time.Duration) error {
	if err := x.tryWhile(c, list, nil, always); err != nil {
		return err
	}
	return c.collect(wait)
}

// TryUrgent returns once the urgent suspects are all tried.
func (x *Examiner) TryUrgent() error {
	if err := x.prompt.collect(forEver); err != nil {
		return err
	}
	return x.tryWhile(&x.inTurn, &x.urgent, nil, always)
}

// Finish tries what is left when the search has ended. With patience, that includes a few hangs.
func (x *Examiner) Finish(patience bool) error {
	wait := slice
	if patience {
		wait = forEver
	}
	if err := x.patient.collect(wait); err != nil {
		return err
	}
	if err := x.TryUrgent(); err != nil || !x.patient.isFree() {
		return err
	}
	if err := x.tryWhile(&x.inTurn, &x.similar, nil, always); err != nil || !patience {
		return err
	}
	if err := x.tryWhile(&x.inTurn, &x.givenSlow, nil, always); err != nil {
		return err
	}
	until := x.onSlow.spent + lastHangs*x.config.Runs.Limits.Hang
	if err := x.tryWhile(&x.inTurn, &x.slow, &x.onSlow, func() bool { return x.onSlow.spent < until }); err != nil {
		return err
	}
	return x.TryUrgent()
}

// Close saves all that has not been tried. It waits for the annexes, which should have been interrupted.
func (x *Examiner) Close() error {
	var failures []error
	for _, c := range []*court{&x.prompt, &x.patient} {
		if err := c.collect(forEver); !errors.Is(err, executor.ErrInterrupted) {
			failures = append(failures, err)
		}
	}
	for _, s := range slices.Concat(x.urgent, x.givenSlow, x.similar, x.slow) {
		if x.matters(s) {
			failures = append(failures, x.doubt(s, Untried))
		}
	}
	x.urgent, x.givenSlow, x.similar, x.slow = nil, nil, nil, nil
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

// tryWhile begins the trials of a list for as long as their court is free.
func (x *Examiner) tryWhile(c *court, list *[]*suspect, time *allowance, more func() bool) error {
	for len(*list) > 0 && c.isFree() && more() {
		if err := x.tryFirst(c, list, time); err != nil {
			return err
		}
	}
	return nil
}

func (x *Examiner) tryFirst(c *court, list *[]*suspect, time *allowance) error {
	trial := x.trialOf((*list)[0])
	if trial == nil {
		return x.dismissFirst(list)
	}
	return c.hear(func(at Room) verdict {
		decide := trial(at)
		return func() error {
			if err := decide(); err != nil {
				return err
			}
			return x.dismissFirst(list)
		}
	}, time)
}

// trialOf returns nil for a suspect that needs none any more.
func (x *Examiner) trialOf(s *suspect) hearing {
	switch s.kind {
	case Crash:
		return x.tryCrash(s)
	case Hang:
		return x.tryHang(s)
	default:
		return x.tryReach(s)
	}
}

func (x *Examiner) dismissFirst(list *[]*suspect) error {
	s := (*list)[0]
	(*list)[0] = nil
	*list = (*list)[1:]
	if s.file == "" {
		return nil
	}
	return x.config.Book.removeUnconfirmed(s.file)
}

// doubt saves a suspect as unconfirmed. One that lies there as untried already stays until it is tried.
func (x *Examiner) doubt(s *suspect, why Why) error {
	if s.file != "" && why == Untried {
		return nil
	}
	return x.config.Book.addUnconfirmed(s.kind, why, s.like, s.run.Input)
}
