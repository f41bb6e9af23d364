package stage

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	watchShare = 0.03
	delayRuns  = 128
)

// watch is havoc, while the obstacles that are in doubt log their operands.
//
// One that havoc does not move may test what an earlier part of a valid input sets, and the entry may have lost that part.
// So its change is also tried further on in its seed. The first input to move such a branch is queued, although it has no news.
type watch struct {
	tools    *Tools
	time     timeShare
	branches []cfg.Node        // that the entry in hand gets to
	watched  map[cfg.Node]bool // for a whole turn
	delayed  map[cfg.Node]bool
}

func newWatch(t *Tools) *watch {
	return &watch{tools: t, time: timeShare{tools: t}, watched: map[cfg.Node]bool{}, delayed: map[cfg.Node]bool{}}
}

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
	t, e, parent := w.tools, turn.Entry, turn.Entry.Parent()
	err := w.try(turn, queue.Havoc, runsPerTurn(e), func(buffer []byte, _ int) []byte { return t.Mutator.Havoc(buffer, parent) })
	for _, n := range w.branches {
		t.Motion.NoteTurn(n)
		w.watched[n] = true
	}
	w.branches = slices.DeleteFunc(w.branches, func(n cfg.Node) bool { return w.delayed[n] || t.Motion.Verdict(n) == motion.Moves })
	if err != nil || len(w.branches) == 0 || e.Root == nil || !t.Structure {
		return err
	}
	for _, n := range w.branches {
		w.delayed[n] = true
	}
	edits := mutate.Delays(e.Data, e.Seed().Data, delayRuns)
	return w.try(turn, queue.Restore, len(edits), func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, e.Data) })
}

// try runs some numbered variants of the entry, and notes what the branches in hand compare in each.
func (w *watch) try(turn *schedule.Turn, op queue.Op, count int, write func([]byte, int) []byte) error {
	t, inputs := w.tools, make([][]byte, count)
	var ids []hooks.ComparisonID
	for _, n := range w.branches {
		ids = union(ids, t.Comparisons.Deciding(n))
	}
	p := prober{t, queue.Origin{Parent: turn.Entry, Op: op}, turn.Arm, t.allow(loggingSlowness * count)}
	logs, err := p.run(ids, count, func(buffer []byte, i int) []byte {
		buffer = write(buffer, i)
		inputs[i] = bytes.Clone(buffer)
		return buffer
	})
	if err := unlessTimeUp(err); err != nil {
		return err
	}
	for _, n := range w.branches {
		if mover := noteRuns(t.Motion, n, t.Comparisons.Deciding(n), logs); mover >= 0 && w.watched[n] {
			if err := w.keep(inputs[mover], p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watch) keep(input []byte, p prober) error {
	t := w.tools
	r, err := t.Runs.One(input, runner.Options{From: p.from, Arm: p.arm, Trace: true})
	if err != nil || !r.Finished() {
		return err
	}
	return t.checksums.keep(r, t.Reviewer.KeepMover)
}

// noteRuns returns the index of the first run ever to move a branch, or -1.
func noteRuns(record *motion.Record, branch cfg.Node, ids []hooks.ComparisonID, logs [][]abi.Compare) int {
	var own []abi.Compare
	for run, log := range logs {
		own = own[:0]
		for i := range log {
			if ofNumbers(&log[i]) && slices.Contains(ids, idOf(&log[i])) {
				own = append(own, log[i])
			}
		}
		if record.NoteRun(branch, own) {
			return run
		}
	}
	return -1
}
