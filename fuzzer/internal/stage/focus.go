package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	focusShare         = 0.06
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
	return &focus{tools: t, time: timeShare{tools: t}, done: map[*queue.Entry]bool{}, byObstacle: map[abi.Counter]int{}}
}

func (f *focus) Wants(turn *schedule.Turn) bool {
	return f.tools.Focus && atObstacle(turn) && f.tools.Guide.IsDirect(turn.Obstacle) && !turn.Entry.Cut && !f.done[turn.Entry] &&
		f.byObstacle[turn.Obstacle] < focusesPerObstacle && f.time.isWithin(focusShare)
}

func (f *focus) Run(turn *schedule.Turn) error {
	defer f.time.measure()()
	e := turn.Entry
	f.done[e] = true
	f.byObstacle[turn.Obstacle]++
	v := variants{tools: f.tools, entry: e, arm: turn.Arm, op: queue.Focus, shortest: 1, passes: func(r *runner.Result) bool {
		return r.Finished() && r.Length <= e.Length && r.Trace.Has(turn.Obstacle)
	}}
	least, err := v.removePieces(nextPowerOfTwo(len(e.Data))/2, piecesFromTheEnd, f.tools.allow(focusRuns))
	if least == nil || float64(len(least.Input)) > mostKept*float64(len(e.Data)) {
		return err
	}
	return f.tools.checksums.keep(least, f.tools.Reviewer.KeepCut)
}

// piecesFromTheEnd cuts all of some data up, so that the last piece is a whole one.
func piecesFromTheEnd(data []byte, size int) []mutate.Edit {
	var pieces []mutate.Edit
	for end := len(data); end > 0 && len(pieces) < focusRuns; end -= size {
		pieces = append(pieces, mutate.Edit{At: max(end-size, 0), Size: min(size, end)})
	}
	slices.Reverse(pieces)
	return pieces
}
