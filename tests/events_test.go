package tests

import (
	"regexp"
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

func viewer(t *testing.T) *bench {
	b := newBench(t)
	b.sh("gcc -O1 -w -s $DATA/programs/viewer.c -o program; sieverw rewrite program; printf A > seed; printf X > crash")
	return b
}

func TestAnEventLoopThatNeverExitsGetsItsPipe(t *testing.T) {
	t.Parallel()
	b := viewer(t)
	const runs = 20000
	s := b.fuzz(runs, "-t", "string:the target", "-i", "seed", "program.sieve")
	if !s.Reached || s.Runs != runs || s.Hangs != 0 || s.Executor != "snapshot" || s.ForkRuns != 0 {
		t.Errorf("it ended as %+v", s)
	}
	b.expect(b.must(sieverw, "replay", "seed", "program.sieve"), "only waited")
	b.expect(b.must(sieverw, "replay", "crash", "program.sieve"), "crash: SIGSEGV")
}

func TestAPipeThatWasAskedForIsKept(t *testing.T) {
	t.Parallel()
	b := viewer(t)
	b.expect(b.must(sieverw, "replay", "crash", "program.sieve", "either"), "exit status 0")
	b.expect(b.must(sieverw, "replay", "--stdin-pipe", "crash", "program.sieve", "either"), "crash: SIGSEGV")
	b.expect(b.run(sieverw, "fuzz", "-o", "out", "--stdin-pipe", "program.sieve", "@@").stderr, "leave out @@")

	b.fuzz(20000, "--stdin-pipe", "--executor", "fork", "--stop-on", "crash", "-i", "seed", "program.sieve", "either")
	b.fuzz(10, "program.sieve", "either")
	found := b.inputs(corpus.Crashes)[0]
	b.expect(b.must(sieverw, "replay", found), "crash: SIGSEGV")
	b.must(sieverw, "minimize", found, "-o", "least")
	b.expect(b.read("least"), "^X$")
	repeat := regexp.MustCompile(`d=\$\(mktemp.*`).FindString(b.must(sieverw, "triage", "out"))
	b.expect(b.sh("%s || echo status $?", repeat), "status 139")
}
