package tests

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sieve"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// generate writes a program whose functions call later ones in every way there is. A step runs if the next input byte is odd.
func generate(t *rapid.T) string {
	const functions = 9
	var source strings.Builder
	source.WriteString(`#include "case.h"
#include <setjmp.h>
#include <signal.h>
#include <pthread.h>
static jmp_buf *outer; static volatile unsigned at;
#define NEXT (in[at++ % 64] & 1)
KEEP void goal(void) { GOAL; }
`)
	steps := []string{
		"%s();", "%s();", "return %s();", "while (NEXT && at < 64) %s();", "{ static void (*volatile p)() = %s; p(); }",
		"{ static void (*volatile p)() = %s; return p(); }", "{ char a[2]; qsort(a, 2, 1, (void *)%s); }", "atexit(%s);",
		"{ jmp_buf here, *old = outer; outer = &here; if (setjmp(here)) { outer = old; goal(); } else %s(); outer = old; }",
		"if (outer) longjmp(*outer, 1); else %s();", "{ %s(); exit(0); }", "{ signal(SIGUSR1, (void *)%s); raise(SIGUSR1); }",
		"{ pthread_t t; jmp_buf *old = outer; outer = 0; pthread_create(&t, 0, (void *)%s, 0); pthread_join(t, 0); outer = old; }",
	}
	// Signals and threads disarm the sound set, so most programs go without.
	steps = steps[:len(steps)-rapid.SampledFrom([]int{2, 2, 2, 0}).Draw(t, "ordered")]
	for f := functions; f >= 0; f-- {
		fmt.Fprintf(&source, "KEEP void f%d(void) { sink += %[1]d;\n", f)
		for range rapid.IntRange(min(functions-f, 1), min(functions-f, 4)).Draw(t, "steps") {
			callee := fmt.Sprint("f", rapid.IntRange(f+1, functions).Draw(t, "callee"))
			if rapid.IntRange(0, 11).Draw(t, "target") == 5 || f == functions/2 {
				callee = "goal"
			}
			fmt.Fprintf(&source, "  if (NEXT) { "+rapid.SampledFrom(steps).Draw(t, "step")+" }\n", callee)
		}
		source.WriteString("}\n")
	}
	return source.String() + "int main(int argc, char **argv) { load(argv[1]); f0(); f1(); f7(); }\n"
}

func TestTripwiresTripNoReach(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.shrinktime": "5s",
		"rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	b, reaches, trips := newBench(t), 0, [sieve.Armings]int{}
	rapid.Check(t, func(r *rapid.T) {
		b.write("program.c", generate(r))
		build := rapid.SampledFrom([]string{"-O0", "-O2", "-Os -fno-plt", "-O2 -static", "-O2 -no-pie"}).Draw(r, "build")
		b.sh(`gcc %s -w -pthread -U_FORTIFY_SOURCE -I$DATA/cases program.c -o full; strip full -o program
			sieverw rewrite program`, build)
		p, err := program.Open(b.path("program.sieve"))
		b.check(err)
		targets, err := target.Resolve(p, []string{b.symbols("full")["goal"]})
		b.check(err)
		s, err := replay.Start(p, executor.Invocation{Name: "program", Args: []string{"@@"}}, targets, time.Second)
		b.check(err)
		defer s.Close()
		inputs := rapid.SliceOfN(rapid.SliceOfN(rapid.ByteRange(0, 1), 24, 24), 240, 240).Draw(r, "inputs")
		reached := make([]bool, len(inputs))
		for i, input := range inputs {
			unarmed, err := s.Observe(input, false)
			b.check(err)
			reached[i] = len(unarmed.Reached) > 0
			reaches += len(unarmed.Reached)
		}
		// The sound set needs no edges. The observed set must let through the runs whose edges it has.
		for arming, edges := range [][]cfg.Edge{sieve.Sound: nil, sieve.Usual: s.Executor.Edges()} {
			options := executor.Options{Arm: s.Arm(edges).Arm(sieve.Arming(arming)), Timeout: time.Second}
			for i, input := range inputs {
				armed, err := s.Executor.RunOne(input, options)
				b.check(err)
				if reached[i] && armed.Facts&abi.FactReached == 0 {
					where := p.Label(s.Executor.TrippedAt(armed))
					r.Fatalf("with arming %d, %v trips in %s:\n%s", arming, input, where, b.read("program.c"))
				}
				if armed.Status == abi.StatusTripped {
					trips[arming]++
				}
			}
		}
	})
	if reaches < 200 || trips[sieve.Sound] < 200 || trips[sieve.Usual] < 200 {
		t.Errorf("with %d reaches and %v trips, the test shows too little", reaches, trips)
	}
}
