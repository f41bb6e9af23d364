package stage

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const marked, other abi.Counter = 3, 4

func looksForWords(input []byte, run *fake.Run) {
	if bytes.Contains(input, []byte("mark")) {
		run.Hit(marked)
	}
	if bytes.Contains(input, []byte("other")) {
		run.Hit(other)
	}
}

var padding = strings.Repeat("-", 200)

func (b *bench) alike() variants {
	r, err := b.tools.Runs.One(b.entry.Data, runner.Options{Trace: true})
	b.check(err)
	return alike(b.tools, b.entry, r, queue.Colour)
}

func TestTrimKeepsWhatMakesADifference(t *testing.T) {
	b := newBench(t, padding+"mark"+padding+"other"+padding, looksForWords)
	b.check(trim(b.tools, b.turn()))
	got := string(b.entry.Data)
	if len(got) > 100 || len(got) < shortestTrim || !strings.Contains(got, "mark") || !strings.Contains(got, "other") {
		t.Errorf("left %q", got)
	}
}

func TestTrimLeavesOfTextWhatOnlyItHas(t *testing.T) {
	const third abi.Counter = 5
	for name, c := range map[string]struct {
		change    func(*bench, *schedule.Turn)
		keepsRest bool
	}{
		"text":           {func(*bench, *schedule.Turn) {}, false},
		"binary":         {func(b *bench, _ *schedule.Turn) { b.entry.Text = false }, true},
		"a seed":         {func(b *bench, _ *schedule.Turn) { b.entry.Foreign = true }, true},
		"a reach":        {func(b *bench, _ *schedule.Turn) { b.entry.Reached = true }, true},
		"at an obstacle": {func(b *bench, turn *schedule.Turn) { *turn = *b.turnAt(marked) }, true},
	} {
		b := newBench(t, padding+"mark"+padding+"other"+padding+"third"+padding, func(input []byte, run *fake.Run) {
			looksForWords(input, run)
			if bytes.Contains(input, []byte("third")) {
				run.Hit(third)
			}
		})
		// It was queued for "mark", and is the cheapest for "third".
		b.entry.News, b.entry.Work = abi.TraceOf(abi.NewHit(marked, 1)), 1000
		cheaper := corpus.Entry{Trace: abi.TraceOf(abi.NewHit(marked, 1), abi.NewHit(other, 1))}
		b.tools.Queue.Add(&queue.Entry{Entry: cheaper}, queue.Origin{})
		turn := b.turn()
		c.change(b, turn)
		b.check(trim(b.tools, turn))
		got := string(b.entry.Data)
		if !strings.Contains(got, "mark") || !strings.Contains(got, "third") || strings.Contains(got, "other") != c.keepsRest {
			t.Errorf("%s: left %q", name, got)
		}
	}
}

func TestTrimKeepsARecordLength(t *testing.T) {
	b := newBench(t, padding, func(input []byte, run *fake.Run) { run.Result.Length = uint64(len(input)) })
	b.entry.Record = true
	b.check(trim(b.tools, b.turn()))
	if len(b.entry.Data) != len(padding) {
		t.Errorf("%d bytes became %d", len(padding), len(b.entry.Data))
	}
}

func TestColourChangesAllButWhatMatters(t *testing.T) {
	const seed = "aaaaaaaaaaaamarkaaaaaaaaaaaaaaaa"
	coloured, err := colour(newBench(t, seed, looksForWords).alike())
	if err != nil || bytes.Index(coloured, []byte("mark")) != 12 || bytes.Count(coloured, []byte("a")) != 1 {
		t.Errorf("got %q, %v", coloured, err)
	}
}

func TestHavocFillsATurnAndLearnsItsCost(t *testing.T) {
	b := newBench(t, "A", func(input []byte, run *fake.Run) {
		if len(input) > 0 && input[0] == 'C' {
			run.Hit(goal)
		}
	})
	before, cost := b.runner.Ran, b.entry.RunCost
	b.check(newHavoc(b.tools).Run(b.turn()))
	if ran := b.runner.Ran - before; ran != int(schedule.TurnTime/cost) || b.entry.RunCost >= cost {
		t.Errorf("%d runs, and a cost of %v after %v", ran, b.entry.RunCost, cost)
	}
	for range 10 {
		b.check(newHavoc(b.tools).Run(b.turn()))
	}
	if len(b.found) != 1 || b.found[0].From != (queue.Origin{Parent: b.entry, Op: queue.Havoc}) {
		t.Errorf("found %v", b.found)
	}
}

func TestTurnsGoThroughTheTableInOrder(t *testing.T) {
	var ops []queue.Op
	b := newBench(t, padding+"mark", func(input []byte, run *fake.Run) {
		looksForWords(input, run)
		run.Equal(0, 4, number(input), 0xdeadbeef)
		if op := run.Options.From.Op; op != "" && (len(ops) == 0 || ops[len(ops)-1] != op) {
			ops = append(ops, op)
		}
	}, hooks.Comparison{Constant: true})
	table := NewTable(b.tools)
	for range 6 {
		b.check(table.Run(b.turnAt(start)))
	}
	want := []queue.Op{queue.Recode, queue.Sweep, queue.Trim, queue.Colour, queue.Solve, queue.Infer, queue.Havoc}
	if !slices.Equal(ops, want) {
		t.Errorf("got %v, want %v", ops, want)
	}
}

func TestASlowEntrysFirstTurnIsShort(t *testing.T) {
	const slowRun = 1 << 20 // function entries
	b := newBench(t, strings.Repeat("0123456789", 200), func(input []byte, run *fake.Run) {
		run.Result.Length = slowRun
		for i := range min(len(input), 100) {
			run.Equal(0, 1, uint64(input[i]), uint64(i))
		}
	}, hooks.Comparison{})
	b.entry.RunCost = b.tools.Runs.MeanCost()
	s := newSolve(b.tools, newSolver(b.tools))
	b.check(s.Run(b.turn()))
	if b.runner.Ran > 30 || s.count == 0 {
		t.Errorf("it made %d runs, and left %d attempts for later", b.runner.Ran, s.count)
	}
}
