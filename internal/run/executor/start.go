package executor

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

// StartError says that the program never got to its input.
type StartError struct {
	What string // continues "the program …"
	Next string
}

func (e *StartError) Error() string { return "the program " + e.What + "; " + e.Next }

// Start starts the program, and checks with a first input that it gets as far as reading it.
func (e *Executor) Start(input []byte) error {
	err := e.startServer()
	if err == nil && e.control.ConstructorsMadeThreads != 0 {
		e.stopServer()
		e.setup.ServeEarly = 1
		err = e.startServer()
	}
	var death *deathError
	if errors.As(err, &death) {
		return &StartError{"died at start-up (" + describeStatus(death.how) + ")", e.Workspace.sanitizer.deathAdvice()}
	}
	if err != nil {
		return err
	}
	for _, m := range e.Program.Modules {
		if m.Needed && e.control.Loaded[m.Index] == 0 {
			return fmt.Errorf("the program did not load its rewritten library %s; "+
				"check that /proc is mounted, or add the folder to LD_LIBRARY_PATH", m.File)
		}
	}
	e.Add(input)
	began := time.Now()
	failure, err := e.takeSnapshot()
	e.batch.clear()
	e.allowForStart(time.Since(began))
	switch {
	case err != nil:
		return err
	case failure == nil && e.Kind == Fork:
		e.UseFork("--executor fork was given")
		return nil
	case failure == nil:
		return nil
	case failure.Status == abi.StatusUnsupported && e.Kind == Snapshot:
		return fmt.Errorf("a snapshot cannot be exact: %s; use --executor auto", Explain(failure))
	case failure.Status == abi.StatusUnsupported:
		e.reason = Explain(failure)
	case failure.Status == abi.StatusTimedOut:
		return &StartError{"waited or ran for a long time without reading its input", e.inputAdvice()}
	case e.Kind == Snapshot:
		return e.neverRead(failure)
	default:
		e.reason = "the program reads its input by another name"
	}
	return e.checkReads(input)
}

// allowForStart takes how long the program was seen to need to get to its input.
// The limit only matters for a run that is never seen to touch it, so it is generous.
func (e *Executor) allowForStart(seen time.Duration) {
	const negligible, factor = 5 * time.Millisecond, 8
	e.startLimit = 0
	if seen > negligible {
		e.startLimit = min(factor*seen, startTimeout)
	}
}

// timeStart has the fork server run an input, and learns from that how long the program takes to start.
func (e *Executor) timeStart(input []byte) (*abi.Run, error) {
	const timeout = 5 * time.Second
	e.startLimit, e.control.StartMillis = startTimeout, 0
	began := time.Now()
	run, err := e.RunOne(input, Options{Timeout: timeout})
	e.allowForStart(cmp.Or(time.Duration(e.control.StartMillis)*time.Millisecond, time.Since(began)))
	return run, err
}

// checkReads watches the input file while the fork server runs the program once.
func (e *Executor) checkReads(input []byte) error {
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil // there is no telling, which is no reason to stop
	}
	defer unix.Close(watch)
	events := uint32(unix.IN_ACCESS | unix.IN_CLOSE_NOWRITE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF)
	if e.Workspace.UsesStdin {
		events = unix.IN_ACCESS
	}
	if _, err := unix.InotifyAddWatch(watch, e.Workspace.InputFile, events); err != nil {
		return nil
	}
	if len(input) == 0 {
		input = []byte("\n") // reading nothing is no event
	}
	run, err := e.timeStart(input)
	if err != nil {
		return err
	}
	size, _ := unix.Read(watch, make([]byte, abi.PageSize)) // it fails if there was no event
	if size > 0 || e.Workspace.Pipe && e.control.StartMillis != 0 || run.Status == abi.StatusTimedOut {
		return nil
	}
	return e.neverRead(run)
}

func (e *Executor) neverRead(run *abi.Run) error {
	if run.Status == abi.StatusCrashed {
		return &StartError{"died of " + SignalName(int(run.Code)) + " before reading its input", e.Workspace.sanitizer.deathAdvice()}
	}
	return &StartError{fmt.Sprintf("exited with status %d and never read its input", run.Code), e.inputAdvice()}
}

func (e *Executor) inputAdvice() string {
	if e.Workspace.UsesStdin {
		return "it was offered on standard input, so if the program takes a file name, put @@ in its place"
	}
	return fmt.Sprintf("it was offered as the file %q, so check the arguments, "+
		"use -f for another name, or leave out @@ for standard input", filepath.Base(e.Workspace.Input))
}
