// Package trace is the judge: it runs an input in the files that were rewritten, to learn how the run ends and,
// if it crashes, where and for what cause.
package trace

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// Ending is how a run ended.
type Ending struct {
	Exit        int
	Signal      syscall.Signal // the signal that ended it, or 0
	TimedOut    bool
	OutOfMemory bool
	Suspect     bool // it may be a crash, which Try would describe
}

// Outcome is all that is known of a run, apart from its crash.
type Outcome struct {
	Ending
	Idle      bool               // it did not exit, but had read its input and only waited; that counts as a status of 0
	Refused   []string           // what containment refused it, the latest last
	OverLimit bool               // it allocated more than an executor would let it
	Stderr    string             // its end
	Said      *peer.Conversation // nil without a socket
}

// LastWords returns the last line that the program wrote to standard error.
func (o *Outcome) LastWords() string {
	said := strings.TrimSpace(o.Stderr)
	return said[strings.LastIndexByte(said, '\n')+1:]
}

// Judge decides whether inputs crash a program. One goroutine uses it at a time, but any may call Interrupt.
//
// Its timeouts count from the program's first touch of the input. It does not limit allocation, as a failed malloc
// could cause a crash that the user would never see; it stops a run that really uses more memory than the limit.
type Judge struct {
	*files
	program   *program.Program
	workspace *executor.Workspace
	exits     CrashExits
	runner    *runner

	original, rewritten choice
}

// NewJudge returns a judge that runs the program in w.
func NewJudge(p *program.Program, w *executor.Workspace) *Judge {
	w.Host(p)
	return &Judge{files: newFiles(p), program: p, workspace: w, exits: CrashExitsOf(p, w.Invocation), runner: newRunner(w)}
}

// Interrupt makes the run in progress, and every later one, fail with executor.ErrInterrupted.
func (j *Judge) Interrupt() { j.runner.interrupt() }

// Exits returns the statuses that are crashes.
func (j *Judge) Exits() CrashExits { return j.exits }

// Close frees what the judge holds.
func (j *Judge) Close() { j.runner.close() }

// Glance runs an input only to learn how it ends, at the cost of a fork and an exec.
// It cannot see a fault that a handler turns into a plain exit, nor one in a child, nor one that comes after
// the program has ticked over for a while.
func (j *Judge) Glance(input []byte, timeout time.Duration) (Ending, error) {
	build, err := j.firstBuild()
	if err != nil {
		return Ending{}, err
	}
	r, err := j.runner.run(request{build: build, input: input, timeout: timeout, scrutiny: unheard})
	if err != nil {
		return Ending{}, err
	}
	r.Suspect = j.endsInCrash(r.Ending) || j.exits.mayFollowFault(r.Exit)
	return r.Ending, nil
}

// Record runs an input in the original, and keeps what that prints, writes and answers.
func (j *Judge) Record(input []byte, timeout time.Duration) (Ending, executor.Output, error) {
	build, err := j.Original()
	if err != nil {
		return Ending{}, executor.Output{}, err
	}
	printed, err := executor.NewStreams()
	if err != nil {
		return Ending{}, executor.Output{}, err
	}
	defer printed.Close()
	r, err := j.runner.run(request{build: build, input: input, timeout: timeout, scrutiny: unheard, printed: printed})
	if err != nil {
		return Ending{}, executor.Output{}, err
	}
	if r.said != nil {
		r.output.Replies = r.said.Replies()
	}
	return r.Ending, r.output, nil
}

// Try runs an input. The crash is nil if there was none.
func (j *Judge) Try(input []byte, timeout time.Duration) (*Crash, *Outcome, error) {
	build, err := j.firstBuild()
	if err != nil {
		return nil, nil, err
	}
	crash, outcome, err := j.TryBuild(build, input, timeout)
	if !j.program.HeapChecks() || crash == nil || crash.Heap != nil {
		return crash, outcome, err
	}
	// The checks have no part in this crash, so the original must show it too.
	build, err = j.Original()
	if err != nil {
		return nil, nil, err
	}
	return j.TryBuild(build, input, timeout)
}

// firstBuild returns the original, unless the program has heap checks: the original survives what those find.
func (j *Judge) firstBuild() (Build, error) {
	if j.program.HeapChecks() {
		return j.Rewritten()
	}
	return j.Original()
}

// TryFile runs an input on any build of the program.
func (j *Judge) TryFile(path string, input []byte, timeout time.Duration) (*Crash, *Outcome, error) {
	return j.TryBuild(Build{Path: path}, input, timeout)
}

// TryOld runs an input on an old build of the program, or with an old build of a library loaded in place of the new.
func (j *Judge) TryOld(path string, input []byte, timeout time.Duration) (*Crash, error) {
	build := Build{Path: path}
	if f := j.open(path); f != nil && !f.image.IsProgram() {
		original, err := j.Original()
		if err != nil {
			return nil, err
		}
		build = original
		build.Preloads = append([]string{path}, original.Preloads...)
	}
	crash, _, err := j.TryBuild(build, input, timeout)
	return crash, err
}

// TryBuild runs an input on a build. A run with no tracer says how it ends, since a program may notice one.
// A traced run that ends the same way adds what only a tracer sees.
func (j *Judge) TryBuild(build Build, input []byte, timeout time.Duration) (*Crash, *Outcome, error) {
	asked := request{build: build, input: input, timeout: timeout, scrutiny: heard, patient: true, files: j.files, exits: j.exits}
	plain, err := j.runner.run(asked)
	if err != nil {
		return nil, nil, err
	}
	plain, traced, err := j.repeatTraced(asked, plain)
	if err != nil {
		return nil, nil, err
	}
	outcome := &Outcome{
		Ending: plain.Ending, Idle: plain.idle, Stderr: plain.stderr, Refused: traced.refused, OverLimit: traced.overLimit,
		Said: plain.said,
	}
	// Only the traced run waits for a daemon. The other ends with its parent, wherever the session then is.
	if traced.said != nil && (!plain.said.Met || len(traced.said.Turns) > len(plain.said.Turns)) {
		outcome.Said = traced.said
	}
	if plain.TimedOut || plain.OutOfMemory {
		return nil, outcome, nil
	}
	if !j.endsInCrash(plain.Ending) {
		if traced.fault == nil {
			return nil, outcome, nil
		}
		outcome.Stderr = traced.stderr // only that run waited for the program's children
	}
	outcome.Suspect = true
	crash := j.describe(outcome, traced.evidence)
	crash.Build, crash.Said, crash.CalledDirectly = build, outcome.Said, j.program.IsCalledInside()
	return crash, outcome, nil
}

func (j *Judge) endsInCrash(e Ending) bool { return isFault(e.Signal) || j.exits.Has(e.Exit) }

// repeatTraced returns a plain run and a traced one that agree. If there is none, the traced one is empty.
func (j *Judge) repeatTraced(asked request, plain *result) (_, traced *result, err error) {
	const briefly = 100 * time.Millisecond // enough to see what a run that never ends was refused
	if plain.TimedOut || plain.OutOfMemory {
		traced, err = j.runTraced(asked, everyCall, min(asked.timeout, briefly))
		return plain, traced, err
	}
	asked.patient = !plain.idle // one run has shown that the ticks lead nowhere
	// Following every call may take too long, or upset a race.
	for _, closely := range []scrutiny{everyCall, signalsOnly} {
		traced, err = j.runTraced(asked, closely, tracingCost*asked.timeout)
		if err != nil || traced.Ending == plain.Ending {
			return plain, traced, err
		}
		if !j.endsInCrash(traced.Ending) || j.endsInCrash(plain.Ending) {
			continue
		}
		// Either the crash comes only now and then, or it is the program's answer to a tracer.
		plain, err = j.runner.run(asked)
		if err != nil || traced.Ending == plain.Ending {
			return plain, traced, err
		}
	}
	return plain, &result{}, nil
}

func (j *Judge) runTraced(asked request, closely scrutiny, timeout time.Duration) (*result, error) {
	asked.scrutiny, asked.timeout = closely, timeout
	traced, err := j.runner.run(asked)
	if errors.Is(err, sandbox.ErrNotTraced) { // then there will be no stack
		return &result{}, nil
	}
	return traced, err
}
