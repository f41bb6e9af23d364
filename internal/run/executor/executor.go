// Package executor runs inputs through a rewritten program, in batches: by
// restoring a snapshot inside one process where that is exact, and otherwise by a fork server.
package executor

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/peer"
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
	// ServeEarly makes every process run the libraries' constructors itself. Otherwise they run once, before the fork.
	ServeEarly bool
	// NoKeys makes the snapshot work as on a processor that has no protection keys.
	NoKeys bool
	// KeepsLimit has the limit on memory bind what is mapped, also for a program that seems to reserve room.
	KeepsLimit bool
	// KeepsProcessor makes waiting for the program cheaper. Go must have a processor more for each such executor.
	KeepsProcessor bool
	// KeepsOutput keeps what each run prints and writes, for Output. The program's standard output and error are then files.
	KeepsOutput bool
}

// Options says how to run one batch.
type Options struct {
	Arm     uint32 // abi.Arm bits
	Learn   bool   // take new coverage out of the virgin map, and trace the runs that have some
	Trace   bool   // trace every run
	Sign    bool   // give every run its signature
	Fresh   bool   // use a new process for each run
	Logging Logging
	Timeout time.Duration
	// Cut, if it is set, takes the place of Timeout. The batch then goes on after a timeout, for a few milliseconds.
	Cut time.Duration
	// Slept is how long the snapshot let the same input wait. A fresh run is not taken for idle before then.
	Slept time.Duration
	// EnoughTargets, if it is set, lets a fresh run that has reached so many targets end at its first wait for an event.
	EnoughTargets int
}

// Logging says how much of each run's comparisons the hooks are to log.
type Logging struct {
	PerSite int  // records
	Repeats bool // also of operands that a site has had before
}

// Executor runs one program. Only Interrupt may be called from another goroutine.
type Executor struct {
	Config
	*shared
	batch        *batch
	streams      *Streams           // nil unless output is kept
	said         *peer.Conversation // in the last batch, if that was a forked session
	patcher      *hooks.Patcher
	patchVersion uint32

	server      *server
	reason      string // why the snapshot is not in use
	record      snapshotRecord
	startLimit  time.Duration // for a forked run to get to its input; 0 if that takes no time to speak of
	interrupted atomic.Bool
	stopsWith   *atomic.Bool // is interrupted, or that of the executor for which this one works
	adviser     adviser
	signs       signs
	prefixes    prefixes
	outdated    bool // the server was started before one of the program's needs was known

	// StartUp is the trace of the program's start, which the snapshot's runs leave out.
	StartUp abi.Trace
}

// ErrInterrupted is returned once Interrupt has been called.
var ErrInterrupted = errors.New("interrupted")

// New prepares an executor. Hooks may be set before Start.
func New(c Config) (*Executor, error) {
	c.Workspace.Host(c.Program)
	memory, err := newShared(c)
	if err != nil {
		return nil, err
	}
	e := &Executor{Config: c, shared: memory}
	e.stopsWith = &e.interrupted
	if c.KeepsOutput {
		e.streams, err = NewStreams()
	}
	if err != nil {
		memory.release()
		return nil, err
	}
	e.batch = newBatch(memory.inputs, c.MaxLen)
	e.patcher = hooks.NewPatcher(c.Program, memory.stubs)
	e.SetHooks(nil)
	return e, nil
}

// Close ends the program and frees the shared memory.
func (e *Executor) Close() {
	e.stopServer()
	e.release()
	e.streams.Close()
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
	e.killSnapshot(abi.SnapshotProcess)
	e.killSnapshot(abi.PrefixProcess)
}

// Buffer returns room for the next input of the batch: an empty slice that can grow to MaxLen.
func (e *Executor) Buffer() []byte { return e.batch.buffer() }

// Commit adds the first size bytes of Buffer to the batch.
func (e *Executor) Commit(size int) { e.batch.commit(size) }

// Add copies an input into the batch.
func (e *Executor) Add(input []byte) { e.Commit(copy(e.Buffer()[:e.MaxLen], input)) }

// Full reports whether the batch can take no more.
func (e *Executor) Full() bool {
	return e.batch.full() || e.reason != "" && e.Workspace.Channel.HasSocket() && !e.batch.empty()
}

// Input returns a run's input, which is valid until the next batch is begun.
func (e *Executor) Input(run *abi.Run) []byte { return e.inputs[run.Offset:][:run.Size] }

// Run runs the batch and returns the results, which are valid until the next batch runs.
// After a timeout, or when the trace area is full, the rest is not run.
// A run whose status is StatusUnsupported must be repeated with Fresh.
// With an error come the runs that had finished by then.
func (e *Executor) Run(o Options) ([]abi.Run, error) {
	defer e.batch.clear()
	if e.batch.empty() {
		return nil, nil
	}
	if err := e.renewServer(); err != nil {
		return nil, err
	}
	e.said = nil
	run := e.runFresh
	if !o.Fresh && e.reason == "" {
		run = e.runFromSnapshot
	}
	runs, err := run(o)
	e.observe(runs)
	for i := range runs {
		runs[i].Facts &^= abi.FactCut
		if o.Cut != 0 && runs[i].Status == abi.StatusTimedOut {
			runs[i].Facts |= abi.FactCut
		}
	}
	return runs, err
}

// post puts the batch in shared memory, and returns how long one of its runs may keep the runtime silent.
func (e *Executor) post(o Options) time.Duration {
	const extended, margin = 4, 5 * time.Second // the fork server gives a run that was kept from its core more time
	timeout := max(o.Timeout, time.Millisecond)
	c := e.control
	c.Arm, c.TimeoutMillis, c.RecordsPerSite = o.Arm, uint32(timeout.Milliseconds()), uint32(o.Logging.PerSite)
	c.Options = flag(o.Learn)*abi.OptionLearn | flag(o.Trace)*abi.OptionTrace | flag(o.Sign)*abi.OptionSign |
		flag(o.Logging.Repeats)*abi.OptionRepeats
	c.CutMicros, c.SleptMillis = uint32(o.Cut.Microseconds()), uint32(o.Slept.Milliseconds())
	c.StartLimitMillis, c.EnoughTargets = uint32(e.startLimit.Milliseconds()), uint32(o.EnoughTargets)
	e.batch.post(c)
	return e.startLimit + extended*timeout + margin
}

func (e *Executor) runFresh(o Options) ([]abi.Run, error) {
	// Only a stray write spoils a result, and in the original that address is not mapped.
	spoilt := abi.Run{Status: abi.StatusCrashed, Code: uint32(syscall.SIGSEGV)}
	e.streams.rewind()
	if e.Program.IsCalledInside() {
		o.Arm = 0 // the graph leaves out the start-up, which a fresh process goes through
	}
	if e.Workspace.Channel.HasSocket() {
		defer e.beginSession(o)()
	}
	if err := e.command(abi.ServerProcess, abi.CommandRun, e.post(o)); err != nil {
		return e.batch.finished(e.control), err
	}
	runs := e.batch.collect(e.control, spoilt)
	if err := e.takeLeftovers(&runs[len(runs)-1]); err != nil {
		return nil, err
	}
	for i := range runs {
		if runs[i].Status == abi.StatusUnsupported {
			return nil, atomicfile.Describe(e.Workspace.Input, syscall.Errno(runs[i].Detail))
		}
	}
	return runs, nil
}

// RunOne runs a single input, in a fresh process if the snapshot cannot take it.
func (e *Executor) RunOne(input []byte, o Options) (*abi.Run, error) {
	e.Add(input)
	runs, err := e.Run(o)
	if err != nil {
		return nil, err
	}
	if runs[0].Status != abi.StatusUnsupported {
		return &runs[0], nil
	}
	return e.Repeat(input, runs[0], o)
}

// Repeat gives the fork server an input whose first run the snapshot could not finish.
func (e *Executor) Repeat(input []byte, first abi.Run, o Options) (*abi.Run, error) {
	o.Fresh, o.Cut = true, 0 // a cut is made for the speed of the snapshot
	o.Slept = time.Duration(first.Slept) * time.Millisecond
	o.Timeout += o.Slept // a fresh process really sleeps
	run, err := e.RunOne(input, o)
	if err != nil {
		return nil, err
	}
	run.Slept = first.Slept // so that whoever runs it next allows for that too
	if run.Handled == 0 && run.Status == abi.StatusExited {
		run.Handled, run.Places = first.Handled, first.Places // the handler is in code that was not rewritten
	}
	return run, nil
}
