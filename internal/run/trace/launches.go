package trace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/procfs"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// Launch is one program that a command has executed.
type Launch struct {
	Path       string   // of the ELF file; for a script, that is its interpreter
	Args, Env  []string // the input's path in them has become executor.InputMark
	Folder     string   // where it began; "" for the scratch folder
	InputIsIn  bool     // the input file is its standard input
	NamesOwn   bool     // an argument or a variable that it was given leads into the scratch folder, and not to the input
	Reads      bool     // it has read the input
	ReadBefore bool     // the input had been read when it began
}

// mostLaunches bounds a survey of a command that executes programs without end.
const mostLaunches = 1024

// Survey runs a command once, contained and for a few seconds at most, and returns the programs that it executes.
// The first is its own. Only a thorough survey sees who reads the input. What goes wrong ends the list.
func Survey(ctx context.Context, path string, how executor.Invocation, input []byte, thorough bool) []Launch {
	const usualStart, timeout = 100 * time.Millisecond, 300 * time.Millisecond
	w, remove, err := fleetingWorkspace(how)
	if err != nil {
		return nil
	}
	defer remove()
	w.HostCommand(path)
	r := newRunner(w)
	r.startUp = usualStart
	defer r.close()
	defer context.AfterFunc(ctx, r.interrupt)()
	seen := &survey{workspace: w}
	asked := request{build: Build{Path: path}, input: input, timeout: timeout, scrutiny: signalsOnly, survey: seen}
	if thorough {
		asked.scrutiny = everyCall
	}
	_, _ = r.run(asked) // what was seen until then holds
	return seen.launches
}

// fleetingWorkspace makes one in a temporary folder.
func fleetingWorkspace(how executor.Invocation) (_ *executor.Workspace, remove func(), _ error) {
	scratch, err := os.MkdirTemp("", "sieverw-")
	if err != nil {
		return nil, nil, err
	}
	w, err := executor.NewWorkspace(how, filepath.Join(scratch, "run"))
	if err != nil {
		_ = os.RemoveAll(scratch)
		return nil, nil, err
	}
	return w, func() {
		w.Remove()
		_ = os.RemoveAll(scratch) // what stays is only clutter
	}, nil
}

// survey is what a tracer keeps in place of evidence, when only the launches are wanted.
type survey struct {
	workspace *executor.Workspace
	launches  []Launch
	wasRead   bool
}

func (t thread) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", t, name) }

func (t thread) link(name string) string {
	target, _ := os.Readlink(t.proc(name)) // it may have been killed
	return target
}

func (s *survey) onExec(th thread) {
	if len(s.launches) == mostLaunches {
		return
	}
	w := s.workspace
	launch := Launch{
		Path: th.link("exe"), Args: s.words(th, "cmdline"), Env: s.words(th, "environ"), Folder: th.link("cwd"),
		InputIsIn: s.isInput(th, 0), ReadBefore: s.wasRead,
	}
	if launch.Folder == withoutLinks(w.Scratch) {
		launch.Folder = ""
	}
	launch.NamesOwn = strings.Contains(strings.Join(append(launch.Args, launch.Env...), " "), w.Scratch+"/")
	s.launches = append(s.launches, launch)
}

// words reads a file of /proc in which a zero ends each word.
func (s *survey) words(th thread, name string) []string {
	text := strings.ReplaceAll(procfs.Text(th.proc(name)), s.workspace.Input, executor.InputMark)
	words := strings.Split(text, "\x00")
	return words[:len(words)-1]
}

func (s *survey) isInput(th thread, descriptor int32) bool {
	open, openErr := os.Stat(th.proc(fmt.Sprint("fd/", descriptor)))
	input, inputErr := os.Stat(s.workspace.InputFile)
	return openErr == nil && inputErr == nil && os.SameFile(open, input)
}

// sourceOf returns the descriptor from which a call takes bytes, or -1.
func sourceOf(r *unix.PtraceRegs) int32 {
	switch r.Orig_rax {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_SPLICE, unix.SYS_COPY_FILE_RANGE:
		return int32(r.Rdi)
	case unix.SYS_SENDFILE:
		return int32(r.Rsi)
	case unix.SYS_IOCTL:
		if uint32(r.Rsi) == unix.FICLONE { // as cp makes it
			return int32(r.Rdx)
		}
	case unix.SYS_MMAP:
		if r.R10&unix.MAP_ANONYMOUS == 0 {
			return int32(r.R8)
		}
	}
	return -1
}

// onCall gives a read of the input to the latest launch of the reader's file, so a forked child counts as its parent.
func (s *survey) onCall(th thread) {
	r, ok := th.registers()
	if !ok || sourceOf(r) < 0 || !s.isInput(th, sourceOf(r)) {
		return
	}
	s.wasRead = true
	path := th.link("exe")
	for i := len(s.launches) - 1; i >= 0; i-- {
		if s.launches[i].Path == path {
			s.launches[i].Reads = true
			return
		}
	}
}

// onStop takes every stop of a traced thread. The first of a run comes after its own execve.
func (s *survey) onStop(th thread, status unix.WaitStatus) {
	switch {
	case len(s.launches) == 0 || status.TrapCause() == unix.PTRACE_EVENT_EXEC:
		s.onExec(th)
	case status.StopSignal() == callStop:
		s.onCall(th)
	}
}
