package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/sandbox/internal/spawn"
)

const (
	// MaxFileSize is the size to which a program may grow a file.
	MaxFileSize = 256 << 20
	// MaxDescriptors is how many descriptors a program may have open, unless it asks for more.
	MaxDescriptors = 4096
	// maxStack stands in for an unlimited stack, so that endless recursion still ends soon.
	maxStack = 64 << 20
	// stackMargin makes sure that an overflow seen here is one in the user's own shell too.
	stackMargin = 256 << 10
)

// StartError says that the kernel would not start a program.
type StartError struct {
	Path  string
	Cause error
}

func (e *StartError) Error() string {
	return fmt.Sprintf("cannot start %s: %v; check that it is executable, and that its loader exists or was given with --sysroot",
		e.Path, e.Cause)
}

func (e *StartError) Unwrap() error { return e.Cause }

// ErrNotTraced says that ptrace is forbidden here.
var ErrNotTraced = errors.New("the kernel refuses ptrace")

// The names of the steps whose failure means something of its own.
const (
	traceStep = "ptrace"
	execStep  = "execve"
)

func (b *Box) launch(p Process) (Child, error) {
	// A file that we have just written is busy for as long as another thread's child has not reached its execve.
	const busyTries, busyPause = 100, time.Millisecond
	cpu.Bind(p.Core)
	child, err := b.spawn(p)
	for n := 0; n < busyTries && errors.Is(err, unix.ETXTBSY); n++ {
		time.Sleep(busyPause)
		child, err = b.spawn(p)
	}
	var failed *spawn.Error
	switch {
	case err == nil:
		return child, nil
	case errors.As(err, &failed) && failed.Name == traceStep:
		return child, ErrNotTraced
	case failed != nil && failed.Name == execStep:
		return child, &StartError{p.Path, failed.Errno}
	}
	return child, fmt.Errorf("cannot start %s: %w", p.Path, err)
}

func (b *Box) spawn(p Process) (Child, error) {
	s := &spawn.Script{}
	s.Do("setpgid", unix.SYS_SETPGID, 0, 0, abi.OwnCall)
	b.private.enter(s)
	s.Do("enter "+p.Dir, unix.SYS_CHDIR, s.Text(p.Dir))
	s.Do("prctl", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	for number, file := range p.Files {
		// Each goes by way of a higher number, so that none is overwritten before its turn.
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, len(p.Files))
		if err != nil {
			return Child{}, os.NewSyscallError("dup", err)
		}
		defer unix.Close(fd)
		s.Do("dup", unix.SYS_DUP2, uintptr(fd), uintptr(number))
	}
	b.setLimits(s, p)
	s.AllowSignals()
	if p.Traced {
		s.Do(traceStep, unix.SYS_PTRACE, unix.PTRACE_TRACEME, 0, abi.OwnCall)
	}
	s.Do(execStep, unix.SYS_EXECVE, s.Text(p.Path), s.Texts(p.Args), s.Texts(p.Env))
	return s.Run(unix.CLONE_PIDFD)
}

func (b *Box) setLimits(s *spawn.Script, p Process) {
	limit := func(resource int, value uint64) {
		value = min(value, limitOf(resource).Max)
		s.Try(unix.SYS_SETRLIMIT, uintptr(resource), spawn.Pointer(s, unix.Rlimit{Cur: value, Max: value}))
	}
	limit(unix.RLIMIT_CORE, 0)
	limit(unix.RLIMIT_FSIZE, MaxFileSize)
	limit(unix.RLIMIT_STACK, min(limitOf(unix.RLIMIT_STACK).Cur, maxStack)+stackMargin)
	if b.policy.Memory > 0 && !p.Reserves {
		limit(unix.RLIMIT_DATA, b.policy.Memory)
	}
	if b.private != nil && b.private.user != 0 && countsByNamespace() {
		limit(unix.RLIMIT_NPROC, abi.MaxProcesses)
	}
	descriptors := unix.Rlimit{Cur: min(usersFileLimit.Cur, MaxDescriptors), Max: usersFileLimit.Max}
	s.Try(unix.SYS_SETRLIMIT, unix.RLIMIT_NOFILE, spawn.Pointer(s, descriptors))
}

// countsByNamespace reports whether RLIMIT_NPROC counts only the processes in the user namespace, as from Linux 5.14 on.
var countsByNamespace = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // it fails only on a bad argument
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 14
})

func limitOf(resource int) unix.Rlimit {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit) // it fails only on a bad argument
	return limit
}

// usersFileLimit is the limit on open files that we were started with. Go raises it, which would overflow a program's
// select. It shows the old one only by putting it back for an exec, so one is tried that must fail.
var usersFileLimit = func() unix.Rlimit {
	raised := limitOf(unix.RLIMIT_NOFILE)
	_ = syscall.Exec("", nil, nil)
	users := limitOf(unix.RLIMIT_NOFILE)
	// Go's own call would make it forget the old limit.
	_, _, _ = unix.RawSyscall(unix.SYS_SETRLIMIT, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&raised)), 0)
	return users
}()
