package stage

import (
	"math/bits"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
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
	const handOver = 10 * time.Microsecond // which a single run does not share with others
	now := t.Clock.Now()
	return deadline{t.Clock, now + min(time.Duration(runs)*(t.Runs.MeanCost()+handOver), longestStep+now/stepParts)}
}

func (d deadline) passed() bool { return d.clock.Now() >= d.at }

// variants tries changed copies of one entry, one at a time, to see which pass a test.
type variants struct {
	tools  *Tools
	entry  *queue.Entry
	arm    uint32
	passes func(*runner.Result) bool
}

// try returns the run of a variant that passes, or nil. Whatever news the variant happens to have is kept too.
func (v variants) try(input []byte, op queue.Op) (*runner.Result, error) {
	t, from := v.tools, queue.Origin{Parent: v.entry, Op: op}
	r, err := t.Runs.One(input, runner.Options{From: from, Arm: v.arm, Learn: true, Trace: true, Cut: t.Slow.CutFor(v.entry)})
	if err != nil {
		return nil, err
	}
	passed := v.passes(r)
	if t.Reviewer.Wants(&r.Run) {
		err = t.Admit(t.Slow.Divert(r)...)
	}
	if err != nil || !passed {
		return nil, err
	}
	return r, nil
}

// runAsItIs returns the run with which an entry's variants are compared.
func (t *Tools) runAsItIs(e *queue.Entry, arm uint32) (*runner.Result, error) {
	return t.Runs.One(e.Data, runner.Options{From: queue.Origin{Parent: e}, Arm: arm, Trace: true})
}

// alike returns variants that must run as the entry did in one run.
func alike(t *Tools, e *queue.Entry, run *runner.Result) variants {
	want := signature(run)
	return variants{t, e, run.Arm, func(r *runner.Result) bool {
		return signature(r) == want && (!e.Record || r.Length >= e.Length)
	}}
}

// signature is the same for runs that took the same edges about as often, and ended alike.
// The order of the hits does not count.
func signature(r *runner.Result) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	sum := uint64(r.Status)
	for hit := range r.Trace.Hits() {
		high, low := bits.Mul64(uint64(hit)+1, goldenRatio)
		sum += (high ^ low) * (low | 1)
	}
	return sum
}

// without writes data into buffer, less the bytes from start to end.
func without(buffer, data []byte, start, end int) []byte {
	return append(append(buffer[:0], data[:start]...), data[end:]...)
}

// nextPowerOfTwo returns the least one above n.
func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n)) }
