package waypoints

import (
	"slices"
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/binary/program"
)

type ran map[cfg.Node]bool

func (r ran) Covered(n cfg.Node) bool { return r[n] }
func (r ran) Growth() int             { return len(r) }

func (r ran) IsTelling(n cfg.Node) bool { return r[n] && !r[everyInput] }

// everyInput has run, where all that has run is run by every input.
const everyInput cfg.Node = 0

const handler, taker, sibling cfg.Node = 1, 2, 3

func newFinder(blocks int, cover ran, timer clock.Clock) *Finder {
	model := &pointers.Model{Functions: []*pointers.Function{
		{Entry: handler, Takers: []cfg.Node{taker}, Kin: []cfg.Node{sibling}, InCode: true},
	}}
	return New(Config{blocks, func() *pointers.Model { return model }, func() []cfg.Edge { return nil }, cover, timer})
}

func TestTheAddressIsTakenFirst(t *testing.T) {
	cover := ran{}
	w := newFinder(4, cover, &clock.Virtual{})
	if next := w.Hints().Next[handler]; !slices.Equal(next, []cfg.Node{taker}) {
		t.Errorf("at first, %v must run", next)
	}
	cover[taker], cover[sibling] = true, true
	if next := w.Hints().Next[handler]; len(next) > 0 {
		t.Errorf("once it is taken, %v must run", next)
	}
	want := []program.Obstacle{
		{Branch: taker, Missed: handler, Distance: 5 + takerDistance}, {Branch: sibling, Missed: handler, Distance: 5 + kinDistance},
	}
	if got := w.Obstacles([]int32{handler: 5}); !slices.Equal(got, want) {
		t.Errorf("the obstacles are %+v", got)
	}
	cover[everyInput] = true
	if got := w.Obstacles([]int32{handler: 5}); len(got) > 0 {
		t.Errorf("what every input runs gives %+v", got)
	}
}

func TestALargeProgramStartsWithoutHints(t *testing.T) {
	timer := &clock.Virtual{}
	w := newFinder(1_000_000, ran{}, timer)
	if w.Hints().Count != 0 {
		t.Error("it waits for the model at once")
	}
	timer.Advance(time.Minute)
	if w.Hints().Count != 1 {
		t.Error("it never takes the model")
	}
}
