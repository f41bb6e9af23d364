package bulk

import (
	"bytes"
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	known, fresh abi.Counter = 1, 2
	size                     = 1 << 20
)

// passed gives a gate the runs of some inputs, and returns those that it passes on.
func passed(t *testing.T, program func([]byte, *fake.Run), inputs ...[]byte) (kept [][]byte) {
	t.Helper()
	programs := fake.New(program)
	programs.MaxLen = size
	runs := runner.NewMeter(programs, &clock.Virtual{}, &runner.Budget{}, runner.Limits{Run: time.Second})
	gate := New(Config{
		Clock: &clock.Virtual{}, Runs: runs, IsQueued: func(c abi.Counter) bool { return c == known },
		IsSuspect: func(run *abi.Run) bool { return !runner.Finished(run) },
		Review: func(results ...*runner.Result) error {
			for _, r := range results {
				kept = append(kept, r.Input)
			}
			return nil
		},
	})
	for _, input := range inputs {
		r, err := runs.One(input, runner.Options{Trace: true})
		if err == nil {
			err = gate.Review(r)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return kept
}

func withWord(at int) []byte {
	input := make([]byte, size)
	copy(input[at:], "word")
	return input
}

func TestALargeFindIsCutDownWhereverItsCauseLies(t *testing.T) {
	for _, at := range []int{0, 1000, size / 3, size/2 - 2, size - 1000, size - 4} {
		kept := passed(t, func(input []byte, run *fake.Run) {
			run.Hit(known)
			if bytes.Contains(input, []byte("word")) {
				run.Hit(fresh)
			}
		}, withWord(at))
		if len(kept) != 1 || len(kept[0]) > smallEnough || !bytes.Contains(kept[0], []byte("word")) {
			t.Errorf("at %d: kept %d inputs, the first of %d bytes", at, len(kept), len(kept[0]))
		}
	}
}

func TestANewEdgeIsKeptIfItNeedsEveryByte(t *testing.T) {
	kept := passed(t, func(input []byte, run *fake.Run) {
		if len(input) == size {
			run.Hit(fresh)
		}
	}, withWord(0))
	if len(kept) != 1 || len(kept[0]) != size {
		t.Errorf("kept %d inputs", len(kept))
	}
}

func TestNewCountsHaveLimitedRoomAndCrashesAllThatTheyNeed(t *testing.T) {
	inputs := make([][]byte, 40)
	for i := range inputs {
		inputs[i] = withWord(1)
	}
	kept := passed(t, func(input []byte, run *fake.Run) {
		run.Hit(known)
		if input[0] == 'w' {
			run.Crash(1)
		}
	}, append(inputs, withWord(0))...)
	if want := firstRoom/size + 1; len(kept) != want || kept[want-1][0] != 'w' {
		t.Errorf("kept %d inputs, want %d", len(kept), want)
	}
}
