package executor

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Needs says where a program cannot be run in the usual way. An executor finds that out, and never takes it back.
type Needs struct {
	// Access puts its scratch folder where every user can get to it, since it gives up root before it opens its input.
	Access bool `json:"access,omitempty"`

	// The judge has no use for the rest.
	LazyBinding bool   `json:"-"` // it calls for functions that nothing defines
	Room        bool   `json:"-"` // it maps more than the limit on memory, which then binds only what it touches
	Execs       uint32 `json:"-"` // it executes itself or a guest so often before it reads its input
	Daemons     uint32 `json:"-"` // it forks so often before that, and each parent only exits
}

// mostExecs bounds Needs.Execs. Programs need one or two.
const mostExecs = 4

// signs are what the latest start has shown.
type signs struct {
	refusedMemory bool
	wasFollowed   bool
	leftRoot      bool
	madeSocket    bool
	// The sockets that the program has used, as --socket takes them.
	listens, connects []string
}

// guess changes the needs if a start, which ended with err, suggests so. It reports whether it has.
type guess func(e *Executor, needs *Needs, err error) bool

// guesses are tried in turn. One that does not help is taken back.
var guesses = []guess{guessRoom, guessExec}

func failedQuickly(err error) bool {
	var failed *StartError
	return errors.As(err, &failed) && !failed.waited
}

func (e *Executor) mayLiftLimit() bool {
	return e.Workspace.Policy.Memory > 0 && !e.Workspace.reserves() && !e.KeepsLimit
}

func guessRoom(e *Executor, needs *Needs, err error) bool {
	isLikely := e.mayLiftLimit() && (failedQuickly(err) || e.signs.refusedMemory)
	needs.Room = needs.Room || isLikely
	return isLikely
}

func guessExec(e *Executor, needs *Needs, _ error) bool {
	// An image that comes before the server would pass on the wrong arguments and variables.
	if !e.signs.wasFollowed || needs.Execs == mostExecs || e.Workspace.Channel.Words() > 0 {
		return false
	}
	needs.Execs++
	return true
}

// try starts the program again for as long as a guess changes its needs. err is how the latest start has ended.
func (e *Executor) try(g guess, input []byte, err error) error {
	before := e.Workspace.Needs
	first, worked := err, err == nil
	for g(e, &e.Workspace.Needs, err) {
		err = e.start(input)
	}
	if err == nil || e.Workspace.Needs == before || errors.Is(err, ErrInterrupted) {
		return err
	}
	e.Workspace.Needs = before
	if worked {
		return e.start(input)
	}
	return first
}

// bindsAtStart reports whether the loader is told to bind every function at the start, where that is paid for once.
func (e *Executor) bindsAtStart() bool {
	w := e.Workspace
	decides := func(entry string) bool { return nameOf(entry) == "LD_BIND_NOW" }
	return !w.Needs.LazyBinding && Lookup(w.Env, "LD_BIND_LAZY") == "" && !slices.ContainsFunc(w.Env, decides)
}

// need notes one that a run has shown. The next batch gets a new server.
func (e *Executor) need(flag *bool) {
	e.outdated = e.outdated || !*flag
	*flag = true
}

func (e *Executor) renewServer() error {
	if !e.outdated {
		return nil
	}
	e.outdated = false
	e.stopServer()
	return e.startServer()
}

// describeLaunch prepares shared memory for a new server.
func (e *Executor) describeLaunch() {
	w := e.Workspace
	launch := abi.Launch{FollowsExec: flag(MayExecute(e.Program)), Execs: w.Needs.Execs, Daemons: w.Needs.Daemons}
	for i, m := range programsOf(e.Program) {
		launch.Programs[i] = abi.ProgramFiles{
			Copy: pathField(m.File), Original: pathField(m.Path), Libraries: pathField(m.LibraryFolder() + "/"),
			Module: uint32(m.Index), ModuleCount: uint32(1 + len(m.Libraries)),
		}
		launch.ProgramCount++
	}
	if w.reserves() {
		launch.ResidentLimit = w.Policy.Memory
	}
	e.setup.Launch = launch
	e.control.Seen = abi.Sightings{}
	clear(e.control.SnapshotIDs[:])
	clear(e.control.StartingIDs[:])
	e.control.Session = abi.Session{}
	e.adviser.rewind()
}

func programsOf(p *program.Program) []*program.Module { return slices.Concat(p.Modules[:1], p.Guests) }

// MayExecute reports whether rewritten code may start a program.
func MayExecute(p *program.Program) bool {
	const callsExecve = "\xb8\x3b\x00\x00\x00\x0f\x05" // mov $SYS_execve, %eax; syscall
	starts := func(s image.Symbol) bool {
		has := func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }
		return !s.Defined && (has("execl") || has("execv") || has("posix_spawn") || s.Name == "system" || s.Name == "popen")
	}
	if first := p.Modules[0].Image; first.Interp == "" {
		return bytes.Contains(first.Data, []byte(callsExecve))
	}
	return len(p.Guests) > 0 ||
		slices.ContainsFunc(p.Modules, func(m *program.Module) bool { return slices.ContainsFunc(m.Image.DynSyms, starts) })
}
