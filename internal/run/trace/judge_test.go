package trace

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/rewriter"
)

func withHabits(t testing.TB) (*court, *program.Program) {
	c := newCourt(t)
	c.sh("gcc -O1 -w -pthread $DATA/habits.c -o program")
	return c, c.rewrite(rewriter.Options{})
}

func habit(name string) executor.Invocation {
	return executor.Invocation{Args: []string{name, executor.InputMark}}
}

func TestOnlyTheRealFaultIsACrash(t *testing.T) {
	c, p := withHabits(t)
	for _, name := range []string{
		"none", "reads-status", "traces-itself", "tries-in-child", "mends", "forks", "threads",
		"exits-in-handler", "exits-undeferred", "aborts-in-handler", "raises-again",
	} {
		j := c.judge(p, habit(name))
		if crash, outcome := c.try(j, "A"); crash != nil || outcome.Ending != (Ending{}) {
			t.Errorf("%s: a harmless input gives %+v, %+v", name, crash, outcome)
		}
		crash, _ := c.try(j, "B")
		if crash == nil || crash.Kind != "SIGSEGV" || crash.Stack[0].Function != "bug" ||
			crash.Handled != strings.HasPrefix(name, "exits") {
			t.Errorf("%s: the fault gives %+v", name, crash)
		}
	}
	if crash, _ := c.try(c.judge(p, habit("jumps-out")), "A"); crash != nil {
		t.Errorf("a jump out of the handler gives %+v", crash)
	}
}

func TestProgramThatFindsTheTracer(t *testing.T) {
	c, p := withHabits(t)
	j := c.judge(p, habit("spells-status"))
	if crash, _ := c.try(j, "A"); crash != nil {
		t.Errorf("its answer to the tracer was taken for a crash: %+v", crash)
	}
	if crash, _ := c.try(j, "B"); crash == nil || crash.Kind != "SIGSEGV" {
		t.Errorf("the fault gives %+v", crash)
	}
}

func TestTimeoutCountsFromTheInput(t *testing.T) {
	const lessThanTheStart = 200 * time.Millisecond
	c, p := withHabits(t)
	for _, args := range [][]string{{"slow", executor.InputMark}, {"slow"}} {
		j := c.judge(p, executor.Invocation{Args: args})
		for _, input := range []string{"A", "H"} {
			ending, err := j.Glance([]byte(input), lessThanTheStart)
			if err != nil || ending != (Ending{TimedOut: input == "H"}) {
				t.Errorf("%v on %q: %+v, %v", args, input, ending, err)
			}
		}
	}
}

// Reading an empty standard input is no event, and yet a hang there must not get the allowance of an unknown start.
func TestHangOnEmptyStandardInput(t *testing.T) {
	c, p := withHabits(t)
	j := c.judge(p, executor.Invocation{Args: []string{"none"}})
	ending, err := j.Glance(nil, time.Millisecond)
	if err != nil || !ending.TimedOut || j.runner.startUp == 0 {
		t.Errorf("%+v, %v, after a start of %v", ending, err, j.runner.startUp)
	}
}

func TestAFloodOfThreadsIsStopped(t *testing.T) {
	c, p := withHabits(t)
	ending, err := c.judge(p, habit("none")).Glance([]byte("T"), 10*time.Second)
	if err != nil || ending != (Ending{OutOfMemory: true}) {
		t.Errorf("%+v, %v", ending, err)
	}
}

func TestInterrupt(t *testing.T) {
	c, p := withHabits(t)
	j := c.judge(p, habit("none"))
	time.AfterFunc(50*time.Millisecond, j.Interrupt)
	_, _, during := j.Try([]byte("H"), time.Hour)
	_, after := j.Glance([]byte("A"), time.Hour)
	if !errors.Is(during, executor.ErrInterrupted) || !errors.Is(after, executor.ErrInterrupted) {
		t.Errorf("got %v, and then %v", during, after)
	}
}

func TestRefusalsAreTold(t *testing.T) {
	if missing := sandbox.Missing(); len(missing) > 0 {
		t.Skip(missing)
	}
	c, p := withHabits(t)
	for name, want := range map[string]string{"writes": "a change to " + c.path("mine"), "connects": "a socket"} {
		how := habit(name)
		how.Env = []string{"OUTPUT=" + c.path("mine")}
		if crash, _ := c.try(c.judge(p, how), "A"); crash == nil || !strings.HasSuffix(crash.Title(), "refused it "+want) {
			t.Errorf("%s: %+v", name, crash)
		}
	}
	for name, want := range map[string]bool{"allocates": true, "none": false} {
		how := habit(name)
		how.Policy.Memory = 64 << 20
		if crash, outcome := c.try(c.judge(p, how), "A"); crash != nil || outcome.OverLimit != want || outcome.Refused != nil {
			t.Errorf("%s: %+v, %+v", name, crash, outcome)
		}
	}
}

func TestEachRunHasAnEmptyTmp(t *testing.T) {
	if err := sandbox.NamespaceError(); err != nil {
		t.Skip(err)
	}
	c, p := withHabits(t)
	j := c.judge(p, habit("spools"))
	for range 2 {
		if ending, err := j.Glance([]byte("A"), patience); err != nil || ending != (Ending{}) {
			t.Errorf("%+v, %v", ending, err)
		}
	}
	if _, err := os.Stat("/tmp/habits-spool"); err == nil {
		t.Error("the file is in the real /tmp")
	}
}

// BenchmarkGlance gives the cost of a glance, in starts of the same program by os/exec.
func BenchmarkGlance(b *testing.B) {
	c, p := withHabits(b)
	j := c.judge(p, habit("none"))
	c.sh("printf A > input")
	var glances, starts time.Duration
	for b.Loop() {
		began := time.Now()
		_, err := j.Glance([]byte("A"), patience)
		c.check(err)
		between := time.Now()
		c.check(exec.Command(c.path("program"), "none", c.path("input")).Run())
		glances, starts = glances+between.Sub(began), starts+time.Since(between)
	}
	b.ReportMetric(float64(glances)/float64(starts), "starts/glance")
	b.ReportMetric(float64(b.N)/glances.Seconds(), "glances/s")
}
