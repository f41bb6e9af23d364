package stage

import (
	"bytes"
	"testing"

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
