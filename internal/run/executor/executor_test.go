package executor

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/rewriter"
)

var patient = Options{Timeout: 5 * time.Second}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// build compiles and rewrites a program of testdata. A dynamic one gets its library as a file of its own.
func build(t *testing.T, compiler, name string) *program.Program {
	t.Helper()
	if _, err := exec.LookPath(strings.Fields(compiler)[0]); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	script := `$CC -shared -fPIC -DLIBRARY "$1" -o libpart.so; $CC $PIE "$1" -o program -L. -lpart -Wl,-rpath,"$PWD"`
	if strings.Contains(compiler, "-static") {
		script = `$CC -c -DLIBRARY "$1" -o part.o; $CC "$1" part.o -o program`
	}
	cc, pie, _ := strings.Cut(compiler, " | ")
	c := exec.CommandContext(t.Context(), "sh", "-ec", script, "sh", must(filepath.Abs("testdata/"+name)))
	c.Dir, c.Env = t.TempDir(), append(os.Environ(), "CC="+cc, "PIE="+pie)
	if out, err := c.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	path := filepath.Join(c.Dir, "program")
	must(rewriter.Rewrite(t.Context(), rewriter.Options{Program: path, Output: path + ".sieve"}))
	return must(program.Open(path + ".sieve"))
}

func start(t *testing.T, c Config, args ...string) *Executor {
	t.Helper()
	how := Invocation{Name: "program", Args: append([]string{InputMark}, args...), Policy: sandbox.Policy{Memory: 1 << 30}}
	c.Workspace = must(NewWorkspace(how, filepath.Join(t.TempDir(), "scratch")))
	c.MaxLen = 1 << 16
	e := must(New(c))
	t.Cleanup(e.Close)
	if err := e.Start(nil); err != nil {
		t.Fatal(err)
	}
	return e
}

func runAll(e *Executor, o Options, inputs ...string) []abi.Run {
	for _, input := range inputs {
		e.Add([]byte(input))
	}
	return must(e.Run(o))
}

func expectEnd(t *testing.T, e *Executor, input string, status, code uint32) {
	t.Helper()
	if run := must(e.RunOne([]byte(input), patient)); run.Status != status || run.Code != code {
		t.Errorf("%q ends with status %d and code %d, want %d and %d", input, run.Status, run.Code, status, code)
	}
}

func eachKind(t *testing.T, p *program.Program, test func(t *testing.T, e *Executor)) {
	for _, kind := range []Kind{Snapshot, Fork} {
		t.Run(string(kind), func(t *testing.T) { test(t, start(t, Config{Program: p, Kind: kind})) })
	}
}

func TestHowRunsEnd(t *testing.T) {
	eachKind(t, build(t, "gcc", "program.c"), func(t *testing.T, e *Executor) {
		expectEnd(t, e, "x\x07", abi.StatusExited, 7)
		expectEnd(t, e, "a", abi.StatusCrashed, uint32(syscall.SIGABRT))
		expectEnd(t, e, "f", abi.StatusExited, 0)
		for _, run := range runAll(e, patient, "n", "n", "n") {
			if run.Code != 1 || string(e.Input(&run)) != "n" {
				t.Errorf("a run saw an earlier one: %+v", run)
			}
		}
		runs := runAll(e, Options{Timeout: 20 * time.Millisecond}, "h", "n")
		if len(runs) != 1 || runs[0].Status != abi.StatusTimedOut {
			t.Errorf("a hang does not end its batch: %+v", runs)
		}
		e.Interrupt()
		if _, err := e.RunOne([]byte("h"), patient); !errors.Is(err, ErrInterrupted) {
			t.Errorf("after Interrupt: %v", err)
		}
	})
}

func TestSnapshotThatPassesAllOnIsGivenUp(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc", "program.c"), Kind: Auto})
	for range leastPassedOn {
		expectEnd(t, e, "f", abi.StatusExited, 0)
	}
	if kind, why := e.Active(); kind != Fork || !strings.Contains(why, "another process") {
		t.Errorf("the executor is %s: %s", kind, why)
	}
}

func TestProgramThatWritesOverSharedMemory(t *testing.T) {
	eachKind(t, build(t, "gcc", "program.c"), func(t *testing.T, e *Executor) {
		for _, what := range "osrbdntlec" {
			inputs := []string{"x1", "w" + string(what), "x2"}
			runs := runAll(e, Options{Timeout: time.Second, Trace: true}, inputs...)
			if len(runs) == 0 || len(runs) > len(inputs) {
				t.Fatalf("%c: %d results", what, len(runs))
			}
			for i := range runs {
				if string(e.Input(&runs[i])) != inputs[i] || runs[i].Status > abi.StatusUnsupported {
					t.Errorf("%c: result %d is %+v", what, i, runs[i])
				}
				for hit := range e.Trace(&runs[i]).Hits() {
					_ = e.Virgin[hit.Counter()]
				}
				e.TrippedAt(&runs[i])
				for _, c := range e.Compares(&runs[i]) {
					_, _ = c.A[:c.Size], c.B[:c.Length]
				}
			}
			e.Edges()
			expectEnd(t, e, "x\x07", abi.StatusExited, 7)
		}
	})
}

func TestRuntimeComesBeforeConstructors(t *testing.T) {
	compilers := []string{"gcc", "gcc | -fno-pie -no-pie", "gcc -static", "gcc -static-pie", "musl-gcc", "musl-gcc -static"}
	for _, compiler := range compilers {
		t.Run(compiler, func(t *testing.T) {
			p := build(t, compiler, "program.c")
			e := start(t, Config{Program: p, Kind: Snapshot})
			expectEnd(t, e, "e", abi.StatusExited, 1)
			if !strings.Contains(compiler, "musl") { // which has no such array
				expectEnd(t, e, "i", abi.StatusExited, 1)
			}
			for _, kind := range []Kind{Snapshot, Fork} {
				expectEnd(t, start(t, Config{Program: p, Kind: kind, ServeEarly: true}), "p", abi.StatusExited, 1)
			}
		})
	}
}
