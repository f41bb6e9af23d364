package stage

import (
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

// The least of the time that goes to havoc, if it finds little and if it finds much. The other stages could fill it all.
const minHavocShare, maxHavocShare = 0.25, 0.5

// floorHavocShare holds even while other stages want every turn.
const floorHavocShare = 0.12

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

// keepUp follows a turn that other stages have had, if havoc has too little. While new code keeps coming, they would have every turn.
func (h *havoc) keepUp(turn *schedule.Turn) error {
	if !h.isBelow(floorHavocShare) {
		return nil
	}
	return h.Run(turn)
}

func (h *havoc) isBelow(share float64) bool {
	return float64(h.time.spent) < share*float64(h.tools.timeInTurns()-headStart)
}

// overdue is havoc, for the turns that it needs to get its share.
type overdue struct{ *havoc }

func (o overdue) Wants(turn *schedule.Turn) bool {
	return turn.Spent > 0 && o.isBelow(o.time.earned(minHavocShare, maxHavocShare))
}

func havocOf(t *Tools, turn *schedule.Turn) mutants {
	e, parent := turn.Entry, turn.Entry.Parent()
	next := func(buffer []byte) []byte { return t.Mutator.Havoc(buffer, parent) }
	return mutants{runsPerTurn(e), turn.Arm, queue.Origin{Parent: e, Op: queue.Havoc}, next}
}
