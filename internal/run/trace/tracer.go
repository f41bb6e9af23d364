package trace

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// evidence is what only a tracer sees of a run.
type evidence struct {
	fault        *fault  // the one that ended a process, or nil
	exit         []frame // where it exited, if its status is a crash
	said         []frame // where it last wrote to standard error
	panicked     []frame // where it first told of a Rust panic
	refused      []string
	overLimit    bool
	ignoredStdin bool // every call was seen, and none used it
	mappedStdin  bool
}

// tracer follows one run under ptrace.
type tracer struct {
	request
	policy sandbox.Policy
	leader int
	touch  *touch
	known  map[int]bool
	newest atomic.Int64 // of those threads

	evidence
	faults
	writes int
}

// follow traces a process and all that it starts, until they are gone. It returns how the first ended.
func follow(limits *watch, asked request, policy sandbox.Policy) (unix.WaitStatus, evidence) {
	t := &tracer{request: asked, policy: policy, leader: limits.child.ID, touch: limits.touch, known: map[int]bool{}}
	t.pending, t.ignoredStdin = map[int]*fault{}, asked.scrutiny == everyCall
	over, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		limits.await()
		if limits.cutShort() || t.outlasts(over, limits.allowance+limits.timeout) {
			killGroup(t.leader)
		}
	}()
	status := t.loop()
	close(over)
	<-watched
	t.fault = t.culprit(status)
	return status, t.evidence
}

// outlasts gives the processes that the first has left, such as a daemon, time to crash. It reports whether any is still there.
func (t *tracer) outlasts(over <-chan struct{}, limit time.Duration) bool {
	const pause = 100 * time.Millisecond
	for waited := pause; ; waited += pause {
		select {
		case <-over:
			return false
		case <-time.After(pause):
		}
		if !t.isAtWork() || waited >= limit {
			return true
		}
	}
}

func (t *tracer) isAtWork() bool {
	if t.touch.peer != nil {
		return t.touch.isTalking()
	}
	return !t.touch.happened() || lookAt(int(t.newest.Load())).posture == busy
}

func (t *tracer) loop() (ending unix.WaitStatus) {
	for {
		var status unix.WaitStatus
		id, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return ending
		case status.Stopped():
			t.resume(id, t.onStop(thread(id), status))
		case id == t.leader:
			ending = status
		}
	}
}

// callStop is the signal of a stop at a system call.
const callStop = unix.SIGTRAP | 0x80

// onStop returns the signal to pass on. Here and below, a failed request means that the thread was killed
// meanwhile, and the next wait says so.
func (t *tracer) onStop(th thread, status unix.WaitStatus) syscall.Signal {
	const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEEXEC |
		unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_EXITKILL
	if t.survey != nil {
		t.survey.onStop(th, status)
	}
	signal := status.StopSignal()
	switch {
	case !t.known[int(th)]:
		t.known[int(th)] = true
		t.newest.Store(int64(th))
		_ = unix.PtraceSetOptions(int(th), options)
	case t.survey != nil && (signal == callStop || status.TrapCause() > 0): // it wants no evidence
	case t.survey != nil:
		return signal
	case signal == callStop:
		t.onCall(th)
	case status.TrapCause() == unix.PTRACE_EVENT_EXIT:
		t.onExit(th)
	case status.TrapCause() > 0:
	case isFault(signal):
		t.onFault(th, signal)
		return signal
	default:
		return signal
	}
	return 0
}

func (t *tracer) resume(id int, signal syscall.Signal) {
	if t.scrutiny == everyCall {
		_ = unix.PtraceSyscall(id, int(signal))
	} else {
		_ = unix.PtraceCont(id, int(signal))
	}
}
