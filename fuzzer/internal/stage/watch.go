package stage

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const watchShare = 0.03

// watch is havoc, while the obstacles that are in doubt log their operands.
type watch struct {
	tools    *Tools
	time     timeShare
	branches []cfg.Node // that the entry in hand gets to
}

func newWatch(t *Tools) *watch { return &watch{tools: t, time: timeShare{tools: t}} }

func (w *watch) Wants(turn *schedule.Turn) bool {
	if !w.time.isWithin(watchShare) {
		return false
	}
	defer w.time.measure()()
	w.branches = w.branches[:0]
	doubts := w.tools.Motion.Doubts()
	if len(doubts) == 0 {
		return false
	}
	own := counterSetOf(turn.Entry.Hits())
	for _, d := range doubts {
		if own.has(d.Counter) {
			w.branches = append(w.branches, d.Branch)
		}
	}
	return len(w.branches) > 0
}

func (w *watch) Run(turn *schedule.Turn) error {
	defer w.time.measure()()
	t, e := w.tools, turn.Entry
	var ids []hooks.ComparisonID
	for _, n := range w.branches {
		ids = union(ids, t.Comparisons.Deciding(n))
	}
	parent, count := e.Parent(), runsPerTurn(e)
	p := prober{t, queue.Origin{Parent: e, Op: queue.Havoc}, turn.Arm, t.allow(loggingSlowness * count)}
	logs, err := p.run(ids, count, func(buffer []byte, _ int) []byte { return t.Mutator.Havoc(buffer, parent) })
	for _, n := range w.branches {
		noteRuns(t.Motion, n, t.Comparisons.Deciding(n), logs)
	}
	return unlessTimeUp(err)
}

func noteRuns(record *motion.Record, branch cfg.Node, ids []hooks.ComparisonID, logs [][]abi.Compare) {
	var own []abi.Compare
	for _, log := range logs {
		own = own[:0]
		for i := range log {
			if ofNumbers(&log[i]) && slices.Contains(ids, idOf(&log[i])) {
				own = append(own, log[i])
			}
		}
		record.NoteRun(branch, own)
	}
	record.NoteTurn(branch)
}
