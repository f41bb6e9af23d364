package slow

import (
	"slices"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

const timeout = 20 * time.Millisecond

// bench has a program that never ends, in a loop of its own for each first byte.
type bench struct {
	*testing.T
	clock    clock.Virtual
	lane     *Lane
	reviewed []*runner.Result
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t}
	program := fake.New(func(input []byte, run *fake.Run) {
		run.Hit(abi.Counter(input[0]))
		run.Hang()
	})
	b.lane = New(Config{
		Clock: &b.clock, Runs: runner.NewMeter(program, &b.clock, &runner.Budget{}, runner.Limits{Run: timeout}),
		IsQueued: func(abi.Counter) bool { return false }, Cuts: true,
		Review: func(results ...*runner.Result) error {
			b.reviewed = append(b.reviewed, results...)
			return nil
		},
	})
	return b
}

// turn runs one mutant of a fast entry.
func (b *bench) turn(input string) {
	b.Helper()
	cut := b.lane.CutFor(&queue.Entry{})
	r, err := b.lane.config.Runs.One([]byte(input), runner.Options{Cut: cut})
	if err != nil {
		b.Fatal(err)
	}
	r.Cycles = uint64(cut / queue.TimeOf(1000) * 1000)
	if len(b.lane.Divert(r)) > 0 {
		b.Fatal("a run that was cut went on to the reviewer")
	}
	b.clock.Advance(cut)
	if err := b.lane.Work(); err != nil {
		b.Fatal(err)
	}
}

func TestARareSlowMutantGetsItsWholeRun(t *testing.T) {
	b := newBench(t)
	for range 3 {
		b.turn("a")
		b.clock.Advance(time.Second)
	}
	if len(b.reviewed) != 3 || b.reviewed[2].Status != abi.StatusTimedOut || runner.WasCut(&b.reviewed[2].Run) {
		t.Errorf("reviewed %v", b.reviewed)
	}
}

func TestAFloodTakesItsShareAndHidesNoOtherLoop(t *testing.T) {
	b := newBench(t)
	for b.clock.Now() < 10*time.Second {
		b.turn("a")
	}
	b.turn("b")
	share := float64(len(b.reviewed)) * float64(timeout) / float64(b.clock.Now())
	if share < sampleShare/2 || share > 2*sampleShare {
		t.Errorf("whole runs took %.3f of the time", share)
	}
	if !slices.ContainsFunc(b.reviewed, func(r *runner.Result) bool { return string(r.Input) == "b" }) {
		t.Error("the other loop was not run")
	}
	if cut := b.lane.CutFor(&queue.Entry{}); cut != lowestFloor {
		t.Errorf("the cut is at %v", cut)
	}
}

func TestTheCutFollowsTheParent(t *testing.T) {
	lane := newBench(t).lane
	taking := func(d time.Duration) *queue.Entry {
		return &queue.Entry{Entry: corpus.Entry{Work: uint64(d / queue.TimeOf(queue.CyclesPerWork))}}
	}
	if cut := lane.CutFor(taking(2 * time.Millisecond)); cut < 8*time.Millisecond || cut >= timeout {
		t.Errorf("the cut is at %v", cut)
	}
	if cut := lane.CutFor(taking(timeout / 2)); cut != 0 {
		t.Errorf("a cut at %v is past the timeout", cut)
	}
	lane.config.Cuts = false
	if cut := lane.CutFor(taking(0)); cut != 0 {
		t.Errorf("a campaign that must repeat cuts at %v", cut)
	}
}
