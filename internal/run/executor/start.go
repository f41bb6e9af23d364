package executor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// StartError says that the program never got to its input.
type StartError struct {
	What string // continues "the program …"
	Next string
	// IsExplained says that Next is all that the user needs to know, whatever the program itself says.
	IsExplained bool

	waited bool // for so long that no second try is made
}

func (e *StartError) Error() string { return "the program " + e.What + "; " + e.Next }

// Start starts the program, and checks with a first input that it gets as far as reading it.
// If the program shows a need on the way, it is started again.
func (e *Executor) Start(input []byte) error {
	err := e.start(input)
	for _, guess := range guesses {
		if errors.Is(err, ErrInterrupted) {
			return err
		}
		err = e.try(guess, input, err)
	}
	var failed *StartError
	if errors.As(err, &failed) {
		failed.Next = strings.Join(append(slices.Clone(e.Advice()), failed.Next), "; or else ")
	}
	return err
}

// start starts the program until it has shown all its needs.
func (e *Executor) start(input []byte) error {
	for {
		needs := e.Workspace.Needs
		e.stopServer()
		e.reason, e.record, e.outdated, e.signs = "", snapshotRecord{}, false, signs{}
		err := e.startOnce(input)
		e.observe(nil)
		if err := e.grantAccess(); err != nil {
			return err
		}
		if e.Workspace.Needs == needs {
			return err
		}
	}
}

func (e *Executor) startOnce(input []byte) error {
	err := e.startServer()
	if err == nil && e.control.ConstructorsMadeThreads != 0 && e.setup.ServeEarly == 0 {
		e.stopServer()
		e.ServeEarly, e.setup.ServeEarly = true, 1
		err = e.startServer()
	}
	var death *deathError
	if errors.As(err, &death) {
		const loaderGaveUp = 127
		if death.how.ExitStatus() == loaderGaveUp && e.bindsAtStart() {
			e.Workspace.Needs.LazyBinding = true
		}
		return &StartError{What: "died at start-up (" + describeStatus(death.how) + ")", Next: e.Workspace.sanitizer.deathAdvice()}
	}
	if err != nil {
		return err
	}
	if err := e.checkLibraries(); err != nil {
		return err
	}
	e.Add(input)
	e.control.StartMillis = 0
	began := time.Now()
	failure, err := e.takeSnapshot(abi.SnapshotProcess)
	e.batch.clear()
	e.allowForStart(time.Since(began) + time.Duration(e.control.StartMillis)*time.Millisecond)
	if err != nil {
		return err
	}
	if failure == nil {
		return e.rehearse(input)
	}
	return e.startWithout(failure, input)
}

// startWithout takes a start-up that has not come to its snapshot.
func (e *Executor) startWithout(failure *abi.Run, input []byte) error {
	e.observe(nil)
	if err := e.trySockets(failure.Status == abi.StatusUnsupported); err != nil {
		return err
	}
	switch {
	case failure.Status == abi.StatusUnsupported:
		return e.doWithoutSnapshot(failure, input)
	case failure.Status == abi.StatusTimedOut, e.Kind == Snapshot, !e.Workspace.HasMain() && len(e.Workspace.Extras) == 0:
		return e.neverRead(failure)
	default:
		e.reason = "the program reads its input by another name"
	}
	return e.checkReads(input)
}

// checkLibraries looks at those of the program that has become the fork server.
func (e *Executor) checkLibraries() error {
	for _, first := range programsOf(e.Program) {
		for _, m := range e.Program.Modules[first.Index+1:][:len(first.Libraries)] {
			if m.Needed && e.control.Loaded[first.Index] != 0 && e.control.Loaded[m.Index] == 0 {
				return fmt.Errorf("the program did not load its rewritten library %s; "+
					"check that /proc is mounted, or add the folder to LD_LIBRARY_PATH", m.File)
			}
		}
	}
	return nil
}

// rehearse runs the first input from the snapshot, so that what the program needs after reading it is known at once.
func (e *Executor) rehearse(input []byte) error {
	const brief = 100 * time.Millisecond
	e.Add(input)
	runs, err := e.Run(Options{Timeout: brief})
	if err != nil {
		return err
	}
	e.signs.refusedMemory = runs[0].Facts&abi.FactRefusedMemory != 0
	err = e.checkIgnored(input, &runs[0])
	if e.Kind == Fork {
		e.UseFork("--executor fork was given")
	}
	return err
}

// checkIgnored takes a rehearsal. A server touches its standard input only to close it.
func (e *Executor) checkIgnored(input []byte, run *abi.Run) error {
	if !e.signs.madeSocket || !e.Workspace.UsesStdin || !e.Workspace.Channel.IsZero() {
		return nil
	}
	if len(input) == 0 { // nothing can be read of that
		return e.rehearse([]byte("\n"))
	}
	if run.Facts&abi.FactRead != 0 {
		return nil
	}
	return e.trySockets(false)
}

// doWithoutSnapshot takes a start-up that has stepped aside. Perhaps it need not, the next time.
func (e *Executor) doWithoutSnapshot(failure *abi.Run, input []byte) error {
	needs := &e.Workspace.Needs
	if failure.Code == abi.ReasonDaemon && needs.Daemons < abi.MaxDaemons {
		needs.Daemons++
		return nil
	}
	e.reason = Explain(failure)
	executes := failure.Code == abi.ReasonProcess && failure.Detail == unix.SYS_EXECVE
	var err error
	if executes || e.Kind != Snapshot { // else there is nothing to learn from a run, which may be long
		err = e.checkReads(input)
	}
	e.signs.wasFollowed = err == nil && executes && e.control.Seen.Execs > needs.Execs
	if e.Kind == Snapshot && !errors.Is(err, ErrInterrupted) {
		return fmt.Errorf("a snapshot cannot be exact: %s; use --executor auto", e.reason)
	}
	return err
}

// allowForStart takes how long the program was seen to need to get to its input.
// The limit only matters for a run that is never seen to touch it, so it is generous.
func (e *Executor) allowForStart(seen time.Duration) {
	const negligible, factor = 5 * time.Millisecond, 8
	e.startLimit = 0
	if e.Workspace.Channel.HasSocket() { // the peer has to see that the program rests
		seen = max(seen, 2*negligible)
	}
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
	if c := e.Workspace.Channel; c.HasSocket() || c.Extras() > 0 {
		run, err := e.timeStart(input)
		if err == nil && c.HasSocket() && e.control.Session.Moves == 0 {
			return e.neverRead(run)
		}
		return err
	}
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
		what := "died of " + SignalName(int(run.Code)) + " before reading its input"
		return &StartError{What: what, Next: e.Workspace.sanitizer.deathAdvice()}
	}
	if run.Facts&abi.FactIdle != 0 || run.Status == abi.StatusTimedOut {
		return &StartError{
			What: "waited or ran for a long time without reading its input", Next: e.inputAdvice(),
			IsExplained: e.signs.socketAdvice() != "", waited: true,
		}
	}
	return &StartError{What: fmt.Sprintf("exited with status %d and never read its input", run.Code), Next: e.inputAdvice()}
}

func (e *Executor) inputAdvice() string {
	w := e.Workspace
	switch c, used := w.Channel, e.signs.socketAdvice(); {
	case c.HasSocket() && used != "":
		return fmt.Sprintf("it took no message on %v; %s", c.Socket, used)
	case c.HasSocket():
		return fmt.Sprintf("it never used %v, nor any other socket; check its arguments and settings", c.Socket)
	case len(c.Calls) > 0:
		return "no call that takes the input was made; check that the program starts, and that the calls before that one return"
	case c.Extras() > 0:
		return "it looked at none of the parts; check --input-arg, --input-env and --input-file, and set what else it needs with --env"
	case w.UsesStdin:
		return "it was offered on standard input, so if the program takes a file name, put @@ in its place" + otherWays(e.Program)
	}
	return fmt.Sprintf("it was offered as the file %q, so check the arguments, "+
		"use -f for another name, or leave out @@ for standard input%s", filepath.Base(w.Input), otherWays(e.Program))
}

func otherWays(p *program.Program) string {
	for _, name := range []string{"QUERY_STRING", "REQUEST_METHOD", "PATH_INFO"} {
		if slices.ContainsFunc(p.Modules, func(m *program.Module) bool { return bytes.Contains(m.Image.Data, []byte(name+"\x00")) }) {
			return "; it looks like a CGI program, so give --input-env " + name
		}
	}
	return "; for other ways in, see --input-arg, --input-env, --input-file, --socket and --call"
}
