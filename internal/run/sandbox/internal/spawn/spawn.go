// Package spawn starts a process that makes a list of system calls.
//
// Go's own fork can neither mount nor enter a namespace, and sets no limits before the program starts.
// The child here shares our memory and runs no Go code, so it costs what vfork does, however large the heap is.
package spawn

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// call is one system call. The assembly reads and writes it.
type call struct {
	number   uintptr
	args     [6]uintptr
	optional bool // its failure does not end the script
	chained  bool // its first argument is the result of the call before
	result   int64
}

// Script is what a child does. If the last call returns, the child exits.
type Script struct {
	calls []call
	names []string
	kept  []any // what the arguments point to
	err   error
}

// Step identifies a call of a script.
type Step int

// Do adds a call that must succeed. name is for its error.
func (s *Script) Do(name string, number uintptr, args ...uintptr) Step {
	c := call{number: number}
	copy(c.args[:], args)
	s.calls, s.names = append(s.calls, c), append(s.names, name)
	return Step(len(s.calls) - 1)
}

// Try adds a call that may fail.
func (s *Script) Try(number uintptr, args ...uintptr) {
	s.MayFail(s.Do("", number, args...))
}

// MayFail lets the script go on if a call fails.
func (s *Script) MayFail(step Step) { s.calls[step].optional = true }

// Then adds a call whose first argument is the result of the one before. args are the others.
func (s *Script) Then(name string, number uintptr, args ...uintptr) Step {
	step := s.Do(name, number, append([]uintptr{0}, args...)...)
	s.calls[step].chained = true
	return step
}

// Result returns what a call returned, or 0 if it failed or was never made.
func (s *Script) Result(step Step) int { return int(max(s.calls[step].result, 0)) }

// Pointer returns the address of a copy of a value, which lasts as long as the script.
func Pointer[T any](s *Script, value T) uintptr {
	s.kept = append(s.kept, &value)
	return uintptr(unsafe.Pointer(&value))
}

// Text returns the address of a C string.
func (s *Script) Text(text string) uintptr {
	p, err := syscall.BytePtrFromString(text)
	if err != nil {
		s.err = fmt.Errorf("%q holds a zero byte", text)
	}
	s.kept = append(s.kept, p)
	return uintptr(unsafe.Pointer(p))
}

// Texts returns the address of a list of C strings, as execve takes.
func (s *Script) Texts(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.Text(text)
	}
	s.kept = append(s.kept, list)
	return uintptr(unsafe.Pointer(&list[0]))
}

// AllowSignals adds the calls that give every signal its default action and unblock it. A child starts with all
// of them blocked, since our handlers must never run in it.
func (s *Script) AllowSignals() {
	const lastSignal, maskSize = 64, 8
	byDefault := Pointer(s, [4]uint64{}) // the handler, flags, restorer and mask
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		s.Try(unix.SYS_RT_SIGACTION, signal, byDefault, 0, maskSize) // SIGKILL and SIGSTOP refuse
	}
	s.Do("unblock signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, Pointer(s, uint64(0)), 0, maskSize)
}

// Child is a process that has not been waited for.
type Child struct {
	ID int
	// Handle becomes readable when the process ends. It is -1 without CLONE_PIDFD, and before Linux 5.2.
	Handle int
}

// Error says which call of a script failed.
type Error struct {
	Name  string
	Errno syscall.Errno
}

func (e *Error) Error() string { return e.Name + ": " + e.Errno.Error() }
func (e *Error) Unwrap() error { return e.Errno }

// clone returns the child's id or a negative errno, once the child has called execve or ended.
//
//go:noescape
func clone(flags uintptr, calls *call, handle *int32) int64

// Run starts a child of the calling thread with the given flags of clone, and returns once it has called execve or ended.
func (s *Script) Run(flags uintptr) (Child, error) {
	if s.err != nil {
		return Child{}, s.err
	}
	s.Do("exit", unix.SYS_EXIT, 0)
	handle := int32(-1)
	id := withSignalsBlocked(func() int64 {
		return clone(flags|unix.CLONE_VM|unix.CLONE_VFORK|uintptr(unix.SIGCHLD), &s.calls[0], &handle)
	})
	runtime.KeepAlive(s)
	if id < 0 {
		return Child{}, &Error{"clone", syscall.Errno(-id)}
	}
	child := Child{ID: int(id), Handle: int(handle)}
	for i, c := range s.calls {
		if c.result < 0 && !c.optional {
			child.Wait()
			child.Close()
			return Child{}, &Error{s.names[i], syscall.Errno(-c.result)}
		}
	}
	return child, nil
}

func withSignalsBlocked(f func() int64) int64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^uint64(0)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)  // it fails only on a bad argument
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // likewise
	return f()
}

// Wait waits for the child to end.
func (c Child) Wait() unix.WaitStatus {
	var status unix.WaitStatus
	for {
		if _, err := unix.Wait4(c.ID, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

// Close frees the handle.
func (c Child) Close() {
	if c.Handle >= 0 {
		_ = unix.Close(c.Handle)
	}
}
