package stage

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

// havoc runs a turn's worth of random mutants.
func havoc(t *Tools, turn *schedule.Turn) error {
	e, began := turn.Entry, t.Clock.Now()
	ran, err := t.try(havocOf(t, turn, runsPerTurn(e), queue.Havoc))
	if ran > 0 {
		e.RunCost = (e.RunCost + (t.Clock.Now()-began)/time.Duration(ran)) / 2
	}
	return err
}

// halfOfChecksummed leaves the other turns to plain havoc, which is faster, and tests the code before the checksum.
func halfOfChecksummed(t *Tools, turn *schedule.Turn) bool {
	return len(turn.Entry.Checksums) > 0 && t.Mutator.OneIn(2)
}

// havocWithRepair runs a few random mutants with their checksums put right.
func havocWithRepair(t *Tools, turn *schedule.Turn) error {
	_, err := t.tryRepaired(havocOf(t, turn, repairBatch, queue.Repair))
	return err
}

func havocOf(t *Tools, turn *schedule.Turn, count int, op queue.Op) mutants {
	e, parent := turn.Entry, turn.Entry.Parent()
	next := func(buffer []byte) []byte { return t.Mutator.Havoc(buffer, parent) }
	return mutants{count, turn.Arm, queue.Origin{Parent: e, Op: op}, next}
}
