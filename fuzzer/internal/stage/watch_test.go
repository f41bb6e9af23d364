package stage

import (
	"bytes"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// readsSettings compares the width that an earlier record has set, when it comes to a record that draws.
func readsSettings(in []byte, run *fake.Run) {
	width := uint64(1)
	for record := range bytes.SplitSeq(in, []byte(";")) {
		switch string(record) {
		case "set the width":
			width = 32
		case "draw":
			run.Equal(0, 4, width, 200)
		}
	}
}

func TestAChangeThatHasLostASettingIsTriedAfterIt(t *testing.T) {
	for _, structure := range []bool{true, false} {
		b := newBench(t, "name;draw;end", readsSettings, hooks.Comparison{Constant: true})
		b.tools.Structure, b.entry.Root = structure, &queue.Entry{}
		b.entry.Root.Data = []byte("name;set the width;end")
		b.tools.Motion.Doubt(motion.Doubt{Branch: cfg.Node(start), Counter: start})
		for w := newWatch(b.tools); w.Wants(b.turn()); {
			b.check(w.Run(b.turn()))
		}
		moves := b.tools.Motion.Verdict(cfg.Node(start)) == motion.Moves
		if moves != structure || structure != (len(b.movers) == 1) || structure && b.movers[0] != "name;set the width;draw;end" {
			t.Errorf("with structure %v: moves %v, and kept %q", structure, moves, b.movers)
		}
	}
}
