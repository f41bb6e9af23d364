package fuzzer

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// focuser cuts inputs down to what gets them as far as an obstacle. What is left runs
// fast, and a mutation is likely to hit the few bytes that decide the branch.
type focuser struct {
	focused    map[uint32]int // by counter: how many inputs were cut down for it
	focusClock time.Duration
}

const (
	focusShare        = 0.15
	focusesPerCounter = 4
	focusRuns         = 400
)

func (w *worker) shouldFocus(e *entry, counter uint32) bool {
	return !e.focused && w.uses(Focus) && w.focused[counter] < focusesPerCounter && float64(w.focusClock) <= focusShare*float64(w.clock+50*turn)
}

// focus queues the least of an entry that still hits a counter. The entry stays, as the rest of it may be needed later on the way.
func (w *worker) focus(e *entry, counter, arm uint32) error {
	began := w.tick()
	defer func() { w.focusClock += w.tick() - began }()
	if e.focused = true; w.focused == nil {
		w.focused = map[uint32]int{}
	}
	w.focused[counter]++
	from, data, runs := origin{parent: e, note: "op:focus"}, e.Data, 0
	deadline := began + focusRuns*(w.meanCost()+10*time.Microsecond)
	var least *result
	var shorter []byte
	for size := 1 << bits.Len(uint(len(data))) / 2; size > 0; size /= 2 {
		for end := len(data); end > 0 && runs < focusRuns && w.tick() < deadline && len(data) > size; runs++ {
			start := max(end-size, 0)
			shorter = append(append(shorter[:0], data[:start]...), data[end:]...)
			run, err := w.runOne(shorter, executor.Options{Arm: arm, Learn: true, Trace: true, Timeout: w.timeout})
			if err != nil {
				return err
			}
			if end = start; run.Status <= abi.StatusTripped && run.Length <= e.length &&
				slices.ContainsFunc(w.executor.Trace(run), func(hit uint32) bool { return hit>>8 == counter }) {
				least = w.take(run, shorter, arm, from)
				data = least.input
			}
			if !w.isOrdinary(run) {
				if err := w.review(w.take(run, shorter, arm, from)); err != nil {
					return err
				}
			}
		}
	}
	if least == nil || 4*len(data) > 3*len(e.Data) {
		return nil
	}
	name, err := w.folder.Save(corpus.Queued, from.describe()+w.stamp(), data)
	if err == nil {
		least.cut = true
		w.add(least, name)
	}
	return err
}
