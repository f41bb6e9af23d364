package trace

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// call is a system call that has returned.
type call struct {
	thread
	number uint64
	args   [4]uint64
	result int64
}

func (c call) errno() syscall.Errno {
	const highest = 4095
	if c.result < 0 && c.result >= -highest {
		return syscall.Errno(-c.result)
	}
	return 0
}

// usesOfStdin are the calls by which a program reads a descriptor, or finds out what it is.
var usesOfStdin = []uint64{
	unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_LSEEK, unix.SYS_IOCTL, unix.SYS_FSTAT, unix.SYS_NEWFSTATAT,
	unix.SYS_STATX, unix.SYS_DUP, unix.SYS_DUP2, unix.SYS_FCNTL,
}

func (t *tracer) onCall(th thread) {
	r, ok := th.registers()
	if !ok {
		return
	}
	c := call{th, r.Orig_rax, [...]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10}, int64(r.Rax)}
	if c.args[0] == uint64(unix.Stdin) && slices.Contains(usesOfStdin, c.number) {
		t.ignoredStdin = false
	}
	switch {
	case c.errno() == unix.ENOSYS: // what the register holds on the way in
	case c.errno() != 0:
		t.noteRefusal(refusal(c, t.policy))
	case c.number == unix.SYS_READ || c.number == unix.SYS_PREAD64:
		hideTracer(c, r)
	case c.number == unix.SYS_WRITE || c.number == unix.SYS_WRITEV:
		if c.args[0] == uint64(unix.Stderr) {
			t.noteWords(c, r)
		}
	case c.number == unix.SYS_MMAP || c.number == unix.SYS_MREMAP || c.number == unix.SYS_BRK:
		t.mappedStdin = t.mappedStdin || c.number == unix.SYS_MMAP && c.args[3]&unix.MAP_ANONYMOUS == 0 && int32(r.R8) == 0
		t.overLimit = t.overLimit || t.policy.Memory > 0 && memoryOf(int(th), dataField) > t.policy.Memory
	}
}

func (t *tracer) noteRefusal(what string) {
	const mostKept = 4
	if what == "" {
		return
	}
	t.refused = append(slices.DeleteFunc(t.refused, func(old string) bool { return old == what }), what)
	t.refused = t.refused[max(len(t.refused)-mostKept, 0):]
}

// noteWords notes where a program wrote to standard error.
func (t *tracer) noteWords(c call, r *unix.PtraceRegs) {
	const mostUnwound, mostRead = 2000, 512 // a talkative program must not run out of time
	t.writes++
	t.said = nil
	if t.writes <= mostUnwound {
		t.said = t.files.unwind(c.thread, r, shownFrames)
	}
	if t.panicked == nil && c.number == unix.SYS_WRITE &&
		bytes.Contains(c.read(c.args[1], int(min(c.result, mostRead))), []byte(panicMark)) {
		t.panicked = t.files.unwind(c.thread, r, shownFrames)
	}
}

var tracerLine = regexp.MustCompile(`\nTracerPid:\t([0-9]+)\n`)

// hideTracer takes our id out of what a program has read from /proc/self/status. The other common way to look for a
// debugger, PTRACE_TRACEME, is answered by the sandbox.
func hideTracer(c call, r *unix.PtraceRegs) {
	const statusSize = 8 << 10 // the file is far smaller
	buffer := c.args[1]
	if c.result > statusSize {
		return
	}
	data := c.read(buffer, int(c.result))
	at := tracerLine.FindSubmatchIndex(data)
	if at == nil {
		return
	}
	if name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", c.thread, c.args[0])); !strings.HasPrefix(name, "/proc/") {
		return
	}
	shown := slices.Concat(data[:at[2]], []byte("0"), data[at[3]:])
	r.Rax = uint64(len(shown))
	// The rest of the buffer may be taken for the end of a string.
	_, _ = unix.PtracePokeData(int(c.thread), uintptr(buffer), append(shown, make([]byte, len(data)-len(shown))...))
	_ = unix.PtraceSetRegs(int(c.thread), r)
}
