package finding

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// AuditConfig says what an auditor works with, beside what its examiner does.
type AuditConfig struct {
	Examiner *Examiner
	Backlog  *Backlog
	Snapshot *CrossCheck
	Arm      func() uint32 // of the usual runs
	MaxLen   int
	// Decode, if it is set, turns a seed's or an entry's file into an input.
	Decode func(data []byte, isSeed bool) []byte
	Log    func(format string, args ...any)
}

// Auditor shows the judge every seed and queue entry, in case an executor hides a crash or a hang, or behaves
// otherwise.
type Auditor struct {
	config             AuditConfig
	examiner           *Examiner
	onSeeds, onEntries allowance
	judged             int // by this auditor
}

// NewAuditor returns one for a worker.
func NewAuditor(c AuditConfig) *Auditor {
	pace := c.Examiner.config.Pace
	return &Auditor{
		config: c, examiner: c.Examiner,
		onSeeds:   allowance{pace: pace, share: seedShare, idleShare: idleShare, credit: seedCredit},
		onEntries: allowance{pace: pace, share: auditShare, idleShare: idleShare},
	}
}

// Work judges as much of the backlog as there is time for.
func (a *Auditor) Work() error {
	c := &a.examiner.patient
	if err := a.judgeWhile(c, seeds, &a.onSeeds, a.onSeeds.inSlice()); err != nil {
		return err
	}
	return a.judgeWhile(c, entries, &a.onEntries, a.onEntries.inSlice())
}

// FinishSeeds judges the seeds that are left, unless it is interrupted.
func (a *Auditor) FinishSeeds() error { return a.finish(seeds, &a.onSeeds) }

// FinishQueue does the same for the queue.
func (a *Auditor) FinishQueue() error { return a.finish(entries, &a.onEntries) }

// TimeNeeded is about how long FinishQueue would take.
func (a *Auditor) TimeNeeded() time.Duration {
	each := (a.onSeeds.spent + a.onEntries.spent) / time.Duration(max(a.judged, 1))
	return each * time.Duration(a.config.Backlog.height(entries))
}

func (a *Auditor) finish(from pile, time *allowance) error {
	x := a.examiner
	// It pauses for each finding, which a later interruption would leave untried.
	for a.config.Backlog.height(from) > 0 {
		if err := a.judgeWhile(&x.inTurn, from, time, func() bool { return len(x.urgent) == 0 }); err != nil {
			return err
		}
		if err := x.TryUrgent(); err != nil {
			return err
		}
	}
	return nil
}

func (a *Auditor) judgeWhile(c *court, from pile, time *allowance, more func() bool) error {
	for c.isFree() && more() {
		file := a.config.Backlog.take(from)
		if file == nil {
			return nil
		}
		if err := a.judgeFile(c, file, from == seeds, time); err != nil {
			return err
		}
	}
	return nil
}

func (a *Auditor) judgeFile(c *court, file *unjudged, isSeed bool, time *allowance) error {
	backlog := a.config.Backlog
	input, err := limited.ReadFile(file.path, corpus.MaxInput)
	if err != nil {
		a.config.Log("warning: the original cannot be given %s: %s", file.path, corpus.Cause(err))
		backlog.done(file)
		return nil
	}
	if a.config.Decode != nil {
		input = a.config.Decode(input, isSeed)
	}
	stop := time.start()
	own, err := a.runOwn(input[:min(len(input), a.config.MaxLen)], a.config.Arm())
	stop()
	if err != nil {
		return err
	}
	return c.hear(a.judge(own, func(d *difference) {
		if d != nil && backlog.disagree() {
			a.config.Log("warning: on %s, %s", file.path, d.words)
		}
		backlog.done(file)
		a.judged++
	}), time)
}

// CheckStart runs one input in the judge, in a fresh process and in the snapshot, and tells at once if their
// ends differ.
func (a *Auditor) CheckStart(input []byte) error {
	// A seed that hangs would do so in all three, and the timeouts are still long. Seeding deals with it.
	runs := a.examiner.config.Runs
	own, err := runs.Check(input, runner.Options{Timeout: min(runs.Limits.Run, quickSeed)})
	if err != nil || own.Status == abi.StatusTimedOut {
		return err
	}
	own, err = a.runOwn(input, 0)
	if err != nil {
		return err
	}
	var found *difference
	err = a.examiner.inTurn.hear(a.judge(own, func(d *difference) { found = d }), nil)
	if err == nil && found == nil {
		found, err = a.config.Snapshot.compare(input, runner.Options{From: audited})
	}
	if found == nil {
		return err
	}
	a.config.Backlog.disagree()
	a.config.Log("warning: on the first input, %s", found.words)
	if found.inSnapshot {
		a.config.Snapshot.condemn()
	}
	return nil
}

// audited is the origin of an audit's runs. They are no seeds to the examiner, which would try each one at once.
var audited = queue.Origin{Parent: &queue.Entry{}, Op: queue.Rerun}

// difference is one between an executor and the original that both repeat.
type difference struct {
	words      string
	inSnapshot bool // a fresh process does otherwise than the snapshot
}

func (a *Auditor) runOwn(input []byte, arm uint32) (*runner.Result, error) {
	own, err := a.examiner.config.Runs.Check(input, runner.Options{From: audited, Arm: arm, Trace: true})
	if err == nil {
		a.examiner.Examine(own)
	}
	return own, err
}

// judge runs in the original an input that has just run in the executor. It passes on what is a finding there,
// and tells conclude how the two differ, or nil.
func (a *Auditor) judge(own *runner.Result, conclude func(*difference)) hearing {
	limits := a.examiner.config.Runs.Limits
	return func(at Room) verdict {
		// A run that came to its end here should do so there, and is given every chance.
		timeout := limits.Run
		if own.Status == abi.StatusExited {
			timeout = max(limits.Hang, MinHangTimeout)
		}
		ending, err := at.Judge.Glance(own.Input, timeout+own.Skipped())
		if err != nil {
			return failed(err)
		}
		var found *difference
		if own.Status == abi.StatusExited && endOf(own) != endOfJudge(ending) {
			found, err = explain(at, own, ending, limits.Hang)
		}
		return func() error {
			a.examiner.config.Clock.Advance(glanceCost)
			if err := cmp.Or(a.passOn(own, ending), err); err != nil {
				return err
			}
			if found != nil && found.inSnapshot {
				a.config.Snapshot.differs()
			}
			conclude(found)
			return nil
		}
	}
}

// passOn gives the examiner a crash or a hang that only the original showed.
func (a *Auditor) passOn(own *runner.Result, ending trace.Ending) error {
	x := a.examiner
	switch {
	case ending.Suspect && !x.hasCrashed(&own.Run):
		x.examineHidden(own)
	case ending.TimedOut && own.Tripped():
		unarmed, err := x.config.Runs.Check(own.Input, runner.Options{From: audited, Trace: true})
		if err != nil {
			return err
		}
		x.Examine(unarmed)
	case (ending.TimedOut || ending.OutOfMemory) && own.Status == abi.StatusExited:
		return x.addHiddenHang(own, ending)
	}
	return nil
}

// explain returns nil if either side does otherwise the next time: some programs are random.
func explain(at Room, own *runner.Result, ending trace.Ending, timeout time.Duration) (*difference, error) {
	again, err := at.Runs.Check(own.Input, runner.Options{Arm: own.Arm, Timeout: timeout})
	if err != nil {
		return nil, err
	}
	fresh, err := at.runFresh(own, timeout)
	if err != nil {
		return nil, err
	}
	_, outcome, err := at.Judge.Try(own.Input, timeout+own.Skipped())
	if err != nil || endOf(again) != endOf(own) || endOfJudge(outcome.Ending) != endOfJudge(ending) {
		return nil, err
	}
	if endOf(fresh) == endOfJudge(ending) {
		const words = "the original %s, as a fresh copy does, but in the snapshot it %s; --executor fork is exact"
		return &difference{fmt.Sprintf(words, endOf(fresh), endOf(own)), true}, nil
	}
	const words = "the original %s, but the rewritten program %s; %s"
	return &difference{fmt.Sprintf(words, endOfJudge(ending), endOf(fresh), likelyCause(outcome)), false}, nil
}

func likelyCause(o *trace.Outcome) string {
	switch {
	case o.OverLimit:
		return "it allocates more than the limit, so raise -m"
	case len(o.Refused) > 0:
		return "containment refused it " + strings.Join(o.Refused, ", ")
	case o.LastWords() != "":
		return fmt.Sprintf("the original said: %.200s", o.LastWords())
	}
	return "it may read its own file or path, so run both by hand to compare them"
}
