package stage

import (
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

// heedOneIn of havoc's turns are not blind to checksums, for the code that a wrong one leads to.
const heedOneIn = 8

func (h *havoc) Run(turn *schedule.Turn) error {
	defer h.time.measure()()
	t := h.tools
	if t.checksums.arePassed() && t.Mutator.OneIn(heedOneIn) {
		defer t.checksums.setBlind(false)()
	}
	_, err := t.try(havocOf(t, turn))
	return err
}

// overdue is havoc, for the turns that it needs to get its share.
type overdue struct{ *havoc }

func (o overdue) Wants(turn *schedule.Turn) bool {
	share := o.time.earned(minHavocShare, maxHavocShare)
	return turn.Spent > 0 && float64(o.time.spent) < share*float64(o.tools.timeInTurns()-headStart)
}

func havocOf(t *Tools, turn *schedule.Turn) mutants {
	e, parent := turn.Entry, turn.Entry.Parent()
	next := func(buffer []byte) []byte { return t.Mutator.Havoc(buffer, parent) }
	return mutants{runsPerTurn(e), turn.Arm, queue.Origin{Parent: e, Op: queue.Havoc}, next}
}
