package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sieverw/sieverw/fuzzer"
)

// Runs, not seconds, are counted, so the result is the same on every machine that has the same build of the program.
func TestDirectionReachesInFewerRuns(t *testing.T) {
	const budget, trials, lead = 50_000, 3, 2
	b, command, seeds := prepare(t, "xmllint")
	// xmllint parses its input's path, which lies in the campaign's folder. So that must have the same name each time.
	out := filepath.Join(os.TempDir(), "sieverw-test-of-direction")
	t.Cleanup(func() { b.check(os.RemoveAll(out)) })
	b.check(os.Symlink(out, b.path("out")))
	campaign := func(mode string, seed int, runs uint64) *fuzzer.Status {
		b.check(os.RemoveAll(out))
		b.run(append([]string{sieverw, "fuzz", "-o", out, "-i", seeds, "--seed", fmt.Sprint(seed), "--runs", fmt.Sprint(runs),
			"--tripwires", mode, "--stop-on", "reach", "-t", "libxml2.so.2:xmlParseEnumerationType", "--"}, command...)...)
		return b.status("out")
	}
	for seed := range trials {
		on := campaign("on", seed, budget)
		off := campaign("off", seed, lead*on.Runs)
		t.Logf("seed %d: %d runs with direction", seed, on.Runs)
		if !on.Reached || off.Reached || off.Runs != lead*on.Runs {
			t.Errorf(
				"seed %d: reached with direction: %v in %d runs; without: %v in %d",
				seed,
				on.Reached,
				on.Runs,
				off.Reached,
				off.Runs,
			)
		}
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
	b.expect(
		b.must("go", "test", "-p", "1", "-v", "./fuzzer", "./rewriter"),
		`(?s)PASS: ExampleRun.*PASS: ExampleRewrite.*PASS: ExampleLoadGraph`,
	)
}
