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
KEEP void idle(void) { sink++; }
`)
	steps := []string{
		"%s();", "%s();", "return %s();", "while (NEXT && at < 64) %s();", "{ static void (*volatile p)() = %s; p(); }",
		"{ static void (*volatile p)() = %s; return p(); }", "{ char a[2]; qsort(a, 2, 1, (void *)%s); }", "atexit(%s);",
		"{ jmp_buf here, *old = outer; outer = &here; if (setjmp(here)) { outer = old; goal(); } else %s(); outer = old; }",
		"{ static void (*const t[])() = {idle, %s, idle}; t[NEXT](); }", "{ static void (*const t[])() = {%s, idle}; t[sink >> 40](); }",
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

// concurrentPrelude lets threads, a pool and a handler run in any order and still do the same: each reads the input
// from a place of its own, and the first thread waits for them all before it exits.
const concurrentPrelude = `#include "case.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
static sem_t ended, gate, asked; static int begun, done;
static __thread volatile unsigned at, first;
#define NEXT (in[at++ % 24] & 1)
#define BEGIN __atomic_add_fetch(&begun, 1, __ATOMIC_SEQ_CST)
#define START(routine) { pthread_t t; BEGIN; pthread_create(&t, 0, routine, (void *)(long)(at + 7)); pthread_detach(t); }
#define SETTLE while (first && done < __atomic_load_n(&begun, __ATOMIC_SEQ_CST)) done += !sem_wait(&ended);
#define DEFINE(f) \
  KEEP void *f##_joined(void *place) { at = (long)place; f(); return 0; } \
  KEEP void *f##_free(void *place) { at = (long)place; f(); sem_post(&ended); return 0; } \
  KEEP void *f##_gated(void *place) { at = (long)place; sem_wait(&gate); f(); sem_post(&ended); return 0; } \
  KEEP void f##_handler(int number) { first = 0; f(); first = 1; }
KEEP void goal(void) { GOAL; }
KEEP void idle(void) { sink++; }
DEFINE(goal)
`

// generateConcurrent writes a program whose functions start threads, feed a pool, and install and raise a signal.
func generateConcurrent(t *rapid.T) string {
	const functions = 6
	steps := []string{
		"%s();", "return %s();", "START(%s_free)", "START(%s_free)", "START(%s_gated) idle(); sem_post(&gate);",
		"pthread_t t; pthread_create(&t, 0, %s_joined, (void *)(long)at); pthread_join(t, 0);",
		"if (first) signal(SIGUSR1, %s_handler);", "%s(); if (first) raise(SIGUSR1);",
		"%s(); if (first) { BEGIN; sem_post(&asked); }", "if (first) { SETTLE idle(); exit(0); } %s();",
	}
	var source strings.Builder
	source.WriteString(concurrentPrelude)
	for f := functions; f >= 0; f-- {
		fmt.Fprintf(&source, "KEEP void f%d(void) { sink += %[1]d;\n", f)
		for range rapid.IntRange(min(functions-f, 1), min(functions-f, 3)).Draw(t, "steps") {
			callee := fmt.Sprint("f", rapid.IntRange(f+1, functions).Draw(t, "callee"))
			if f == functions/2 {
				callee = "goal"
			}
			fmt.Fprintf(&source, "  if (NEXT) { "+rapid.SampledFrom(steps).Draw(t, "step")+" }\n", callee)
		}
		fmt.Fprintf(&source, "}\nDEFINE(f%d)\n", f)
	}
	startPool := rapid.Permutation([]string{"", "pthread_create(&t, 0, pool, 0);"}).Draw(t, "when")
	fmt.Fprintf(&source, `KEEP void *pool(void *unused) { for (;; sem_post(&ended)) { sem_wait(&asked); at = 5; f%d(); } }
int main(int argc, char **argv) {
  pthread_t t; first = 1; signal(SIGUSR1, SIG_IGN); sem_init(&ended, 0, 0); sem_init(&gate, 0, 0); sem_init(&asked, 0, 0);
  %s load(argv[1]); %s
  f0(); if (NEXT) START(f3_free) f1(); SETTLE idle();
}
`, rapid.IntRange(2, functions).Draw(t, "pool"), startPool[0], startPool[1])
	return source.String()
}

// soundness runs generated programs unarmed and armed. No input that reaches the target may trip before it.
type soundness struct {
	*bench
	inputs  int
	fresh   []bool // the executors to try
	reaches int
	trips   map[string]int // by set
}

func (c *soundness) checkAll(t *testing.T, programs int, generate func(*rapid.T) string) {
	c.trips = map[string]int{}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": fmt.Sprint(programs), "rapid.shrinktime": "5s",
		"rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(r *rapid.T) { c.checkProgram(r, generate(r)) })
}

func (c *soundness) checkProgram(r *rapid.T, source string) {
	c.write("program.c", source)
	build := rapid.SampledFrom([]string{"-O0", "-O2", "-Os -fno-plt", "-O2 -static", "-O2 -no-pie"}).Draw(r, "build")
	c.sh(`gcc %s -w -pthread -U_FORTIFY_SOURCE -I$DATA/cases program.c -o full; strip full -o program
		sieverw rewrite program`, build)
	p, err := program.Open(c.path("program.sieve"))
	c.check(err)
	targets, err := target.Resolve(p, []string{c.symbols("full")["goal"]})
	c.check(err)
	s, err := replay.Start(p, executor.Invocation{Name: "program", Args: []string{"@@"}}, targets, time.Second)
	c.check(err)
	defer s.Close()
	inputs := rapid.SliceOfN(rapid.SliceOfN(rapid.ByteRange(0, 1), 24, 24), c.inputs, c.inputs).Draw(r, "inputs")
	reached, hits := make([]bool, len(inputs)), make([]byte, p.Counters)
	for i, input := range inputs {
		unarmed, err := s.Observe(input, false)
		c.check(err)
		reached[i] = len(unarmed.Reached) > 0
		c.reaches += len(unarmed.Reached)
		for hit := range unarmed.Trace.Hits() {
			hits[hit.Counter()] = 1
		}
	}
	// The sound set needs no edges. The others must let through the runs whose edges and coverage they have.
	edges := s.Executor.Edges()
	for _, set := range []string{"sound", "observed", "likely"} {
		var arm uint32
		switch set {
		case "sound":
			arm = s.Arm(nil).Arm(sieve.Sound)
		case "observed":
			arm = s.Arm(edges).Arm(sieve.Usual)
		default:
			arm = armLikely(s, edges, hits)
		}
		for _, fresh := range c.fresh {
			for i, input := range inputs {
				armed, err := s.Executor.RunOne(input, executor.Options{Arm: arm, Fresh: fresh, Timeout: time.Second})
				c.check(err)
				if armed.Status == abi.StatusTripped {
					c.trips[set]++
				}
				if reached[i] && armed.Facts&abi.FactReached == 0 {
					where := p.Label(s.Executor.TrippedAt(armed))
					r.Fatalf("built with %s, under the %s set, fresh %t, %v trips in %s:\n%s", build, set, fresh, input, where, source)
				}
			}
		}
	}
}

func armLikely(s *replay.Session, edges []cfg.Edge, hits []byte) uint32 {
	coverage, tripwires := s.Program.NewCoverageMap(), s.Arm(edges)
	evidence := coverage.Evidence(hits)
	tripwires.Foresee(cfg.Guess{Ran: func(n cfg.Node) bool { return evidence[n] != program.NoCounter }, Untaken: coverage.Untaken(hits)})
	tripwires.Analyse()
	tripwires.Plan().ApplyTo(s.Executor)
	return tripwires.Arm(sieve.Usual)
}

func TestTripwiresTripNoReach(t *testing.T) {
	c := soundness{bench: newBench(t), inputs: 240, fresh: []bool{false}}
	c.checkAll(t, 60, generate)
	if c.reaches < 200 || c.trips["sound"] < 200 || c.trips["observed"] < 200 || c.trips["likely"] <= c.trips["observed"] {
		t.Errorf("with %d reaches and %v trips, the test shows too little", c.reaches, c.trips)
	}
}

var concurrentPrograms = flag.Int("concurrent-programs", 8, "how many programs with threads the test of soundness makes")

func TestTripwiresTripNoReachInAnyThread(t *testing.T) {
	c := soundness{bench: newBench(t), inputs: 60, fresh: []bool{false, true}}
	c.checkAll(t, *concurrentPrograms, generateConcurrent)
	if c.reaches < 40 || c.trips["observed"] < 100 {
		t.Errorf("with %d reaches and %v trips, the test shows too little", c.reaches, c.trips)
	}
	t.Logf("%d reaches, %v trips", c.reaches, c.trips)
}
