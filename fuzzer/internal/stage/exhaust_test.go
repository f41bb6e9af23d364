package stage

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// aside gives a stage all the time that it wants, in the turns of another entry.
func (b *bench) aside(s Stage) {
	b.Helper()
	for turn := (&schedule.Turn{Entry: &queue.Entry{}}); s.Wants(turn); b.tools.Clock.Advance(time.Hour) {
		b.check(s.Run(turn))
	}
}

func (b *bench) exhaust() {
	b.aside(newExhaust(b.tools, newSurveyor(b.tools), newSolve(b.tools, newSolver(b.tools))))
}

func TestOnlyAModelHasEachBitThatMattersFlipped(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*queue.Entry)
		isModel bool
	}{
		"a seed":       {func(*queue.Entry) {}, true},
		"a new kind":   {func(e *queue.Entry) { e.Root, e.Accepted, e.Fresh = &queue.Entry{}, true, []cfg.Node{1} }, true},
		"a spoilt one": {func(e *queue.Entry) { e.Root, e.Fresh = &queue.Entry{}, []cfg.Node{1} }, false},
	} {
		b := newBench(t, strings.Repeat("\xc0", shortestTrim), func(in []byte, run *fake.Run) {
			switch padded(in)[20] { // no comparison shows this
			case 0xc0:
				run.Hit(marked)
			case 0xe0:
				run.Hit(goal)
			}
		})
		c.change(b.entry)
		b.exhaust()
		if len(b.found) > 0 != c.isModel {
			t.Errorf("%s: %d finds in %d runs", name, len(b.found), b.runner.Ran)
		}
	}
}

const dictionary = "<<\n/Length 34\n/Type /Page\n>>"

// wantsFilter needs a pair with a new key and a name for its value, and the old ones too.
func wantsFilter(in []byte, run *fake.Run) {
	for line := range bytes.Lines(in) {
		key, value, _ := bytes.Cut(line, []byte(" "))
		if len(value) == 0 || !bytes.HasPrefix(key, []byte("/")) {
			continue
		}
		run.Hit(marked + abi.Counter(len(key)))
		isFilter := run.HasPrefix(0, key, "/Filter") && len(key) == len("/Filter")
		if isFilter && bytes.HasPrefix(value, []byte("/")) && bytes.Contains(in, []byte("/Length 34")) && bytes.Contains(in, []byte("/Type /")) {
			run.Hit(goal)
		}
	}
}

func TestAKeyThatIsLookedForIsAddedWithEachKindOfValue(t *testing.T) {
	for _, structure := range []bool{true, false} {
		b := newBench(t, dictionary, wantsFilter, hooks.Comparison{})
		b.tools.Structure = structure
		b.exhaust()
		if len(b.found) > 0 != structure {
			t.Errorf("with structure %v: %d finds", structure, len(b.found))
		}
	}
}

func TestASeedIsSweptAgainWhenOtherTokensAreNear(t *testing.T) {
	b := newBench(t, dictionary, wantsFilter)
	s := newSeedSweep(newSweep(b.tools))
	b.tokens = [][]byte{[]byte("Other")}
	b.aside(s)
	before := len(b.found)
	b.tokens, b.aims = [][]byte{[]byte("Filter")}, 1
	b.aside(s)
	if before != 0 || len(b.found) != 1 {
		t.Errorf("%d finds, and then %d", before, len(b.found))
	}
}

func TestWorkOnTheSeedsWaitsWhileRunsGetNearer(t *testing.T) {
	b := newBench(t, seed, func([]byte, *fake.Run) {})
	share := timeShare{tools: b.tools}
	for i, step := range []struct {
		after    time.Duration
		distance int32
		want     bool
	}{{0, 9, true}, {time.Second, 8, false}, {seedPause / 2, 8, false}, {seedPause / 2, 9, true}} {
		b.tools.Clock.Advance(step.after)
		b.tools.advance.note(step.distance, b.tools.timeInTurns())
		if share.isWithinForSeeds(seedSweepShare) != step.want {
			t.Errorf("step %d: want %v", i, step.want)
		}
	}
}
