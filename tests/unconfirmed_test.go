package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

// suspects rewrites the program whose findings are easy to lose, and writes a seed for each text.
func suspects(t *testing.T, seeds ...string) *bench {
	b := newBench(t)
	b.sh("gcc -O1 -w $DATA/programs/suspects.c -o program; sieverw rewrite program")
	info, err := os.Stat(b.path("program"))
	b.check(err)
	t.Setenv("ORIGINAL_SIZE", fmt.Sprint(info.Size()))
	for i, seed := range seeds {
		b.write(fmt.Sprint("seeds/", i), seed)
	}
	return b
}

// The seed in the middle is a modest one. If that too wanted more than the limit, the campaign would give it room.
func TestFalseAlarmsHideNoCrashAtTheirPlace(t *testing.T) {
	for _, seeds := range [][]string{
		{"\x01", "\x1e", "\x3c", "\x010", "\x011", "\x1e1", "\x1e2", "\x1e3", "\x1e4"},
		{"\x01", "\x02", "\x1e"},
	} {
		b := suspects(t, seeds...)
		s := b.fuzz(3000, "-i", "seeds", "program.sieve", "allocates", "@@")
		if s.Crashes != 1 || s.UnconfirmedSaved == 0 || s.UnconfirmedSaved != len(b.inputs(corpus.Unconfirmed)) {
			t.Fatalf("%+v", s)
		}
		b.expect(b.inputs(corpus.Unconfirmed)[0], "kind:crash,why:memory-limit")
		if o := b.run("./program", "allocates", b.inputs(corpus.Crashes)[0]); o.code != -1 {
			t.Errorf("the crash gives %+v by hand", o)
		}
	}
}

func TestEveryLoopIsAHang(t *testing.T) {
	b := suspects(t, "A")
	if s := b.fuzz(2000, "-i", "seeds", "--timeout=60ms", "program.sieve", "loops", "@@"); s.Hangs != 3 || s.Unconfirmed != 0 {
		t.Errorf("%+v", s)
	}
}

func TestAHangThatIsUntriedAtTheEndIsKept(t *testing.T) {
	b := suspects(t, "A")
	// The campaign is stopped as soon as the loop has timed out, which is seconds before its trial can end.
	b.write("seeds/slow", "1")
	c := b.start(sieverw, "fuzz", "-o", "out", "-i", "seeds", "program.sieve", "loops", "@@")
	b.eventually("the loop has run", func() bool { return b.status("out").Runs >= 2 })
	b.check(c.Process.Signal(os.Interrupt))
	b.check(c.Wait())
	if s := b.status("out"); s.Hangs+s.Unconfirmed == 0 {
		t.Fatalf("%+v", s)
	}
	s := b.fuzz(100, "--timeout=60ms", "program.sieve", "loops", "@@")
	if s.Hangs == 0 || len(b.inputs(corpus.Unconfirmed)) != s.UnconfirmedSaved || b.read(b.inputs(corpus.Hangs)[0]) != "1" {
		t.Errorf("after resuming: %+v", s)
	}
}

func TestACrashOfTheCopyAloneIsUnconfirmed(t *testing.T) {
	b := suspects(t, "A", "X")
	o := b.run(sieverw, "fuzz", "-o", "out", "-i", "seeds", "--runs", "100", "--seed", "1", "program.sieve", "copy", "@@")
	b.expect(o.stderr, `(?s)unconfirmed crash \(original-survives\).*0 crashes, 0 hangs, \d+ unconfirmed.*triage out`)
	b.expect(b.must(sieverw, "triage", "out"), "original-survives|the original survives")
}

func TestACrashOfTheOriginalAloneIsFound(t *testing.T) {
	b := suspects(t, "A", "B", "X", "long enough to be another middle seed", "and one more of them")
	s := b.fuzz(100, "-i", "seeds", "program.sieve", "original", "@@")
	if s.Crashes != 1 || s.Disagreements == 0 || s.Unjudged != 0 || s.Judged < 5+s.Queue {
		t.Errorf("%+v", s)
	}
}

func TestACrashPastATripwireIsFound(t *testing.T) {
	b := suspects(t, "A")
	s := b.fuzz(5000, "-i", "seeds", "-t", "goal", "--without", "shares", "program.sieve", "trips", "@@")
	if s.Crashes != 1 || s.TrippedRuns == 0 || b.read(b.inputs(corpus.Crashes)[0])[0] != 'g' {
		t.Errorf("%+v", s)
	}
}

func TestACopyThatBehavesOtherwiseIsToldOfAtOnce(t *testing.T) {
	b := suspects(t, "A")
	o := b.run(sieverw, "fuzz", "-o", "out", "-i", "seeds", "--runs", "1", "program.sieve", "differs", "@@")
	first, _, _ := strings.Cut(o.stderr, "\n")
	b.expect(first, "the original exits with status 0, but the rewritten program exits with status 1")
}
