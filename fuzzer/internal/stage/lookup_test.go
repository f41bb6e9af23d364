package stage

import (
	"fmt"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// looksUpAFormat compares the first byte of each of a hundred names, and then the whole name. The last is the goal.
func looksUpAFormat(in []byte, run *fake.Run) {
	const formats = 100
	for i := range formats {
		name := string([]byte{byte(i * i % 211)}) + fmt.Sprint("format", i)
		if len(in) > 0 && run.Equal(0, 1, uint64(in[0]), uint64(name[0])) && run.HasPrefix(1, in, name) {
			if i == formats-1 {
				run.Hit(goal)
			}
			return
		}
	}
}

func TestATableOfFirstBytesIsFollowedPastTheSeedsOwnFormat(t *testing.T) {
	b := newBench(t, "\x01format1 and its data", looksUpAFormat, hooks.Comparison{}, hooks.Comparison{})
	b.comparisons[1].Node, b.comparisons[1].Hook.Kind = cfg.Node(goal), abi.HookStrings // the way that the first leads to
	b.solve()
	if len(b.found) != 1 {
		t.Errorf("%d finds in %d runs", len(b.found), b.runner.Ran)
	}
}

func TestACounterIsNoLookup(t *testing.T) {
	b := newBench(t, "a", func([]byte, *fake.Run) {}, hooks.Comparison{})
	for step, want := range map[string]int{"even": 0, "uneven": 1} {
		log := make([]abi.Compare, 2*leastLookedUp)
		for i := range log {
			log[i].Size, log[i].A[0], log[i].B[0] = 1, byte(3*i+want*i*i), 'x'
		}
		if got := len(b.tools.lookupsIn(log)); got != want {
			t.Errorf("%s steps make %d lookups", step, got)
		}
	}
}
