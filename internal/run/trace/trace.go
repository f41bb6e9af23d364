// Package trace runs a program once under ptrace, to learn how it ends and, if it crashes, where.
package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/executor"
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

// Outcome is all that is known of a run.
type Outcome struct {
	Ending
	Handled   bool     // the program's own handler took the signal, and exited
	Refused   []string // what containment refused it
	OverLimit bool     // it allocated more than an executor would let it
	Address   uint64   // of a bad access
	Overflow  bool     // the stack ran out
	Stack     []Frame
	Stderr    string // its end
}

// Tracer remembers the unwind tables that it has read. It serves one goroutine.
type Tracer struct {
	files       map[string]*file
	preload     string
	interrupted atomic.Bool
	// Output, if set, receives what the program prints.
	Output io.Writer
}

const maxStderr = 16 << 10

// Interrupt ends the run in progress, and makes later ones fail. Any goroutine may call it.
func (t *Tracer) Interrupt() { t.interrupted.Store(true) }

// Run runs the file at path on one input.
//
// Allocation is not limited, as a failed malloc could cause a crash that the user would never see.
// A program is stopped if it really uses more memory than its limit.
func (t *Tracer) Run(path string, w *executor.Workspace, input []byte, timeout time.Duration) (*Outcome, error) {
	if err := w.Reset(input); err != nil {
		return nil, err
	}
	source := os.DevNull
	if w.UsesStdin {
		source = w.Input
	}
	stdin, errIn := os.Open(source)
	stdout, errOut := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	said, stderr, errPipe := os.Pipe()
	defer closeAll(stdin, stdout, said, stderr)
	if err := errors.Join(errIn, errOut, errPipe); err != nil {
		return nil, err
	}
	process, policy := w.Process(path), w.Policy
	process.Files, process.Traced, policy.Memory = []*os.File{stdin, stdout, stderr}, true, 0
	if t.Output != nil {
		process.Files[1] = stderr
	}
	if t.preload != "" {
		process.Env = append(process.Env, "LD_PRELOAD="+t.preload)
	}
	tail := make(chan string)
	go func() { tail <- t.readTail(said) }()
	s := &session{Tracer: t, faults: map[int]*Outcome{}, timeout: timeout, memory: w.Policy.Memory}
	err := sandbox.Run(process, policy, s.attend)
	if errors.Is(err, syscall.EPERM) { // ptrace is forbidden here, so there will be no stack
		process.Traced = false
		err = sandbox.Run(process, policy, s.attend)
	}
	closeAll(stderr)
	_ = said.SetReadDeadline(time.Now().Add(time.Second)) // in case a stray process holds the pipe
	s.outcome.Stderr = <-tail
	if t.interrupted.Load() {
		err = executor.ErrInterrupted
	}
	return &s.outcome, errors.Join(err, w.Reset(nil))
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // nothing was written through these; nil and closed files only give an error
	}
}

func (t *Tracer) readTail(r io.Reader) string {
	var tail []byte
	for chunk := make([]byte, maxStderr); ; {
		n, err := r.Read(chunk)
		if t.Output != nil {
			_, _ = t.Output.Write(chunk[:n])
		}
		if tail = append(tail, chunk[:n]...); len(tail) > maxStderr {
			tail = bytes.Clone(tail[len(tail)-maxStderr:])
		}
		if err != nil {
			return string(tail)
		}
	}
}

// LastWords returns the last line that the program wrote to standard error.
func (o *Outcome) LastWords() string {
	said := strings.TrimSpace(o.Stderr)
	return said[strings.LastIndexByte(said, '\n')+1:]
}

// session is one run.
type session struct {
	*Tracer
	timeout time.Duration
	memory  uint64
	faults  map[int]*Outcome // by thread: the last one that it got
	outcome Outcome
}

func isFault(s syscall.Signal) bool {
	return s == unix.SIGSEGV || s == unix.SIGBUS || s == unix.SIGFPE || s == unix.SIGILL || s == unix.SIGABRT || s == unix.SIGTRAP || s == unix.SIGSYS
}

// attend follows the process and all that it starts, until they are gone.
func (s *session) attend(pid int) error {
	const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_EXITKILL
	var verdict atomic.Pointer[Outcome]
	ended, over := make(chan struct{}), make(chan struct{})
	go s.watch(pid, &verdict, ended, over)
	known := map[int]bool{}
	for {
		var status unix.WaitStatus
		id, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			break
		}
		// A failed request means that the thread was killed meanwhile, and the next wait says so.
		switch signal := status.StopSignal(); {
		case !status.Stopped() && id == pid:
			if s.outcome.Exit = status.ExitStatus(); status.Signaled() && s.outcome.Signal == 0 && verdict.Load() == nil {
				s.outcome.Signal = status.Signal()
			}
			close(ended)
		case !status.Stopped():
		case !known[id]:
			known[id] = true
			_ = unix.PtraceSetOptions(id, options)
			_ = unix.PtraceCont(id, 0)
		case status.TrapCause() > 0:
			if status.TrapCause() == unix.PTRACE_EVENT_EXIT {
				s.onExit(id)
			}
			_ = unix.PtraceCont(id, 0)
		default:
			if isFault(signal) {
				s.onFault(id, signal)
			}
			_ = unix.PtraceCont(id, int(signal))
		}
	}
	close(over)
	if v := verdict.Load(); v != nil && s.outcome.Signal == 0 {
		s.outcome = *v
	}
	return nil
}

// watch ends a run that takes too long or too much memory, and whatever outlives its first process.
func (s *session) watch(pid int, verdict *atomic.Pointer[Outcome], ended, over <-chan struct{}) {
	const period, linger = 10 * time.Millisecond, 100 * time.Millisecond
	ticker, deadline := time.NewTicker(period), time.After(s.timeout)
	defer ticker.Stop()
	for stop := false; !stop; {
		select {
		case <-over:
			return
		case <-ended:
			ended, deadline = nil, time.After(linger)
		case <-deadline:
			if stop = true; ended != nil {
				verdict.Store(&Outcome{Ending: Ending{TimedOut: true}})
			}
		case <-ticker.C:
			if stop = s.memory > 0 && ended != nil && resident(pid) > s.memory; stop {
				verdict.Store(&Outcome{Ending: Ending{OutOfMemory: true}})
			}
			stop = stop || s.interrupted.Load()
		}
	}
	_ = unix.Kill(-pid, unix.SIGKILL)
}

func resident(pid int) uint64 {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)) // with no /proc, only the timeout limits it
	fields := append(strings.Fields(string(data)), "0", "0")
	pages, _ := strconv.ParseUint(fields[1], 10, 64)
	return pages * uint64(os.Getpagesize())
}

func request(kind, id int, size uintptr, data unsafe.Pointer) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, uintptr(kind), uintptr(id), size, uintptr(data), 0, 0)
}

// inHandler reports whether a thread is still in the handler of its last fault: the signal is blocked until it leaves.
func (s *session) inHandler(id int) bool {
	var blocked uint64
	request(unix.PTRACE_GETSIGMASK, id, 8, unsafe.Pointer(&blocked))
	return s.faults[id] != nil && blocked&(1<<(s.faults[id].Signal-1)) != 0
}

func (s *session) onFault(id int, signal syscall.Signal) {
	var registers unix.PtraceRegs
	if s.inHandler(id) || unix.PtraceGetRegs(id, &registers) != nil {
		return // the handler fails in turn, or aborts; the first fault is the cause
	}
	var info [16]uint64
	request(unix.PTRACE_GETSIGINFO, id, 0, unsafe.Pointer(&info))
	fault := &Outcome{Ending: Ending{Signal: signal}, Stack: s.unwind(id, &registers)}
	if fromKernel := int32(info[1]) > 0; fromKernel && (signal == unix.SIGSEGV || signal == unix.SIGBUS) {
		const near = 1 << 20
		fault.Address = info[2]
		fault.Overflow = fault.Address-(registers.Rsp-256) < near && !readable(id, registers.Rsp-256)
	}
	s.faults[id] = fault
}

func (s *session) onExit(id int) {
	message, _ := unix.PtraceGetEventMsg(id)
	status, fault := unix.WaitStatus(message), s.faults[id]
	if fault == nil || s.outcome.Signal != 0 {
		return
	} else if status.Signaled() && isFault(status.Signal()) {
		s.outcome = *fault
		s.outcome.Signal = status.Signal()
	} else if status.Exited() && s.inHandler(id) {
		s.outcome = *fault
		s.outcome.Handled = true
	}
}
