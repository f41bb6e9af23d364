// Package runner is the search's one way to run inputs. It owns the count of runs and their budget.
package runner

import (
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// Runner runs inputs. Program does so for real, and tests have a fake.
type Runner interface {
	// Run returns the results that the batch's Keep wanted. It may run fewer inputs than the batch has.
	Run(Batch) ([]*Result, error)
	// Apply sets the tripwires and hooks of later runs.
	Apply(sieve.Plan)
	// Edges returns the indirect edges that runs have logged since the last call.
	Edges() []cfg.Edge
}

// Options says how to run inputs.
type Options struct {
	From    queue.Origin
	Arm     uint32 // abi.Arm bits
	Timeout time.Duration
	Cut     time.Duration // if it is set, a run is ended this early, and is then no suspect
	Slept   time.Duration // see executor.Options
	Learn   bool          // mark new coverage as seen, and trace the runs that have some
	Trace   bool          // trace every run
	Sign    bool          // give every run its signature
	Fresh   bool          // use a new process for each run
	Log     Logging       // what to return of that which the logging comparisons see

	EnoughTargets int // see executor.Options
}

// Logging is as in executor.Options.
type Logging = executor.Logging

// Batch is some inputs that are run in one go.
type Batch struct {
	Options
	Size int
	// Next appends the next input to an empty buffer, within its capacity, and returns it.
	Next func(buffer []byte) []byte
	// Keep sees each run once, and says whether its result is wanted. Most are not, and then cost no copy.
	Keep func(*abi.Run) bool
}

// Result is a run with all that it showed.
type Result struct {
	abi.Run
	Index     int  // in its batch
	Forked    bool // the snapshot could not run it
	Input     []byte
	Trace     abi.Trace // nil unless it was traced
	Log       []abi.Compare
	TrippedAt cfg.Node // or NoNode
	Arm       uint32
	From      queue.Origin
}

// Finished reports whether a run came to its end or to a tripwire, as opposed to a crash or a timeout.
func Finished(run *abi.Run) bool {
	return run.Status == abi.StatusExited || run.Status == abi.StatusTripped
}

// WasCut reports whether a run was ended by Options.Cut.
func WasCut(run *abi.Run) bool { return run.Facts&abi.FactCut != 0 }

// Finished reports whether the run came to its end or to a tripwire.
func (r *Result) Finished() bool { return Finished(&r.Run) }

// Accepted reports whether the program exited with status 0, as it does on a valid input.
func Accepted(run *abi.Run) bool { return run.Status == abi.StatusExited && run.Code == 0 }

// Tripped reports whether a tripwire ended the run.
func (r *Result) Tripped() bool { return r.Status == abi.StatusTripped }

// Reached reports whether the run reached a target.
func (r *Result) Reached() bool { return r.Facts&abi.FactReached != 0 }

// Logged reports whether the run logged an indirect edge that no run had.
func (r *Result) Logged() bool { return r.Facts&abi.FactLogged != 0 }

// Skipped is how long the run would have slept in a fresh process.
func (r *Result) Skipped() time.Duration { return time.Duration(r.Slept) * time.Millisecond }

// Each returns a Batch.Next that gives these inputs in turn.
func Each(inputs ...[]byte) func([]byte) []byte {
	return func(buffer []byte) []byte {
		input := inputs[0]
		inputs = inputs[1:]
		return append(buffer, input[:min(len(input), cap(buffer))]...)
	}
}
