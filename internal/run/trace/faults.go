package trace

import (
	"bytes"
	"encoding/binary"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// fault is a signal that would kill a program which did not handle it.
type fault struct {
	moment
	signal     syscall.Signal
	pc, sp     uint64
	address    uint64 // of a bad access
	overflow   bool   // the stack ran out
	stack      []frame
	afterInput bool // the input had been touched
	handled    bool // the program made an exit of it
}

// faults tells the faults that end a process from those that it recovers from.
type faults struct {
	pending map[int]*fault // by thread: the last that it got
	latest  *fault
	fatal   []*fault
}

func isFault(s syscall.Signal) bool {
	switch s {
	case unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGABRT, unix.SIGTRAP, unix.SIGSYS:
		return true
	}
	return false
}

func (t *tracer) onFault(th thread, signal syscall.Signal) {
	r, ok := th.registers()
	if !ok {
		return
	}
	info := th.signalInfo()
	fromKernel := info.code > 0
	if earlier := t.pending[int(th)]; earlier != nil {
		raisedAgain := !fromKernel && earlier.pc == r.Rip && earlier.sp == r.Rsp
		if raisedAgain || t.inHandler(th, r, earlier) { // the handler fails in turn, or aborts; the first is the cause
			t.latest = earlier
			return
		}
	}
	f := &fault{moment: momentOf(th, r), signal: signal, pc: r.Rip, sp: r.Rsp, afterInput: t.touch.happened()}
	if fromKernel && (signal == unix.SIGSEGV || signal == unix.SIGBUS) {
		f.address = info.address
		f.overflow = ranOutOfStack(th, r.Rsp, f.address)
	}
	depth := shownFrames
	if f.overflow {
		depth = overflowFrames
	}
	f.stack = t.files.unwind(th, r, depth)
	if f.stack[0].isReturn() { // the stack pointer is wild, from a smashed frame
		f.overflow = false
	}
	t.pending[int(th)], t.latest = f, f
}

// largestStack is the most that the sandbox allows.
const largestStack = 64 << 20

func ranOutOfStack(th thread, sp, address uint64) bool {
	const below = 256 // the red zone, and a little more
	_, readable := th.word(sp - below)
	return !readable && address-(sp-below) < largestStack
}

// inHandler reports whether a thread is still in the handler of a fault. The signal mask cannot tell: longjmp leaves
// the signal blocked, and SA_NODEFER never blocks it. So the context that the kernel saved must be on the live stack.
func (t *tracer) inHandler(th thread, r *unix.PtraceRegs, f *fault) bool {
	const (
		deepestHandler = 256 << 10
		savedSP        = 160 // the offset of REG_RSP in ucontext_t; REG_RIP follows it
	)
	if !f.afterInput && t.touch.happened() {
		return false
	}
	saved := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, f.sp), f.pc)
	at := bytes.Index(th.read(r.Rsp, deepestHandler), saved)
	if at < 0 {
		return false
	}
	// It may be a stale one, inside a frame that came later. A live one begins the frame that the handler returns to.
	context := r.Rsp + uint64(at) - savedSP
	for _, caller := range t.files.unwind(th, r, overflowFrames) {
		if caller.guessed || caller.sp == context {
			return true
		}
		if caller.sp > context {
			break
		}
	}
	return false
}

func (t *tracer) onExit(th thread) {
	message, err := unix.PtraceGetEventMsg(int(th))
	r, ok := th.registers()
	if err != nil || !ok {
		return
	}
	status, own := unix.WaitStatus(message), t.pending[int(th)]
	switch {
	case status.Signaled() && isFault(status.Signal()):
		if own != nil && own == t.latest {
			t.fatal = append(t.fatal, own)
		}
	case own != nil && (t.inHandler(th, r, own) || own == t.latest && t.exits.mayFollowFault(status.ExitStatus())):
		own.handled = true
		t.fatal = append(t.fatal, own)
	case t.exits.Has(status.ExitStatus()) && r.Orig_rax == unix.SYS_EXIT_GROUP:
		t.exit = t.files.unwind(th, r, shownFrames) // the last to exit is the first process
	}
	delete(t.pending, int(th))
}

// culprit returns the fault that makes a run a crash, or nil.
func (t *tracer) culprit(ending unix.WaitStatus) *fault {
	// A run that went on to read its input has recovered, even if a child died to try an instruction.
	if t.touch.happened() {
		t.fatal = slices.DeleteFunc(t.fatal, func(f *fault) bool { return !f.afterInput })
	}
	switch {
	case len(t.fatal) > 0:
		return t.fatal[0]
	case ending.Signaled() && isFault(ending.Signal()):
		return t.latest
	}
	return nil
}
