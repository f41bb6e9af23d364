package stage

import (
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	focusShare         = 0.15
	focusRuns          = 400
	focusesPerObstacle = 4 // more would come out much the same
	// mostKept is how much of an entry may be left, for the result to be worth a place of its own.
	mostKept = 0.75
)

// focus cuts an entry down to what gets it as far as its obstacle. What is left runs fast, and a mutation is
// likely to hit the few bytes that decide the branch.
// The entry stays, as the rest of it may be needed later on the way.
type focus struct {
	tools      *Tools
	time       timeShare
	done       map[*queue.Entry]bool
	byObstacle map[abi.Counter]int
}

func newFocus(t *Tools) *focus {
	return &focus{tools: t, time: timeShare{clock: t.Clock}, done: map[*queue.Entry]bool{}, byObstacle: map[abi.Counter]int{}}
}

func (f *focus) Wants(turn *schedule.Turn) bool {
	return f.tools.Focus && atObstacle(turn) && !turn.Entry.Cut && !f.done[turn.Entry] &&
		f.byObstacle[turn.Obstacle] < focusesPerObstacle && f.time.isWithin(focusShare)
}

func (f *focus) Run(turn *schedule.Turn) error {
	defer f.time.measure()()
	e := turn.Entry
	f.done[e] = true
	f.byObstacle[turn.Obstacle]++
	least, err := cutDown(variants{f.tools, e, turn.Arm, func(r *runner.Result) bool {
		return r.Finished() && r.Length <= e.Length && r.Trace.Has(turn.Obstacle)
	}})
	if least == nil || float64(len(least.Input)) > mostKept*float64(len(e.Data)) {
		return err
	}
	return f.tools.Reviewer.KeepCut(least)
}

// cutDown removes ever smaller pieces, from the end on. It returns the run of the shortest variant that passed, or nil.
func cutDown(v variants) (*runner.Result, error) {
	var least *runner.Result
	var shorter []byte
	data, runs, timeUp := v.entry.Data, 0, v.tools.allow(focusRuns)
	for size := nextPowerOfTwo(len(data)) / 2; size > 0; size /= 2 {
		for end := len(data); end > 0 && len(data) > size && runs < focusRuns && !timeUp.passed(); end -= size {
			shorter = without(shorter, data, max(end-size, 0), end)
			passed, err := v.try(shorter, queue.Focus)
			if err != nil {
				return nil, err
			}
			runs++
			if passed != nil {
				least, data = passed, passed.Input
			}
		}
	}
	return least, nil
}
