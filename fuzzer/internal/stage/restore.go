package stage

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	restoreShare = 0.06
	restoreRuns  = 64
	// leastRestored is how many bytes must be put back, for the result to be worth a place of its own.
	leastRestored = 4
)

// restore undoes the changes that an entry does not need, to get to its new code. A find often comes from an input that was cut
// short or spoilt elsewhere, and then has nothing to go on with once the next check is passed.
type restore struct {
	tools *Tools
	time  timeShare
	done  map[*queue.Entry]bool
}

func newRestore(t *Tools) *restore { return &restore{t, timeShare{tools: t}, map[*queue.Entry]bool{}} }

func (s *restore) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	isSpoilt := !e.Text && !e.Accepted && !e.Restored && len(e.Fresh) > 0 && e.Root != nil
	return s.tools.Structure && isSpoilt && !s.done[e] && s.time.isWithin(restoreShare)
}

func (s *restore) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, turn.Entry
	s.done[e] = true
	if edits := e.Root.Layout.Reframings(e.Data, e.Root.Data); len(edits) > 0 {
		write := func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, e.Data) }
		reframed := mutants{len(edits), turn.Arm, queue.Origin{Parent: e, Op: queue.Restore}, from(0, write)}
		if err := t.tryFor(t.allow(restoreRuns), reframed); err != nil {
			return err
		}
	}
	return s.revert(e, turn.Arm)
}

func (s *restore) revert(e *queue.Entry, arm uint32) error {
	t := s.tools
	news := counterSetOf(slices.DeleteFunc(slices.Clone(e.News), func(hit uint32) bool {
		return !slices.ContainsFunc(t.blocksAt(abi.Hit(hit).Counter()), func(n cfg.Node) bool { return slices.Contains(e.Fresh, n) })
	}))
	v := variants{tools: t, entry: e, arm: arm, op: queue.Restore, passes: func(r *runner.Result) bool {
		return r.Finished() && news.countIn(r.Trace) == news.size
	}}
	made, r, err := v.tryTogether(e.Data, mutate.Reversals(e.Data, e.Root.Data, restoreRuns/2), t.allow(restoreRuns))
	restored := 0
	for _, edit := range made {
		restored += len(edit.With)
	}
	if err != nil || news.size == 0 || restored < leastRestored {
		return err
	}
	return t.checksums.keep(r, func(r *runner.Result) error { return t.Reviewer.KeepRestored(r, e) })
}
