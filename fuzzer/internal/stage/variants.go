package stage

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

// deadline ends a step that may meet slow variants.
type deadline struct {
	clock clock.Clock
	at    time.Duration
}

// No step takes more than longestStep and one part in stepParts of the campaign so far.
// Where runs are slow, a young campaign would else go to its first entry, while the finds wait.
const longestStep, stepParts = 100 * time.Millisecond, 50

// allow gives a step the time of so many usual runs.
func (t *Tools) allow(runs int) deadline {
	return t.deadlineAfter(time.Duration(runs) * t.Runs.MeanCost())
}

// allowOwn is allow for runs that may be as slow as an entry. Where most inputs are refused at once, a valid one takes far longer.
func (t *Tools) allowOwn(e *queue.Entry, runs int) deadline {
	if !e.Accepted {
		return t.allow(runs)
	}
	return t.deadlineAfter(time.Duration(runs) * max(t.Runs.MeanCost(), e.RunTime()))
}

func (t *Tools) deadlineAfter(wanted time.Duration) deadline {
	now := t.Clock.Now()
	return deadline{t.Clock, now + min(wanted, longestStep+now/stepParts)}
}

func (d deadline) passed() bool { return d.clock.Now() >= d.at }

// variants tries changed copies of one entry, to see which pass a test.
type variants struct {
	tools    *Tools
	entry    *queue.Entry
	arm      uint32
	op       queue.Op
	shortest int // no shorter variant passes
	// One of these is the test. The first needs no trace, so a variant that fails costs no copy.
	isAlike func(*abi.Run) bool
	passes  func(*runner.Result) bool
}

func (v variants) accepts(r *runner.Result) bool {
	if v.passes != nil {
		return len(r.Input) >= v.shortest && v.passes(r)
	}
	return len(r.Input) >= v.shortest && v.isAlike(&r.Run)
}

// tryAll runs some variants in batches, and returns for each its run if it passes, or nil. It gives up at a deadline.
// Whatever news the variants happen to have is kept too.
func (v variants) tryAll(count int, write func(buffer []byte, index int) []byte, end deadline) ([]*runner.Result, error) {
	t, passed := v.tools, make([]*runner.Result, count)
	options := runner.Options{
		From: queue.Origin{Parent: v.entry, Op: v.op}, Arm: v.arm, Learn: true, Cut: t.Slow.CutFor(v.entry),
		Sign: v.isAlike != nil, Trace: v.passes != nil,
	}
	keep := func(run *abi.Run) bool { return v.passes != nil || v.isAlike(run) || t.Reviewer.Wants(run) }
	for done := 0; done < count && (done == 0 || !end.passed()); {
		batch := runner.Batch{Options: options, Size: min(count-done, runsPerTurn(v.entry)), Next: from(done, write), Keep: keep}
		results, ran, err := t.Runs.Run(batch)
		if err != nil {
			return nil, err
		}
		for _, r := range results {
			if v.accepts(r) {
				passed[done+r.Index] = r
			}
		}
		if err := t.admitNews(results); err != nil {
			return nil, err
		}
		done += max(ran, 1)
	}
	return passed, nil
}

// from returns a Batch.Next that writes some numbered inputs, from one on.
func from(first int, write func(buffer []byte, index int) []byte) func([]byte) []byte {
	next := first - 1
	return func(buffer []byte) []byte {
		next++
		return write(buffer, next)
	}
}

// tryTogether makes as many of some edits as it finds to pass, first each alone and then together.
// They must be in order, and not overlap. It returns those that it made, and the run with all of them, or nil.
func (v variants) tryTogether(data []byte, edits []mutate.Edit, end deadline) ([]mutate.Edit, *runner.Result, error) {
	alone, err := v.tryAll(len(edits), func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, data) }, end)
	var good []mutate.Edit
	var last *runner.Result
	for i, r := range alone {
		if r != nil {
			good, last = append(good, edits[i]), r
		}
	}
	if len(good) <= 1 {
		return good, last, err
	}
	// All of them, the later half, the last quarter and so on.
	tail := func(halvings int) []mutate.Edit { return good[len(good)-len(good)>>halvings:] }
	together, err := v.tryAll(bits.Len(uint(len(good)))-1, func(buffer []byte, i int) []byte {
		return mutate.ApplyAll(buffer, data, tail(i))
	}, end)
	if i := slices.IndexFunc(together, func(r *runner.Result) bool { return r != nil }); i >= 0 {
		return tail(i), together[i], nil
	}
	return good[len(good)-1:], last, err
}

// removePieces cuts the entry down, with ever smaller pieces. It returns the run of the shortest variant that passed, or nil.
// pieces lists those of one size that are worth trying, and none once that size is too small.
func (v variants) removePieces(size int, pieces func(data []byte, size int) []mutate.Edit, end deadline) (*runner.Result, error) {
	var least *runner.Result
	for data := v.entry.Data; size > 0 && !end.passed(); size /= 2 {
		_, r, err := v.tryTogether(data, pieces(data, size), end)
		if err != nil {
			return nil, err
		}
		if r != nil {
			least, data = r, r.Input
		}
	}
	return least, nil
}

// runAsItIs returns the run with which an entry's variants are compared.
func (t *Tools) runAsItIs(e *queue.Entry, arm uint32) (*runner.Result, error) {
	return t.Runs.One(e.Data, runner.Options{From: queue.Origin{Parent: e}, Arm: arm, Trace: true, Sign: true})
}

// alike returns variants that must take the same edges about as often as the entry did in one run, and end alike.
func alike(t *Tools, e *queue.Entry, run *runner.Result, op queue.Op) variants {
	return variants{tools: t, entry: e, arm: run.Arm, op: op, isAlike: func(r *abi.Run) bool {
		return r.Signature == run.Signature && r.Status == run.Status && r.Code == run.Code && (!e.Record || r.Length >= e.Length)
	}}
}

// nextPowerOfTwo returns the least one above n.
func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n)) }
