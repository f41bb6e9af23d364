package executor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
)

// Each fault comes after runs that had the same memory, which is where a snapshot is most likely to miss it.
func TestMemoryThatIsGoneFaults(t *testing.T) {
	p := build(t, "gcc -w", "world.c")
	for _, noKeys := range []bool{false, true} {
		t.Run(fmt.Sprint("no keys: ", noKeys), func(t *testing.T) {
			e := start(t, Config{Program: p, Kind: Snapshot, NoKeys: noKeys})
			expectEnd(t, e, "u!", abi.StatusCrashed, uint32(syscall.SIGSEGV)) // the very first run
			for _, what := range strings.Repeat("utbmrp", 20) {
				signal := syscall.SIGSEGV
				if what == 'p' {
					signal = syscall.SIGBUS
				}
				runs := runAll(e, patient, string(what), string(what), string(what)+"!")
				if runs[0].Status+runs[0].Code+runs[1].Status+runs[1].Code != 0 {
					t.Fatalf("%c does not exit with 0: %+v", what, runs[:2])
				}
				if last := runs[2]; last.Status != abi.StatusCrashed || last.Code != uint32(signal) || len(e.CopyTrace(&last)) == 0 {
					t.Fatalf("%c! does not die of %v with a trace: %+v", what, signal, last)
				}
			}
		})
	}
}

func TestAnAlarmEndsASleep(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc -w", "world.c"), Kind: Snapshot})
	if run := runAll(e, patient, "a")[0]; run.Status != abi.StatusExited || run.Code != 0 {
		t.Errorf("an alarm that is cancelled gives %+v", run)
	}
	run := must(e.RunOne([]byte("a!"), Options{Timeout: 500 * time.Millisecond}))
	if run.Status != abi.StatusExited || run.Code != uint32(syscall.SIGALRM) {
		t.Errorf("an alarm in a sleep gives %+v", run)
	}
}

func TestNoRunSeesWhatAnotherLeft(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc -w", "world.c"), Kind: Snapshot})
	for _, leaves := range "..!!.!." {
		expectEnd(t, e, "l"+string(leaves)+e.Workspace.Temporary, abi.StatusExited, 0)
	}
}

func TestRefusedMemoryIsAFact(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc -w", "world.c"), Kind: Snapshot})
	runs := runAll(e, patient, "g", "u")
	if runs[0].Code != 0 || runs[0].Facts&abi.FactRefusedMemory == 0 || runs[1].Facts&abi.FactRefusedMemory != 0 {
		t.Errorf("got %+v", runs)
	}
}

func TestTimeCountsFromTheFirstTouch(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc -w", "world.c"), Kind: Auto}, "slow")
	runs := runAll(e, Options{Timeout: 150 * time.Millisecond}, "u", "h")
	if len(runs) != 2 || runs[0].Status != abi.StatusExited || runs[1].Status != abi.StatusTimedOut {
		t.Errorf("got %+v", runs)
	}
}

func TestThreadOfAConstructorIsKept(t *testing.T) {
	p := build(t, "gcc -w", "world.c")
	e := start(t, Config{Program: p, Kind: Auto}, "thread")
	if run := &runAll(e, patient, "q")[0]; endOf(run) != "exits" {
		t.Errorf("under the snapshot, the run %s", endOf(run))
	}
	if run := &runAll(e, patient, "q!")[0]; run.Status != abi.StatusUnsupported {
		t.Errorf("a run that starts a process %s, and does not step aside", endOf(run))
	}
	forked := start(t, Config{Program: p, Kind: Fork}, "thread")
	for _, e := range []*Executor{e, forked} {
		if run := must(e.RunOne([]byte("q!"), patient)); endOf(run) != "exits" {
			t.Errorf("in a process of its own, the run %s", endOf(run))
		}
	}
}

func TestAJumpToJustBehindAPatchedCall(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc -w", "world.c"), Kind: Snapshot})
	for _, input := range []string{"j", "j", "j!", "j", "j!"} {
		expectEnd(t, e, input, abi.StatusExited, 7)
	}
}

func TestInterruptKeepsTheRunsThatHadFinished(t *testing.T) {
	eachKind(t, build(t, "gcc", "program.c"), func(t *testing.T, e *Executor) {
		e.Add([]byte("a"))
		e.Add([]byte("h"))
		before := e.control.Current
		go func() {
			for atomic.LoadUint32(&e.control.Current) < before+2 {
				time.Sleep(time.Millisecond)
			}
			e.Interrupt()
		}()
		runs, err := e.Run(Options{Timeout: time.Minute})
		if !errors.Is(err, ErrInterrupted) || len(runs) != 1 || runs[0].Status != abi.StatusCrashed {
			t.Errorf("got %+v, %v", runs, err)
		}
	})
}

func TestDeletedFolderIsNamedAsTheCause(t *testing.T) {
	e := start(t, Config{Program: build(t, "gcc", "program.c"), Kind: Fork})
	if err := os.RemoveAll(e.Workspace.Scratch); err != nil {
		t.Fatal(err)
	}
	if _, err := e.RunOne([]byte("x"), patient); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("got %v", err)
	}
}
