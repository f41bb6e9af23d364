package agenda

import (
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/advice"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
)

// world has four functions with eight targets behind each. No input can pass the last.
type world struct {
	*Agenda
	clock   clock.Virtual
	reached [32]bool
	blocked []*advice.Blocked
}

func newWorld(afterReach bool) *world {
	w := &world{}
	places := make([]cfg.Node, len(w.reached))
	for i := range places {
		places[i] = cfg.Node(i)
		w.blocked = append(w.blocked, &advice.Blocked{Best: cfg.Step{From: cfg.Node(i)}, Hope: [...]float64{1, 1, 0.1, 0}[i/8]})
	}
	w.Agenda = New(Config{
		Clock: &w.clock, Places: places, Aims: func(int) bool { return true }, Reached: func(i int) bool { return w.reached[i] },
		AfterReach: afterReach, FunctionOf: func(n cfg.Node) cfg.Node { return n / 8 },
		Blocked: func(bool) []*advice.Blocked { return w.blocked }, OnChange: func() error { return nil },
	})
	return w
}

func (w *world) pass(t *testing.T, span time.Duration, each func()) {
	const step = 5 * time.Millisecond
	for range span / step {
		w.clock.Advance(step)
		if err := w.Work(); err != nil {
			t.Fatal(err)
		}
		each()
	}
}

func TestFewTargetsNeedNoAgenda(t *testing.T) {
	if a := New(Config{Places: make([]cfg.Node, Few)}); a != nil || !a.Has(3) || !a.IsBroad() || a.Work() != nil {
		t.Error("it has one")
	}
}

func TestStuckGroupsGetTimeByTheirPromise(t *testing.T) {
	w := newWorld(false)
	var steps [4]int
	broad := 0
	w.pass(t, time.Minute, func() {
		if w.IsBroad() {
			broad++
			return
		}
		for function := range steps {
			if w.Has(8 * function) {
				steps[function]++
			}
		}
	})
	if steps[2] == 0 || steps[0] < 4*steps[2] || steps[1] < 4*steps[2] || steps[3] > 0 || broad < 2400 || broad > 4000 {
		t.Errorf("the groups have had %v steps, and all at once %d", steps, broad)
	}
}

func TestAGroupStaysWhileItMovesAndGoesOnceItIsReached(t *testing.T) {
	w := newWorld(false)
	for w.IsBroad() {
		w.pass(t, 5*time.Millisecond, func() {})
	}
	changes := w.Changes()
	w.pass(t, 5*time.Second, func() { w.blocked[0].NearerAt++ })
	if w.Changes() != changes || !w.Has(0) || w.Has(8) {
		t.Fatal("a group that comes nearer was left")
	}
	for i := range 8 {
		w.reached[i] = true
	}
	w.pass(t, 50*time.Millisecond, func() {})
	if w.Changes() != changes+1 || w.Has(0) {
		t.Error("a group that is reached was kept")
	}
}

func TestReachedTargetsAreBrokenInTurn(t *testing.T) {
	w := newWorld(true)
	w.reached[0], w.reached[8] = true, true
	var steps [2]int
	w.pass(t, time.Minute, func() {
		for function := range steps {
			if w.Has(8 * function) {
				steps[function]++
			}
		}
	})
	if steps[0] < 300 || steps[1] < 300 || steps[0]+steps[1] > 1500 {
		t.Errorf("they have had %v steps of 12000", steps)
	}
}
