package finding

import (
	"fmt"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// AuditConfig says what an auditor works with, beside what its examiner does.
type AuditConfig struct {
	Examiner *Examiner
	Backlog  *Backlog
	Snapshot *CrossCheck
	Arm      func() uint32 // of the usual runs
	MaxLen   int
	Log      func(format string, args ...any)
}

// Auditor shows the judge every seed and queue entry, in case an executor hides a crash or a hang, or behaves
// otherwise.
type Auditor struct {
	config                        AuditConfig
	examiner                      *Examiner
	onSeeds, onScouted, onEntries allowance
}

// NewAuditor returns one for a worker.
func NewAuditor(c AuditConfig) *Auditor {
	pace := c.Examiner.config.Pace
	return &Auditor{
		config: c, examiner: c.Examiner,
		onSeeds:   allowance{pace: pace, share: seedShare, idleShare: idleShare, credit: seedCredit},
		onScouted: allowance{pace: pace, share: scoutedShare, idleShare: idleShare},
		onEntries: allowance{pace: pace, share: auditShare, idleShare: idleShare},
	}
}

// Work judges as much of the backlog as there is time for.
func (a *Auditor) Work() error {
	if err := a.judgeWhile(&a.onSeeds, a.onSeeds.inSlice(), seeds); err != nil {
		return err
	}
	if err := a.judgeWhile(&a.onScouted, a.onScouted.inSlice(), scouted); err != nil {
		return err
	}
	return a.judgeWhile(&a.onEntries, a.onEntries.inSlice(), hard, entries)
}

// FinishSeeds judges the seeds that are left, unless it is interrupted.
func (a *Auditor) FinishSeeds() error { return a.judgeWhile(&a.onSeeds, always, seeds) }

// FinishQueue does the same for the queue.
func (a *Auditor) FinishQueue() error {
	return a.judgeWhile(&a.onEntries, always, scouted, hard, entries)
}

func always() bool { return true }

func (a *Auditor) judgeWhile(time *allowance, more func() bool, from ...pile) error {
	for more() {
		file := a.config.Backlog.take(from...)
		if file == nil {
			return nil
		}
		if err := time.spend(func() error { return a.judgeFile(file) }); err != nil {
			return err
		}
		a.config.Backlog.done(file)
	}
	return nil
}

func (a *Auditor) judgeFile(file *unjudged) error {
	input, err := file.read(a.config.MaxLen)
	if err != nil {
		a.config.Log("warning: the original cannot be given %s: %s", file.path, corpus.Cause(err))
		return nil
	}
	difference, err := a.judge(input, a.config.Arm(), file.ending)
	if difference != nil && a.config.Backlog.disagree() {
		a.config.Log("warning: on %s, %s", file.path, difference.words)
	}
	return err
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
	difference, err := a.judge(input, 0, nil)
	if err == nil && difference == nil {
		difference, err = a.config.Snapshot.compare(input, runner.Options{From: audited})
	}
	if difference == nil {
		return err
	}
	a.config.Backlog.disagree()
	a.config.Log("warning: on the first input, %s", difference.words)
	if difference.inSnapshot {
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

// judge passes on what is a finding in the executor or in the original, and returns how they differ, if they do.
// known is how the input ends in the original, if a scout has seen that.
func (a *Auditor) judge(input []byte, arm uint32, known *trace.Ending) (*difference, error) {
	x := a.examiner
	own, ending, err := a.runBoth(input, arm, known)
	if err != nil {
		return nil, err
	}
	x.Examine(own)
	switch {
	case ending.Suspect && !x.hasCrashed(&own.Run):
		x.examineHidden(own)
	case ending.TimedOut && own.Tripped():
		unarmed, err := x.config.Runs.Check(input, runner.Options{From: audited, Trace: true})
		if err != nil {
			return nil, err
		}
		x.Examine(unarmed)
	case (ending.TimedOut || ending.OutOfMemory) && own.Status == abi.StatusExited:
		if err := x.addHiddenHang(own, ending); err != nil {
			return nil, err
		}
	}
	if err := x.TryUrgent(); err != nil || own.Status != abi.StatusExited || endOf(own) == endOfJudge(ending) {
		return nil, err
	}
	return a.explain(own, ending)
}

func (a *Auditor) runBoth(input []byte, arm uint32, known *trace.Ending) (*runner.Result, trace.Ending, error) {
	c := &a.examiner.config
	c.Clock.Advance(glanceCost)
	own, err := c.Runs.Check(input, runner.Options{From: audited, Arm: arm, Trace: true})
	if err != nil {
		return nil, trace.Ending{}, err
	}
	if known != nil {
		return own, *known, nil
	}
	// A run that came to its end here should do so there, and is given every chance.
	timeout := c.Runs.Limits.Run
	if own.Status == abi.StatusExited {
		timeout = max(c.Runs.Limits.Hang, MinHangTimeout)
	}
	ending, err := c.Judge.Glance(input, timeout+own.Skipped())
	return own, ending, err
}

// explain returns nil if either side does otherwise the next time: some programs are random.
func (a *Auditor) explain(own *runner.Result, ending trace.Ending) (*difference, error) {
	x := a.examiner
	again, err := x.config.Runs.Check(own.Input, runner.Options{Arm: own.Arm})
	if err != nil {
		return nil, err
	}
	fresh, err := x.runFresh(own, x.config.Runs.Limits.Hang)
	if err != nil {
		return nil, err
	}
	x.config.Clock.Advance(trialCost)
	_, outcome, err := x.config.Judge.Try(own.Input, x.config.Runs.Limits.Hang+own.Skipped())
	if err != nil || endOf(again) != endOf(own) || endOfJudge(outcome.Ending) != endOfJudge(ending) {
		return nil, err
	}
	if endOf(fresh) == endOfJudge(ending) {
		a.config.Snapshot.differs()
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
