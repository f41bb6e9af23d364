package finding

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// The least timeouts: of a run, of a hang, and of a crash that is being confirmed.
const (
	MinTimeout     = 20 * time.Millisecond
	MinHangTimeout = time.Second
	minPatience    = 3 * time.Second
)

const (
	triesPerStack  = 3  // a crash that does not repeat gets this many chances
	stacksPerPlace = 24 // stale words on the stack make one crash look like many
	placelessOneIn = 64 // crashes with no place all look alike, so some go on being tried
	maxSlow        = 16
	hangParts      = 20 // confirming hangs gets one part in so many of the time
)

// Judge runs inputs in the original program. See trace.Judge.
type Judge interface {
	Try(input []byte, timeout time.Duration) (*trace.Crash, *trace.Outcome, error)
}

// Config says what an examiner works with.
type Config struct {
	Book  *Book
	Clock clock.Clock
	Runs  *runner.Meter
	Judge Judge
	// Short says that the campaign may end before hangs have had their share of the time.
	Short func() bool
	// OnReach is called when a target is first reached, and Review with the run of an input that was only slow.
	OnReach func()
	Review  func(*runner.Result) error
}

// Examiner confirms one worker's findings.
type Examiner struct {
	config   Config
	familiar map[suspect]int
	slow     []*runner.Result // runs that timed out, and are not yet confirmed
	onHangs  time.Duration
}

// suspect is the cheap description of a crash that the runtime gives.
type suspect struct {
	places       [4]uint64
	signal, exit uint32
	reached      bool
}

// NewExaminer returns one that has seen nothing.
func NewExaminer(c Config) *Examiner { return &Examiner{config: c, familiar: map[suspect]int{}} }

func suspectOf(run *abi.Run) (stack, place suspect) {
	stack = suspect{run.Places, run.Handled, run.Code, run.Facts&abi.FactReached != 0}
	place = stack
	place.places[2], place.places[3], place.signal = 0, 0, ^run.Handled
	return stack, place
}

func (x *Examiner) isFamiliar(run *abi.Run) bool {
	stack, place := suspectOf(run)
	if run.Places[0] == 0 {
		return x.familiar[stack] >= triesPerStack && x.config.Runs.Runs()%placelessOneIn != 0
	}
	return x.familiar[stack] >= triesPerStack || x.familiar[place] >= stacksPerPlace
}

// Wants reports whether a run may be a new crash or hang.
func (x *Examiner) Wants(run *abi.Run) bool {
	if run.Status == abi.StatusCrashed {
		return !x.isFamiliar(run)
	}
	return run.Status == abi.StatusTimedOut || run.Handled != 0
}

// Examine keeps a run that is a new crash or hang.
func (x *Examiner) Examine(r *runner.Result) error {
	switch {
	case r.Status == abi.StatusTimedOut:
		return x.examineHang(r)
	case (r.Status == abi.StatusCrashed || r.Handled != 0) && !x.isFamiliar(&r.Run):
		return x.examineCrash(r)
	}
	return nil
}

// runFresh repeats an input in a new process, with no tripwires.
func (x *Examiner) runFresh(r *runner.Result, timeout time.Duration) (*runner.Result, error) {
	return x.config.Runs.Check(r.Input, runner.Options{From: r.From, Fresh: true, Trace: true, Timeout: timeout + r.Skipped()})
}

// examineCrash keeps a crash if it repeats in the original program and its cause is new.
func (x *Examiner) examineCrash(r *runner.Result) error {
	stack, place := suspectOf(&r.Run)
	x.familiar[stack]++
	x.familiar[place]++
	patience := max(2*x.config.Runs.Limits.Hang, minPatience)
	fresh, err := x.runFresh(r, patience)
	if err != nil {
		return err
	}
	crash, outcome, err := x.config.Judge.Try(r.Input, patience+r.Skipped())
	if err != nil {
		return err
	}
	if err := x.addReach(fresh); err != nil {
		return err
	}
	if crash != nil {
		x.familiar[stack] = triesPerStack
		return x.config.Book.addCrash(crash, fresh.Reached(), r.Input)
	}
	if r.Status == abi.StatusCrashed {
		x.config.Book.addUnconfirmed()
	}
	if outcome.OutOfMemory && x.familiar[place] == 1 {
		return x.config.Book.addHang("memory", r.Input)
	}
	return nil
}

// ExamineReach confirms and keeps a run that reached a target for which few inputs are kept yet.
func (x *Examiner) ExamineReach(r *runner.Result) error {
	if !r.Reached() || !x.config.Book.wantsReach(r.Trace) {
		return nil
	}
	fresh, err := x.runFresh(r, max(x.config.Runs.Limits.Run, MinHangTimeout))
	if err != nil {
		return err
	}
	if !fresh.Reached() {
		x.config.Book.addUnconfirmed()
		return nil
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

func (x *Examiner) examineHang(r *runner.Result) error {
	if err := x.ExamineReach(r); err != nil {
		return err
	}
	isSeed := r.From.Parent == nil
	if !isSeed && len(x.slow) == maxSlow || !x.config.Book.claimHang(r.Trace) {
		return nil
	}
	if isSeed {
		return x.confirmHang(r)
	}
	x.slow = append(x.slow, r)
	return x.Work()
}

// Work confirms the oldest run that timed out. That is slow, so it gets a share of the
// time, and none of the first seconds, which find the most, unless the campaign may not outlast them.
func (x *Examiner) Work() error {
	now, hang := x.config.Clock.Now(), x.config.Runs.Limits.Hang
	allowed := (now - 4*hang) / hangParts
	if x.config.Short() {
		allowed = now/hangParts + hang
	}
	if len(x.slow) == 0 || x.onHangs > allowed {
		return nil
	}
	r := x.slow[0]
	x.slow = x.slow[1:]
	return x.confirmHang(r)
}

// confirmHang keeps an input if it is still running in a fresh process when the longer timeout ends.
func (x *Examiner) confirmHang(r *runner.Result) error {
	c := &x.config
	began := c.Clock.Now()
	fresh, err := x.runFresh(r, c.Runs.Limits.Hang)
	if err != nil {
		return err
	}
	c.Clock.Advance(c.Runs.Limits.Hang)
	x.onHangs += c.Clock.Now() - began
	if fresh.Status != abi.StatusTimedOut {
		c.Book.releaseHang(r.Trace)
		return c.Review(fresh)
	}
	return c.Book.addHang("time", r.Input)
}
