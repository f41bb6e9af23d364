package motion

import (
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/internal/abi"
)

func loop(values ...byte) (log []abi.Compare) {
	for i, value := range values {
		c := abi.Compare{Size: 1, Visit: uint16(i)}
		c.A[0] = value
		log = append(log, c)
	}
	return log
}

func TestABranchIsFixedUntilAnInputChangesItsOperands(t *testing.T) {
	timer := &clock.Virtual{}
	r, doubt := New(timer), Doubt{Branch: 7, Counter: 3}
	timer.Advance(time.Second)
	r.Doubt(doubt)
	r.Doubt(doubt)
	for i := range leastRuns {
		if r.Verdict(7) != Unknown || len(r.Doubts()) != 1 {
			t.Fatalf("after %d runs the verdict is %d, with the doubts %v", i, r.Verdict(7), r.Doubts())
		}
		r.NoteRun(7, loop(1, 2, 3)[:1+i%3]) // a counter that goes through a loop
	}
	r.NoteTurn(7)
	if r.Verdict(7) != Fixed || len(r.Doubts()) != 0 {
		t.Fatalf("the verdict is %d, with the doubts %v", r.Verdict(7), r.Doubts())
	}
	timer.Advance(time.Second)
	r.Doubt(doubt)
	if len(r.Doubts()) != 1 {
		t.Fatal("it is never looked at again")
	}
	if !r.NoteRun(7, loop(1, 9)) || r.NoteRun(7, loop(1, 8)) {
		t.Error("the first run to move it is not told from the second")
	}
	if r.Verdict(7) != Moves || len(r.Doubts()) != 0 {
		t.Errorf("the verdict is %d, with the doubts %v", r.Verdict(7), r.Doubts())
	}
}

func TestABranchThatLogsNothingStaysUnknown(t *testing.T) {
	r := New(&clock.Virtual{})
	for range 2 * leastTurns {
		r.NoteRun(7, nil)
		r.NoteTurn(7)
	}
	if r.Verdict(7) != Unknown {
		t.Errorf("the verdict is %d", r.Verdict(7))
	}
}
