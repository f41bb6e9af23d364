package tests

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

// Runs, not seconds, are counted, so the result is the same on every machine that has the same build of the program.
func TestDirectionReachesInFewerRuns(t *testing.T) {
	const budget, trials = 150_000, 3
	b, command, seeds := prepare(t, "xmllint")
	median := func(mode string) uint64 {
		var runs []uint64
		for seed := range trials {
			b.check(os.RemoveAll(b.path("out")))
			b.run(append([]string{sieverw, "fuzz", "-o", "out", "-i", seeds, "--seed", fmt.Sprint(seed), "--runs", fmt.Sprint(budget),
				"--tripwires", mode, "--stop-on", "reach", "-t", "libxml2.so.2:xmlParseNotationDecl", "--"}, command...)...)
			runs = append(runs, b.status("out").Runs)
		}
		slices.Sort(runs)
		t.Logf("%s: %v runs", mode, runs)
		return runs[trials/2]
	}
	if on, off := median("on"), median("off"); on == 0 || 2*on > off {
		t.Errorf("direction needs %d runs, and no direction %d", on, off)
	}
}

func TestANegativeBoundBeforeASwitchStallsNothing(t *testing.T) {
	b := suspects(t, "AAAAAAAA")
	if s := b.fuzz(2000, "-i", "seeds", "program.sieve", "switches", "@@"); s.Runs != 2000 {
		t.Errorf("%+v", s)
	}
}

// The examples may use nothing that a program in another module cannot.
func TestExamplesWorkFromAnotherModule(t *testing.T) {
	b := newBench(t)
	b.sh(`mkdir fuzzer rewriter; ln -s $ROOT/examples .; cp $ROOT/go.sum .
		for p in fuzzer rewriter; do cp $ROOT/$p/example_test.go $p; done
		sed 's,^module .*,module example.test/user,' $ROOT/go.mod > go.mod
		go mod edit -require github.com/sieverw/sieverw@v0.0.0 -replace github.com/sieverw/sieverw=$ROOT`)
	b.expect(b.must("go", "test", "-p", "1", "-v", "./fuzzer", "./rewriter"), `(?s)PASS: ExampleRun.*PASS: ExampleRewrite.*PASS: ExampleLoadGraph`)
}
