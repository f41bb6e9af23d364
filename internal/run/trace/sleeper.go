package trace

import (
	"math"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// endSleep makes the call that a thread sleeps in return 0, as if its time had come. It fails if the thread has a tracer.
func (t thread) endSleep() bool {
	runtime.LockOSThread() // every request must come from the thread that attached
	defer runtime.UnlockOSThread()
	if unix.PtraceSeize(int(t)) != nil {
		return false
	}
	// A failure below means that the thread was killed meanwhile, and then detaching fails too.
	_ = unix.PtraceInterrupt(int(t))
	for unix.Waitid(unix.P_PID, int(t), nil, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT|unix.WALL, nil) == unix.EINTR {
	}
	if r, ok := t.registers(); ok {
		r.Rax, r.Orig_rax = 0, math.MaxUint64
		_ = unix.PtraceSetRegs(int(t), r)
	}
	return unix.PtraceDetach(int(t)) == nil
}

// comesToWait follows a process whose long sleep has been ended. One such sleep is a hang, but a loop of them only waits.
// The fork server does the same, in server/sleeper.c.
func comesToWait(pid int, placeOfSleep uint64) bool {
	const looks, pause = 200, time.Millisecond // for one turn of the loop, on a busy machine
	for range looks {
		time.Sleep(pause)
		if now := lookAt(pid); now.posture != busy {
			return now.posture == settled || now.posture == ticking || now.place == placeOfSleep
		}
	}
	return false
}
