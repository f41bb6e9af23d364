package finding

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/trace"
)

func crashesAtOnePlace(_ string, run *fake.Run) { run.Crash(segv, somewhere) }

// byFirstWord makes a cause of an input's first word, unless that is "false".
func byFirstWord(input string) (string, trace.Outcome) {
	word, _, _ := strings.Cut(input, " ")
	return strings.TrimPrefix(word, "false"), trace.Outcome{}
}

func numbered(prefix string, count int) []string {
	inputs := make([]string, count)
	for i := range inputs {
		inputs[i] = fmt.Sprint(prefix, " ", i)
	}
	return inputs
}

func TestACrashThatKeepsComingIsTriedEverMoreRarely(t *testing.T) {
	b := newBench(t, crashesAtOnePlace, byFirstWord)
	b.search(time.Second, func() { b.mutants(numbered("bug", 20)...) })
	b.interrupt()
	b.expect("crashes: bug 0")
	if s := b.book.Summary(); b.trials > 16 || s.Crashes != 1 || s.Unconfirmed != 0 || b.stopped {
		t.Errorf("%d trials gave %+v; stopped although no target was passed: %v", b.trials, s, b.stopped)
	}
}

func TestChecksThatShareTheirStackAreEachTried(t *testing.T) {
	b := newBench(t, func(input string, run *fake.Run) {
		run.Hit(unqueued + abi.Counter(input[0]-'a'))
		run.Crash(segv, somewhere)
	}, byFirstWord)
	for _, input := range []string{"a", "b", "a again", "c"} {
		b.search(time.Millisecond, func() { b.mutants(input) })
	}
	b.expect("crashes: a", "crashes: b", "crashes: c")
}

func TestChecksThatShareEvenTheirBranchAreFound(t *testing.T) {
	b := newBench(t, crashesAtOnePlace, byFirstWord)
	b.search(time.Second, func() { b.mutants("a", "b", "a") })
	b.expect("crashes: a", "crashes: b")
}

func TestWildJumpsCostFewTrials(t *testing.T) {
	address := uint64(0)
	b := newBench(t, func(_ string, run *fake.Run) {
		address++
		run.Crash(segv, address, somewhere)
	}, byFirstWord)
	b.search(time.Second, func() { b.mutants(numbered("bug", 20)...) })
	if b.trials > stacksPerPlace+16 || len(b.examiner.crashes.stacks) > stacksPerPlace+1 {
		t.Errorf("%d trials, and %d stacks", b.trials, len(b.examiner.crashes.stacks))
	}
}

func TestFalseAlarmsAreKeptAndCounted(t *testing.T) {
	b := newBench(t, crashesAtOnePlace, survives)
	b.mutants(numbered("false", 1000)...)
	b.search(time.Second, b.finding)
	b.interrupt()
	b.expect("crash original-survives: false 0", "crash original-survives: false 1", "crash original-survives: false 2")
	if s := b.book.Summary(); s.Unconfirmed != 1000 || s.UnconfirmedSaved != 3 || s.Crashes != 0 || len(b.logged) != 1 {
		t.Errorf("%+v, and logged %q", s, b.logged)
	}
}

func TestFalseAlarmsHideNoRealCrashAndTakeLittleTime(t *testing.T) {
	for name, c := range map[string]struct {
		counter abi.Counter
		turn    func(*bench, int)
	}{
		"one in ten": {1, func(b *bench, turn int) { b.mutants([]string{"false", "real"}[turn%11/10]) }},
		"once, by another way": {2, func(b *bench, turn int) {
			b.mutants(numbered("false", 10)...)
			if turn == 500 {
				b.mutants("real")
			}
		}},
	} {
		b, turns := newBench(t, func(input string, run *fake.Run) {
			run.Hit(map[bool]abi.Counter{false: 1, true: c.counter}[input == "real"])
			run.Crash(segv, somewhere)
		}, byFirstWord), 0
		b.search(10*time.Second, func() {
			b.finding()
			c.turn(b, turns)
			turns++
		})
		if spent := b.examiner.onSimilar.spent; b.book.Summary().Crashes != 1 || spent > 600*time.Millisecond {
			t.Errorf("%s: %d crashes, for %v", name, b.book.Summary().Crashes, spent)
		}
	}
}

func TestEachReasonIsNamed(t *testing.T) {
	for want, outcome := range map[Why]trace.Outcome{
		NotRepeated: {}, MemoryLimit: {OverLimit: true}, OriginalTimesOut: {Ending: trace.Ending{TimedOut: true}},
		NotAFault: {Ending: trace.Ending{Signal: syscall.SIGTERM}},
	} {
		b := newBench(t, func(_ string, run *fake.Run) {
			if !run.Options.Fresh {
				run.Crash(segv, somewhere)
			}
		}, func(string) (string, trace.Outcome) { return "", outcome })
		b.mutants("x")
		b.check(b.examiner.Work())
		b.expect("crash " + string(want) + ": x")
	}
}

func TestAFaultThatTheProgramRecoversFromIsNothing(t *testing.T) {
	b := newBench(t, func(_ string, run *fake.Run) { run.Result.Handled = segv }, survives)
	b.search(time.Second, func() { b.mutants(numbered("probe", 5)...) })
	b.interrupt()
	b.expect()
	if s := b.book.Summary(); s.Unconfirmed != 0 || b.trials > triesPerStack+waitingPerStack {
		t.Errorf("%d unconfirmed after %d trials", s.Unconfirmed, b.trials)
	}
}

func TestAnExitStatusCanBeACrash(t *testing.T) {
	b := newBench(t, func(input string, run *fake.Run) {
		run.Result.Code = map[string]uint32{"panic": crashExit, "error": 1}[input]
	}, byFirstWord)
	b.mutants("error", "panic")
	b.check(b.examiner.Work())
	b.expect("crashes: panic")
}

func TestACrashIsKeptAgainOnceItHasPassedATarget(t *testing.T) {
	b := newBench(t, func(input string, run *fake.Run) {
		if strings.HasSuffix(input, "past") {
			run.Reach(0)
		}
		run.Crash(segv, somewhere)
	}, byFirstWord)
	b.mutants("bug", "bug past")
	b.check(b.examiner.Work())
	b.expect("crashes: bug", "crashes: bug past", "reached: bug past")
	if !b.stopped || !b.book.Summary().GoalMet {
		t.Error("the goal is met")
	}
}

func TestWhatIsUntriedIsSavedAndTriedOnResuming(t *testing.T) {
	b := newBench(t, func(input string, run *fake.Run) {
		run.Hit(abi.Counter(input[0]))
		switch input {
		case "bug", "false":
			run.Crash(segv, somewhere+uint64(input[0]))
		case "goal":
			run.Reach(0)
		case "loop":
			run.Hang()
		}
	}, byFirstWord)
	b.mutants("bug", "false", "goal", "loop")
	b.interrupt()
	untried := []string{"crash untried: bug", "crash untried: false", "reach untried: goal", "hang untried: loop"}
	b.expect(untried...)
	b.open()
	b.interrupt()
	b.expect(untried...)
	b.open()
	b.check(b.examiner.Finish(true))
	b.expect("crashes: bug", "crash original-survives: false", "reached: goal", "hangs: loop")
	if s := b.book.Summary(); s.Unconfirmed != 1 || s.UnconfirmedSaved != 1 {
		t.Errorf("%+v", s)
	}
}

func TestACrashFromAnOlderGroupingIsNotSavedAgain(t *testing.T) {
	b := newBench(t, crashesAtOnePlace, byFirstWord)
	b.files = []Earlier{{corpus.Crashes, "id:000000,sig:11,cause:0cd550e2", []byte("bug old")}}
	b.open()
	b.mutants("bug new")
	b.check(b.examiner.Work())
	b.expect("crashes: bug old")
}

func TestAReachMustRepeat(t *testing.T) {
	b := newBench(t, func(input string, run *fake.Run) {
		if input != "false" || !run.Options.Fresh {
			run.Reach(0)
		}
	}, survives)
	b.mutants("false")
	b.check(b.examiner.Work())
	b.expect("reach not-repeated: false")
	if b.book.Reached(0) {
		t.Error("the target counts as reached")
	}
	b.mutants(numbered("real", 2*reachesKept)...)
	b.check(b.examiner.Work())
	if !b.book.Reached(0) || len(b.files) != 1+reachesKept {
		t.Errorf("%d files", len(b.files))
	}
}
