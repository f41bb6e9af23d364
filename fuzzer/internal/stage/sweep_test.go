package stage

import (
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

func TestSweepsAtATargetLeaveTimeForThoseOfNewCode(t *testing.T) {
	b := newBench(t, "a b", func([]byte, *fake.Run) {})
	b.tokens, b.entry.Index, b.entry.Root = [][]byte{[]byte("word")}, 1, &queue.Entry{}
	s := newSweep(b.tools)
	if !s.Wants(b.turnAt(start)) {
		t.Fatal("an entry at an obstacle is not wanted")
	}
	s.aimed.spent = time.Hour
	if s.Wants(b.turnAt(start)) {
		t.Error("it is wanted beyond the share")
	}
	b.entry.Fresh = []cfg.Node{cfg.Node(start)}
	if !s.Wants(b.turn()) {
		t.Error("its new code has to wait too")
	}
}
