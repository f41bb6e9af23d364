package runner_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

func newMeter(budget *runner.Budget, timer clock.Clock) *runner.Meter {
	program := fake.New(func(input []byte, run *fake.Run) {
		if string(input) == "hang" {
			run.Hang()
		}
	})
	return runner.NewMeter(program, timer, budget, runner.Limits{Run: time.Second})
}

func TestWorkersSpendExactlyTheBudget(t *testing.T) {
	budget := runner.NewBudget(10_000, 1000)
	batch := runner.Batch{Size: 37, Next: func(b []byte) []byte { return b }, Keep: func(*abi.Run) bool { return false }}
	meters := []*runner.Meter{newMeter(budget, &clock.Virtual{}), newMeter(budget, &clock.Virtual{})}
	var workers sync.WaitGroup
	for _, m := range meters {
		workers.Go(func() {
			for {
				if _, _, err := m.Run(batch); err != nil {
					return
				}
			}
		})
	}
	workers.Wait()
	if runs := meters[0].Runs() + meters[1].Runs(); runs != 9000 || budget.IsOpen() {
		t.Errorf("%d runs, want 9000", runs)
	}
}

func TestChecksNeedNoBudget(t *testing.T) {
	budget := &runner.Budget{}
	m := newMeter(budget, &clock.Virtual{})
	budget.Close()
	if _, err := m.One(nil, runner.Options{}); !errors.Is(err, runner.ErrSpent) {
		t.Errorf("a run gave %v", err)
	}
	if _, err := m.Check(nil, runner.Options{}); err != nil || m.Runs() != 0 {
		t.Errorf("a check gave %v, and counted as %d runs", err, m.Runs())
	}
}

func TestATimeoutMovesAVirtualClock(t *testing.T) {
	timer := &clock.Virtual{}
	if _, err := newMeter(&runner.Budget{}, timer).One([]byte("hang"), runner.Options{}); err != nil ||
		timer.Now() < time.Second {
		t.Errorf("the clock says %v; %v", timer.Now(), err)
	}
}

func TestAnInputIsKeptAsItRan(t *testing.T) {
	r, err := newMeter(&runner.Budget{}, &clock.Virtual{}).One(make([]byte, 2*fake.MaxLen), runner.Options{})
	if err != nil || len(r.Input) != fake.MaxLen {
		t.Errorf("%d bytes, %v", len(r.Input), err)
	}
}
