package stage

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

// The least of the time that goes to havoc, if it finds little and if it finds much. The other stages could fill it all.
const minHavocShare, maxHavocShare = 0.25, 0.5

// havoc runs a turn's worth of random mutants. It takes every turn that is left.
type havoc struct {
	tools *Tools
	time  timeShare
}

func newHavoc(t *Tools) *havoc { return &havoc{t, timeShare{tools: t}} }

func (*havoc) Wants(*schedule.Turn) bool { return true }

// Run puts the checksums right in half of an entry's turns. The others are faster, and test the code before the checksum.
func (h *havoc) Run(turn *schedule.Turn) error {
	defer h.time.measure()()
	t, e := h.tools, turn.Entry
	if len(e.Checksums) > 0 && t.Mutator.OneIn(2) {
		_, err := t.tryRepaired(havocOf(t, turn, repairBatch, queue.Repair))
		return err
	}
	began := t.Clock.Now()
	ran, err := t.try(havocOf(t, turn, runsPerTurn(e), queue.Havoc))
	if ran > 0 {
		e.RunCost = (e.RunCost + (t.Clock.Now()-began)/time.Duration(ran)) / 2
	}
	return err
}

// overdue is havoc, for the turns that it needs to get its share.
type overdue struct{ *havoc }

func (o overdue) Wants(turn *schedule.Turn) bool {
	share := o.time.earned(minHavocShare, maxHavocShare)
	return turn.Spent > 0 && float64(o.time.spent) < share*float64(o.tools.timeInTurns()-headStart)
}

func havocOf(t *Tools, turn *schedule.Turn, count int, op queue.Op) mutants {
	e, parent := turn.Entry, turn.Entry.Parent()
	next := func(buffer []byte) []byte { return t.Mutator.Havoc(buffer, parent) }
	return mutants{count, turn.Arm, queue.Origin{Parent: e, Op: op}, next}
}
