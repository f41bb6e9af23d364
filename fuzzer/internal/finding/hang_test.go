package finding

import (
	"slices"
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/internal/abi"
)

// loops hangs in a loop of its own for each first byte. "slow" only outlasts a run's timeout, and "stuck" hangs
// only in the snapshot.
func loops(input string, run *fake.Run) {
	run.Hit(abi.Counter(input[0]))
	if (input != "slow" || run.Options.Timeout == MinTimeout) && (input != "stuck" || !run.Options.Fresh) {
		run.Hang()
	}
}

func TestASearchThatFindsNothingHasTimeForEveryHang(t *testing.T) {
	b := newBench(t, loops, survives)
	b.mutants("a", "b", "a again", "c", "d")
	b.search(5*time.Second, b.idle)
	b.expect("hangs: a", "hangs: b", "hangs: c", "hangs: d")
}

func TestASearchThatFindsLeavesHangsUntried(t *testing.T) {
	b := newBench(t, loops, survives)
	b.mutants("a", "b", "c")
	b.search(10*time.Second, b.finding)
	b.interrupt()
	b.expect("hangs: a", "hang untried: b", "hang untried: c")
}

func TestASlowRunIsNoFindingAndHidesNone(t *testing.T) {
	b := newBench(t, loops, survives)
	b.mutants("slow")
	b.search(time.Second, b.idle)
	b.mutants("so is this")
	b.search(time.Second, b.idle)
	b.expect("hangs: so is this")
	if !slices.Equal(b.reviewed, []string{"slow"}) {
		t.Errorf("reviewed %q", b.reviewed)
	}
}

func TestAHangOfTheSnapshotAloneIsUnconfirmed(t *testing.T) {
	b := newBench(t, loops, survives)
	b.mutants("stuck")
	b.check(b.examiner.Finish(true))
	b.expect("hang not-repeated: stuck")
}

func TestHangsBeyondThoseThatMayWaitAreSaved(t *testing.T) {
	b := newBench(t, loops, survives)
	for first := range byte(maxSlow + 5) {
		b.mutants(string([]byte{first + 1}))
	}
	b.search(time.Millisecond, b.finding)
	if len(b.files) != 5 || len(b.examiner.slow) != maxSlow {
		t.Errorf("%d saved, and %d waiting", len(b.files), len(b.examiner.slow))
	}
}
