package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/rewriter"
)

// briefTimeout is what a test waits for each hang.
const briefTimeout = 150 * time.Millisecond

func waiter(t *testing.T) *program.Program {
	c := newCourt(t)
	c.sh("gcc -O1 -w -pthread $DATA/waits.c -o program")
	return c.rewrite(rewriter.Options{})
}

// A hang that only one of the three saw would be a false finding, or a lost one.
func TestAllAgreeOnWhatOnlyWaits(t *testing.T) {
	p := waiter(t)
	for want, inputs := range map[string][]string{
		"idle": {"polls", "reads its own pipe", "ticks", "follows a timer", "sleeps in a loop", "polls with a lock held"},
		"hang": {
			"spins", "polls and never waits", "fills its own pipe", "deadlocks", "deadlocks beside a ticker",
			"sleeps once", "sleeps before a crash",
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			c := newCourt(t)
			e, j := c.start(p, executor.Invocation{})
			for _, input := range inputs {
				snapshot, forked, judged := c.endIn(e, input, false), c.endIn(e, input, true), c.endInJudge(j, input)
				if snapshot != want || forked != want || judged != want {
					t.Errorf("a program that %s: %s in the snapshot, %s when forked, %s in the judge", input, snapshot, forked, judged)
				}
			}
		})
	}
}

// The snapshot skips what start-up sleeps, and the parent that a daemon leaves. The others have to wait for both.
func TestAllAwaitALateReader(t *testing.T) {
	p := waiter(t)
	for _, startUp := range []string{"sleep"} {
		t.Run(startUp, func(t *testing.T) {
			t.Parallel()
			c := newCourt(t)
			e, j := c.start(p, executor.Invocation{Args: []string{executor.InputMark, startUp}})
			for input, want := range map[string]string{"polls": "idle", "spins": "hang", "crashes": "SIGABRT"} {
				if snapshot, forked := c.endIn(e, input, false), c.endIn(e, input, true); snapshot != want || forked != want {
					t.Errorf("a program that %s: %s in the snapshot, %s when forked", input, snapshot, forked)
				}
			}
			if judged := c.endInJudge(j, "crashes"); judged != "SIGABRT" {
				t.Errorf("the crash gives %s in the judge", judged)
			}
		})
	}
}

func TestAForkedRunAwaitsEnoughTargets(t *testing.T) {
	c, p := newCourt(t), waiter(t)
	targets, err := target.Resolve(p, []string{"string:the early target", "string:the late target"})
	c.check(err)
	e, _ := c.start(p, executor.Invocation{})
	e.SetHooks(hooks.ForTargets(targets).Blocks())
	for enough := 1; enough <= len(targets); enough++ {
		run, err := e.RunOne([]byte("reaches"), executor.Options{Fresh: true, Trace: true, Timeout: patience, EnoughTargets: enough})
		c.check(err)
		if reached := target.In(e.CopyTrace(run), targets); len(reached) != enough || run.Facts&abi.FactIdle == 0 {
			t.Errorf("where %d are enough, it reached %v and ended as %+v", enough, reached, run)
		}
	}
}

func (c *court) start(p *program.Program, how executor.Invocation) (*executor.Executor, *Judge) {
	j := c.judge(p, how)
	e, err := executor.New(executor.Config{Program: p, Workspace: j.workspace, Kind: executor.Snapshot, MaxLen: 100})
	c.check(err)
	c.Cleanup(e.Close)
	c.check(e.Start(nil))
	return e, j
}

func (c *court) endIn(e *executor.Executor, input string, fresh bool) string {
	e.Add([]byte(input))
	runs, err := e.Run(executor.Options{Fresh: fresh, Timeout: briefTimeout})
	c.check(err)
	switch run := &runs[0]; {
	case run.Status == abi.StatusTimedOut:
		return "hang"
	case run.Status == abi.StatusExited && run.Facts&abi.FactIdle != 0:
		return "idle"
	case run.Status == abi.StatusCrashed:
		return executor.SignalName(int(run.Code))
	default:
		return fmt.Sprintf("status %d and code %d", run.Status, run.Code)
	}
}

func (c *court) endInJudge(j *Judge, input string) string {
	crash, outcome, err := j.Try([]byte(input), briefTimeout)
	c.check(err)
	switch {
	case crash != nil:
		return crash.Kind
	case outcome.TimedOut:
		return "hang"
	case outcome.Idle:
		return "idle"
	}
	return fmt.Sprintf("%+v", outcome.Ending)
}

func TestWhenTickingEndsARun(t *testing.T) {
	const here, there, step = 1, 2, idleAfter / 2
	tick := func(place, switches uint64) look { return look{posture: ticking, place: place, switches: switches} }
	asleep := look{posture: stuck, place: here, sleeper: 1}
	for name, test := range map[string]struct {
		idleness
		looks []look
		ends  bool // at the last look, and no sooner
	}{
		"it comes back for long enough": {idleness{haunts: haunts{}}, []look{tick(here, 1), tick(here, 2)}, true},
		"it is in one wait":             {idleness{haunts: haunts{}}, []look{tick(here, 1), tick(here, 1), tick(here, 1)}, false},
		"it moves on":                   {idleness{haunts: haunts{}}, []look{tick(here, 1), tick(there, 2), tick(here, 3)}, false},
		"it gets to a haunt":            {idleness{haunts: haunts{here: true}}, []look{{posture: busy}, tick(here, 1)}, true},
		"it sleeps at a haunt":          {idleness{haunts: haunts{here: true}}, []look{asleep}, true},
		"it sleeps elsewhere":           {idleness{haunts: haunts{there: true}}, []look{asleep}, false},
		"patience trusts no haunt":      {idleness{haunts: haunts{here: true}, patient: true}, []look{tick(here, 1), asleep}, false},
		"nothing can wake it":           {idleness{haunts: haunts{}, patient: true}, []look{{posture: settled}}, true},
	} {
		for i, now := range test.looks {
			if got := test.hasEnded(now, step); got != (test.ends && i == len(test.looks)-1) {
				t.Errorf("%s: look %d gives %v", name, i, got)
			}
		}
	}
}

func FuzzParseBlockedCall(f *testing.F) {
	f.Add("7 0x0 0x0 0xffffffff 0x0 0x0 0x0 0x7ffc0 0x401000\n")
	f.Add("-1 0x7ffc0 0x401000")
	f.Add("running")
	f.Fuzz(func(t *testing.T, line string) {
		c, ok := parseBlockedCall(line)
		if !ok {
			return
		}
		printed := fmt.Sprintf("%d %s %#x %#x", c.number, strings.Trim(fmt.Sprintf("%#x", c.args), "[]"), c.sp, c.pc)
		if again, _ := parseBlockedCall(printed); again != c {
			t.Errorf("%q gives %+v, but %q gives %+v", line, c, printed, again)
		}
	})
}
