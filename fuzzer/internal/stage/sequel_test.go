package stage

import (
	"bytes"
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
)

func TestSequelFinishesATokenOnce(t *testing.T) {
	b := newBench(t, "a &who; b", func(in []byte, run *fake.Run) {
		if bytes.Contains(in, []byte("&#1;")) {
			run.Hit(goal)
		}
	})
	begun := &queue.Entry{Entry: corpus.Entry{Data: []byte("a &#ho; b"), Trace: abi.TraceOf(abi.NewHit(marked, 1))}}
	b.tools.Queue.Add(begun, queue.Origin{Parent: b.entry})
	s := newSequel(b.tools)
	if !s.Wants(b.turn()) {
		t.Fatal("the entry is not wanted")
	}
	b.check(s.Run(b.turn()))
	if len(b.found) != 1 || s.Wants(b.turn()) {
		t.Errorf("%d finds; wanted again: %v", len(b.found), s.Wants(b.turn()))
	}
}

// farther is a guide to which each block is as far as its number.
type farther struct{ *bench }

func (farther) Distance(n cfg.Node) int32 { return int32(n) }

func TestSequelTakesTheNearestEntriesFirstAndThenTheNewest(t *testing.T) {
	b := newBench(t, "a", func([]byte, *fake.Run) {})
	b.tools.Guide = farther{b}
	for i, distance := range []cfg.Node{9, 2, 1, 1, 8} {
		trace := abi.TraceOf(abi.NewHit(marked+abi.Counter(i), 1))
		b.tools.Queue.Add(&queue.Entry{Entry: corpus.Entry{Data: []byte("ab"), Trace: trace}, Fresh: []cfg.Node{distance}}, queue.Origin{Parent: b.entry})
	}
	var order []int
	for s := newSequel(b.tools); s.Wants(b.turn()); {
		order = append(order, s.take().Index)
	}
	if want := []int{3, 4, 2, 5, 1}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}
