package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

// keyTries is how many of the edits for an obstacle are traced.
const keyTries = 8

// seekKeys is for a field that is checked twice, as a format's tag is: first to read what goes with it, and later to act on it.
// The edit that would pass the later check then fails before it gets there. What only its run hits is a key: it shows that an
// input has the right value, however soon that input is refused.
func (a *aim) seekKeys(turn *schedule.Turn, attempts []attempt) error {
	t, e := a.tools, turn.Entry
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(one attempt) bool { return !one.isUrgent() || one.follow })
	attempts = attempts[:min(len(attempts), keyTries)]
	if len(attempts) == 0 {
		return nil
	}
	m := editsOf(e, turn.Arm, attempts)
	options := runner.Options{From: m.from, Arm: m.arm, Learn: true, Trace: true, Cut: t.Slow.CutFor(e)}
	results, _, err := t.Runs.Run(runner.Batch{Options: options, Size: m.count, Next: m.next, Keep: func(*abi.Run) bool { return true }})
	if err != nil {
		return err
	}
	own := counterSetOf(e.Hits())
	var keys []abi.Counter
	for _, r := range results {
		if !r.Finished() || r.Trace.Has(turn.Obstacle) {
			continue
		}
		for hit := range r.Trace.Hits() {
			if !own.has(hit.Counter()) {
				keys = append(keys, hit.Counter())
			}
		}
	}
	err = t.admitNews(results)
	t.Guide.NoteKeys(turn.Obstacle, keys)
	return err
}
