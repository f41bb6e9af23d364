package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

func guided(t *testing.T, seed string) *bench {
	b := newBench(t)
	b.sh(`gcc -O2 -w $DATA/programs/guided.c -o program; sieverw rewrite program; mkdir seeds`)
	b.write("seeds/seed", seed)
	return b
}

func TestRunsTripOnTheLikelyWayAndByTheirCaller(t *testing.T) {
	t.Parallel()
	b := guided(t, "AAAAAAAA")
	for situation, goal := range map[string]string{"pointer": "hidden", "twice": "inside"} {
		tripped := func(flags ...string) uint64 {
			b.sh("rm -rf out")
			return b.fuzz(5000, append(flags, "-t", goal, "-i", "seeds", "program.sieve", situation, "@@")...).TrippedRuns
		}
		if with, without := tripped(), tripped("--without", "tripwires"); with < 3500 || without != 0 {
			t.Errorf("%s: %d of 5000 runs trip, and %d without tripwires", situation, with, without)
		}
		if plain := tripped("--without", "forecast"); situation == "twice" && plain != 0 {
			t.Errorf("%d runs trip with no forecast, so the test shows nothing", plain)
		}
	}
}

func TestOrderedTargetsCountOnlyInTheirOrder(t *testing.T) {
	t.Parallel()
	b := guided(t, "doneinit....done")
	order := []string{"--ordered", "-t", "begin", "-t", "finish", "-t", "finish", "-t", "begin"}
	s := b.fuzz(100_000, append(order, "--stop-on", "reach", "-i", "seeds", "program.sieve", "commands", "@@")...)
	if !s.Reached || len(s.Targets) != 4 || s.Targets[0].Input == "" {
		t.Fatalf("%+v", s)
	}
	for _, input := range append(b.inputs(corpus.Reached), s.Targets[0].Input) {
		b.expect(b.must("./program", "commands", input), `^begun\nfinished\nfinished\nbegun\n$`)
	}
	b.expect(b.must(sieverw, "replay", "--json", "--campaign", "out", "seeds/seed"), `"reached": \[\]`)
	b.expect(b.must(sieverw, "replay", "--json", s.Targets[0].Input), `"reached": \[\s*"begin"`)
}

func TestAnImpossibleOrderIsExplained(t *testing.T) {
	t.Parallel()
	b := guided(t, "word")
	s := b.fuzz(3000, "--ordered", "-t", "spelled", "-t", "checked", "-i", "seeds", "--", "program.sieve", "option", "@@", "--check")
	if s.Reached || s.Targets[0].Reached || s.Targets[1].Blocked == nil {
		t.Fatalf("%+v", s)
	}
	b.expect(s.Targets[1].Blocked.Advice, "never after spelled")
}

func TestAdviceSaysWhenNoInputCanHelp(t *testing.T) {
	t.Parallel()
	b := guided(t, "A")
	s := b.fuzz(100_000, "-t", "checked", "-t", "early", "-t", "spelled", "-t", "hidden", "-i", "seeds", "--", "program.sieve", "option", "@@", "--fast")
	checked, early := s.Targets[0].Blocked, s.Targets[1].Blocked
	if !s.Targets[2].Reached || s.Targets[2].Blocked != nil || checked == nil || early == nil || checked.ByInput || early.ByInput {
		t.Fatalf("%+v", s.Targets)
	}
	b.expect(checked.Function+": "+checked.Advice, "^with_option: no input was seen to change")
	b.expect(early.Function+": "+early.Advice, `^main: it runs before the program reads its input.*"--early"`)
	b.must("test", "-f", checked.Input)
	b.must(sieverw, "report", "out", "-o", "page.html")
	b.expect(b.read("page.html"), "no input was seen to change")

	b.sh("rm -rf out")
	s = b.fuzz(20_000, "-t", "inside", "-i", "seeds", "program.sieve", "twice", "@@")
	if blocked := s.Targets[0].Blocked; blocked == nil || !blocked.ByInput || blocked.Function != "process" {
		t.Errorf("%+v", blocked)
	}
}

func TestAReportOfAUseAfterFreeSteersThroughItsStacks(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh(`gcc -O1 -g -w -fno-omit-frame-pointer -fsanitize=address $DATA/programs/stale.c -o judge; printf makelenddropshow > proof; ./judge proof 2> report || true
		gcc -O2 -g -w $DATA/programs/stale.c -o program; sieverw rewrite program --heap-checks; mkdir seeds; printf showdroplendmake > seeds/seed`)
	p, err := program.Open(b.path("program.sieve"))
	b.check(err)
	targets, err := target.Resolve(p, []string{"trace:" + b.path("report")})
	b.check(err)
	var way []string
	for _, places := range targets[0].Way {
		way = append(way, p.Label(places[0].Node))
	}
	if !slices.Equal(way, strings.Fields("main make main drop main")) {
		t.Errorf("the way is %v", way)
	}
	if s := b.fuzz(100_000, "-t", "trace:report", "--stop-on", "crash", "-i", "seeds", "program.sieve", "@@"); s.Crashes != 1 {
		t.Errorf("%+v", s)
	}
}
