// Package executor runs inputs through a rewritten program, in batches: by
// restoring a snapshot inside one process where that is exact, and otherwise by a fork server.
package executor

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// Kind names an executor.
type Kind string

// The kinds. Auto is Snapshot, unless that cannot be exact.
const (
	Auto     Kind = "auto"
	Snapshot Kind = "snapshot"
	Fork     Kind = "fork"
)

// Config says what to run.
type Config struct {
	Program    *program.Program
	Workspace  *Workspace
	Kind       Kind
	MaxLen     int
	FixedClock bool
}

// Options says how to run one batch.
type Options struct {
	Arm     uint32 // abi.Arm bits
	Learn   bool   // take new coverage out of the virgin map, and trace the runs that have some
	Trace   bool   // trace every run
	Fresh   bool   // use a new process for each run
	Timeout time.Duration
}

// Executor runs one program. Only Interrupt may be called from another goroutine.
type Executor struct {
	Config
	*shared
	patcher *hooks.Patcher

	server      *server
	reason      string // why the snapshot is not in use
	count, used int    // inputs in the batch, and their bytes
	interrupted atomic.Bool

	// Of the snapshot's recent runs, how many there were and how many it had to pass on.
	recent, passedOn int
	deaths           int
	// StartUp is the trace of the program's start, which the snapshot's runs leave out.
	StartUp abi.Trace
}

// ErrInterrupted is returned once Interrupt has been called.
var ErrInterrupted = errors.New("interrupted")

// New prepares an executor. Hooks may be set before Start.
func New(c Config) (*Executor, error) {
	memory, err := newShared(c)
	if err != nil {
		return nil, err
	}
	e := &Executor{Config: c, shared: memory, patcher: hooks.NewPatcher(c.Program, memory.stubs)}
	e.SetHooks(nil)
	return e, nil
}

// Close ends the program and frees the shared memory.
func (e *Executor) Close() {
	e.stopServer()
	e.release()
}

// Interrupt makes the batch in progress, and every later one, fail soon.
func (e *Executor) Interrupt() { e.interrupted.Store(true) }

// Active returns the executor in use and, if that is the fork server, why.
func (e *Executor) Active() (Kind, string) {
	if e.reason != "" {
		return Fork, e.reason
	}
	return Snapshot, ""
}

// UseFork gives up the snapshot for good.
func (e *Executor) UseFork(reason string) {
	e.reason = reason
	e.killSnapshot()
}

// Buffer returns room for the next input of the batch: an empty slice that can grow to MaxLen.
func (e *Executor) Buffer() []byte { return e.inputs[e.used : e.used : e.used+e.MaxLen] }

// Commit adds the first size bytes of Buffer to the batch.
func (e *Executor) Commit(size int) {
	run := &e.control.Runs[e.count]
	run.Offset, run.Size = uint32(e.used), uint32(size)
	e.count, e.used = e.count+1, e.used+size
}

// Add copies an input into the batch.
func (e *Executor) Add(input []byte) { e.Commit(copy(e.Buffer()[:e.MaxLen], input)) }

// Full reports whether the batch can take no more.
func (e *Executor) Full() bool { return e.count == abi.MaxBatch || e.used > batchBytes }

// Input returns a run's input. Like the run itself, it is valid until the next batch is begun.
func (e *Executor) Input(run *abi.Run) []byte { return e.inputs[run.Offset : run.Offset+run.Size] }

// Run runs the batch and returns the results. After a timeout, or when the trace area is full, the rest is not run.
// A run whose status is StatusUnsupported must be repeated with Fresh.
func (e *Executor) Run(o Options) ([]abi.Run, error) {
	c := e.control
	c.Count, c.Arm, c.Options = uint32(e.count), o.Arm, 0
	c.TimeoutMillis = uint32(max(o.Timeout.Milliseconds(), 1))
	if e.count, e.used = 0, 0; o.Learn {
		c.Options |= abi.OptionLearn
	}
	if o.Trace {
		c.Options |= abi.OptionTrace
	}
	if c.Count == 0 {
		return nil, nil
	} else if !o.Fresh && e.reason == "" {
		return e.runSnapshot()
	}
	if err := e.command(abi.ServerProcess, abi.CommandRun); err != nil {
		return nil, err
	}
	runs := c.Runs[:min(c.Done, c.Count)]
	for i := range runs {
		if runs[i].Status == abi.StatusUnsupported {
			return nil, fmt.Errorf("cannot write the input file %s; check the free space", e.Workspace.Input)
		}
	}
	return runs, nil
}

func (e *Executor) runSnapshot() ([]abi.Run, error) {
	c := e.control
	if atomic.LoadUint32(&c.SnapshotID) == 0 {
		if err := e.retakeSnapshot(); err != nil {
			return nil, err
		}
	}
	c.Done = 0
	if e.reason == "" {
		if err := e.command(abi.SnapshotProcess, abi.CommandRun); err != nil {
			return nil, err
		}
	}
	if atomic.LoadUint32(&c.SnapshotID) == 0 && c.Done < c.Count {
		// The run took its process with it, perhaps by writing over the runtime.
		clear(e.counters)
		run := &c.Runs[c.Done]
		*run = abi.Run{Offset: run.Offset, Size: run.Size, Status: abi.StatusUnsupported, Code: abi.ReasonMemory}
		c.Done++
	}
	runs := c.Runs[:min(c.Done, c.Count)]
	e.reviewSnapshot(runs)
	return runs, nil
}

// reviewSnapshot gives up a snapshot that passes most runs on to the fork server anyway.
func (e *Executor) reviewSnapshot(runs []abi.Run) {
	const window, least = 4096, 16
	var last *abi.Run
	for i := range runs {
		if runs[i].Status == abi.StatusUnsupported {
			e.passedOn, last = e.passedOn+1, &runs[i]
		}
	}
	if e.recent += len(runs); last != nil && e.Kind == Auto && e.passedOn >= least && 10*e.passedOn > 9*e.recent {
		e.UseFork(Explain(last))
	} else if e.recent > window {
		e.recent, e.passedOn = e.recent/2, e.passedOn/2
	}
}

// RunOne runs a single input, in a fresh process if the snapshot cannot take it.
func (e *Executor) RunOne(input []byte, o Options) (*abi.Run, error) {
	e.Add(input)
	runs, err := e.Run(o)
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return nil, errors.New("the program wrote over the memory that it shares with the fuzzer; resume with --executor fork")
	} else if runs[0].Status != abi.StatusUnsupported {
		return &runs[0], nil
	}
	return e.Repeat(input, runs[0], o)
}

// Repeat gives the fork server an input whose first run the snapshot could not finish.
func (e *Executor) Repeat(input []byte, first abi.Run, o Options) (*abi.Run, error) {
	o.Fresh = true
	o.Timeout += time.Duration(first.Slept) * time.Millisecond // a fresh process really sleeps
	run, err := e.RunOne(input, o)
	if err == nil && run.Handled == 0 && run.Status == abi.StatusExited {
		run.Handled, run.Places = first.Handled, first.Places // the handler is in code that was not rewritten
	}
	return run, err
}

// Explain says why the snapshot could not take a run.
func Explain(run *abi.Run) string {
	switch run.Code {
	case abi.ReasonThread:
		return "the program starts a thread"
	case abi.ReasonProcess:
		return "the program starts or signals another process"
	case abi.ReasonHandler:
		return fmt.Sprintf("the program handles %s itself", SignalName(int(run.Detail)))
	case abi.ReasonFiles:
		return "the program writes files that it made before reading its input"
	case abi.ReasonInput:
		return "the program changes its input file, or reads it in an unusual way"
	case abi.ReasonMemory:
		return "the program's memory cannot be restored"
	case abi.ReasonLibrary:
		return "the program loads a rewritten library after reading its input"
	case abi.ReasonNoProc:
		return "/proc is not mounted"
	case abi.ReasonKernel:
		return "the kernel is older than 5.11, or refuses Syscall User Dispatch"
	case abi.ReasonStream:
		return "the program reads a pipe or a socket"
	case abi.ReasonSharedMap:
		return "the program has shared memory"
	}
	return fmt.Sprintf("the program makes system call %d, which cannot be undone", run.Detail)
}

func devNull() (*os.File, error) { return os.OpenFile(os.DevNull, os.O_RDWR, 0) }
