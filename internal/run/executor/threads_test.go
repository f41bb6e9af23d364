package executor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/rewriter"
)

// threadTests is the program in testdata/threads, whose input names one of its tests.
type threadTests struct {
	original string
	program  *program.Program
	ends     [][]string // the name of each test, and how it should end
}

func buildThreadTests(t *testing.T, compiler string) *threadTests {
	words := strings.Fields(compiler)
	if _, err := exec.LookPath(words[0]); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	path := filepath.Join(t.TempDir(), "program")
	args := slices.Concat(words[1:], must(filepath.Glob("testdata/threads/*.c")), []string{"-pthread", "-lm", "-o", path})
	if out, err := exec.CommandContext(t.Context(), words[0], args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	must(rewriter.Rewrite(t.Context(), rewriter.Options{Program: path, Output: path + ".sieve"}))
	tests := &threadTests{original: path, program: must(program.Open(path + ".sieve"))}
	for line := range strings.Lines(string(must(exec.CommandContext(t.Context(), path).Output()))) {
		tests.ends = append(tests.ends, strings.Fields(line))
	}
	return tests
}

// endOf describes a run in the words of testdata/threads/tests.h.
func endOf(run *abi.Run) string {
	switch {
	case run.Status == abi.StatusUnsupported:
		return "steps aside: " + Explain(run)
	case run.Status == abi.StatusTimedOut:
		return "hangs"
	case run.Status == abi.StatusCrashed:
		return SignalName(int(run.Code))
	case run.Facts&abi.FactIdle != 0:
		return "idles"
	case run.Code != 0:
		return fmt.Sprintf("fails the check in line %d, modulo 255", run.Code-1)
	}
	return "exits"
}

// realEnd runs a test on the real kernel.
func (tests *threadTests) realEnd(t *testing.T, name string) string {
	c := exec.CommandContext(t.Context(), tests.original, "/dev/stdin")
	c.Stdin = strings.NewReader(name)
	_ = c.Run() // the status tells
	status := c.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return SignalName(int(status.Signal()))
	}
	return endOf(&abi.Run{Code: uint32(status.ExitStatus())})
}

// expectEnds runs each test three times: as pages warm and calls get their shortcuts, nothing else may change.
func (tests *threadTests) expectEnds(t *testing.T, e *Executor) {
	for _, test := range tests.ends {
		name, want := test[0], strings.Replace(test[1], "slowly", "exits", 1)
		var lengths []uint64
		for range 3 {
			run := &runAll(e, patient, name)[0]
			if got := endOf(run); got != want {
				t.Errorf("%s: %s; want: %s", name, got, want)
				break
			}
			lengths = append(lengths, run.Length)
		}
		if len(slices.Compact(lengths)) > 1 && !strings.Contains(name, "spin") {
			t.Errorf("%s does not repeat: it enters %v functions", name, lengths)
		}
	}
}

func TestThreadsSignalsAndTime(t *testing.T) {
	for _, compiler := range []string{"gcc -fexceptions", "musl-gcc -static -DNO_CANCEL", "musl-gcc"} {
		t.Run(compiler, func(t *testing.T) {
			tests := buildThreadTests(t, compiler)
			for _, test := range tests.ends {
				name, want := test[0], test[1]
				if want != "exits" && !strings.HasPrefix(want, "SIG") {
					continue
				}
				if got := tests.realEnd(t, name); got != want {
					t.Errorf("on the real kernel, %s: %s; want: %s", name, got, want)
				}
			}
			tests.expectEnds(t, start(t, Config{Program: tests.program, Kind: Snapshot}))
			// Start-up has had threads, and another one touches the input.
			e := start(t, Config{Program: tests.program, Kind: Snapshot, FixedClock: true}, "each_thread_has_its_own_state")
			tests.expectEnds(t, e)
			e = start(t, Config{Program: tests.program, Kind: Snapshot}, "a_pipe_is_as_start_up_left_it")
			for range 3 {
				expectEnd(t, e, "a_pipe_is_as_start_up_left_it", abi.StatusExited, 0)
			}
		})
	}
}
