// Package sandbox starts a program so that it cannot damage the user's files, use the network, or outlive its parent.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/cpu"
)

// Policy says what a program may do.
type Policy struct {
	Writable []string `json:"writable,omitempty"` // files and folders that it may change
	Network  bool     `json:"network,omitempty"`
	Memory   uint64   `json:"memory"` // bytes; 0 for no limit
}

const (
	maxFileSize = 256 << 20
	// stackMargin makes sure that an overflow seen here is one in the user's own shell too.
	stackMargin     = 256 << 10
	noRandomization = 0x0040000
)

// Process is what to start.
type Process struct {
	Path   string
	Args   []string
	Env    []string
	Dir    string
	Files  []*os.File
	Core   int // or cpu.Any
	Traced bool
}

// Run starts a process in a group of its own and calls attend with its id. The process is killed when
// attend returns. attend runs on the thread that started it, as ptrace needs.
func Run(p Process, policy Policy, attend func(pid int) error) error {
	done := make(chan error)

	go func() {
		// The restrictions bind only this thread and its children. It is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot end, so it is kept busy while another is found.
			defer runtime.UnlockOSThread()
			done <- Run(p, policy, attend)
			return
		}
		pid, err := launch(p, policy)
		if err == nil {
			err = attend(pid)
		}
		done <- err
	}()
	return <-done
}

func launch(p Process, policy Policy) (int, error) {
	if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), restrictFiles(policy), restrictCalls(policy)); err != nil {
		return 0, fmt.Errorf("cannot contain the program: %w", err)
	}
	// Some containers refuse this. Addresses then vary, which only costs exact repeats.
	_, _, _ = unix.RawSyscall(unix.SYS_PERSONALITY, noRandomization, 0, 0)
	cpu.Bind(p.Core)
	attr := &syscall.ProcAttr{Dir: p.Dir, Env: p.Env, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Ptrace: p.Traced}}
	for _, f := range p.Files {
		attr.Files = append(attr.Files, f.Fd())
	}
	pid, err := syscall.ForkExec(p.Path, p.Args, attr)
	if err != nil {
		return 0, &StartError{p.Path, err}
	}
	limit(pid, unix.RLIMIT_CORE, 0)
	limit(pid, unix.RLIMIT_FSIZE, maxFileSize)
	if policy.Memory > 0 {
		limit(pid, unix.RLIMIT_DATA, policy.Memory)
	}
	var stack unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_STACK, &stack) == nil {
		limit(pid, unix.RLIMIT_STACK, min(stack.Cur, 64<<20)+stackMargin)
	}
	return pid, nil
}

// limit sets a limit as near to value as the hard limit allows. It fails only if the process is already gone.
func limit(pid, resource int, value uint64) {
	var old unix.Rlimit
	if unix.Prlimit(pid, resource, nil, &old) == nil {
		value = min(value, old.Max)
		_ = unix.Prlimit(pid, resource, &unix.Rlimit{Cur: value, Max: value}, nil)
	}
}

// StartError says that the kernel would not start a program.
type StartError struct {
	Path  string
	Cause error
}

func (e *StartError) Error() string {
	return fmt.Sprintf("cannot start %s: %v; check that it is executable, and that its loader exists or was given with --sysroot", e.Path, e.Cause)
}

func (e *StartError) Unwrap() error { return e.Cause }

// Missing says which protections this kernel lacks.
func Missing() []string {
	var missing []string
	if landlockVersion() < 1 {
		missing = append(missing, "this kernel has no Landlock, so the program can change any file that you can; fuzz it in a container or as a spare user")
	}
	if !hasSeccomp() {
		missing = append(missing, "this kernel has no seccomp filters, so the program can use the network")
	}
	return missing
}
