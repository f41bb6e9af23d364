package tests

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

func stalling(t *testing.T) *bench {
	b := newBench(t)
	b.sh("gcc -O1 -w -s $DATA/programs/stalls.c -o program; sieverw rewrite program")
	return b
}

func TestSlowMutantsAreCutAndHideNothing(t *testing.T) {
	t.Parallel()
	b := stalling(t)
	b.write("seed", "b")
	c := b.start(sieverw, "fuzz", "-i", "seed", "-o", "out", "--seed", "1", "--timeout", "300ms", "program.sieve", "slow", "@@")
	b.eventually("the crash and the hang are found", func() bool {
		s := b.status("out")
		return s.Crashes == 1 && s.Hangs == 1
	})
	b.check(c.Process.Signal(syscall.SIGINT))
	b.check(c.Wait())
	if s := b.status("out"); s.CutRuns == 0 || b.read(b.inputs(corpus.Hangs)[0])[0] != 'e' {
		t.Errorf("it ended as %+v", s)
	}
}

func TestATrialOfAnHourHoldsNothingUp(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	c := b.start(sieverw, "fuzz", "-i", "seeds", "-o", "out", "--seed", "1", "--timeout", "1h", "program.sieve", "hangs", "@@")
	b.eventually("a mutant is cut", func() bool { return b.status("out").CutRuns > 0 })
	b.goesOn()
	b.check(c.Process.Signal(syscall.SIGINT))
	b.check(c.Wait())
	b.expect(strings.Join(b.inputs(corpus.Unconfirmed), " "), "kind:hang,why:untried")
	b.noProcessIsLeft()
}

func TestTheQueueOfALargeSeedStaysInProportion(t *testing.T) {
	t.Parallel()
	b := stalling(t)
	const size = 1 << 20
	b.write("seed", strings.Repeat("\x00", size))
	s, total := b.fuzz(5000, "-i", "seed", "program.sieve", "counts", "@@"), 0
	for _, path := range b.inputs(corpus.Queued) {
		total += len(b.read(path))
	}
	if s.Queue < 60 || total > 20*size {
		t.Errorf("%d entries have %d bytes", s.Queue, total)
	}
}
