package trace

import (
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

// blockedCall is a system call that a thread is in.
type blockedCall struct {
	number uint64
	args   [6]uint64
	sp, pc uint64
}

// parseBlockedCall reads /proc/PID/syscall.
func parseBlockedCall(line string) (c blockedCall, ok bool) {
	into := []*uint64{&c.number, &c.args[0], &c.args[1], &c.args[2], &c.args[3], &c.args[4], &c.args[5], &c.sp, &c.pc}
	fields := strings.Fields(line)
	if len(fields) != len(into) {
		return c, false
	}
	for i, field := range fields {
		value, err := strconv.ParseUint(field, 0, 64)
		if err != nil {
			return c, false
		}
		*into[i] = value
	}
	return c, true
}

func (c blockedCall) posture(memory thread) posture {
	switch c.number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_OPEN, unix.SYS_OPENAT, unix.SYS_PAUSE, unix.SYS_RT_SIGSUSPEND:
		return settled
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_RESTART_SYSCALL:
		return ticking // their timeouts cannot be seen
	case unix.SYS_POLL:
		return eventWait(int32(c.args[2]) >= 0)
	case unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT:
		return eventWait(int32(c.args[3]) >= 0)
	case unix.SYS_PPOLL, unix.SYS_RT_SIGTIMEDWAIT:
		return eventWait(c.args[2] != 0)
	case unix.SYS_EPOLL_PWAIT2:
		return eventWait(c.args[3] != 0)
	case unix.SYS_SELECT, unix.SYS_PSELECT6:
		return eventWait(c.args[4] != 0)
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_FUTEX:
		if limit, ok := c.timeout(memory); ok && !limit.isLong() {
			return ticking
		}
		return stuck
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG,
		unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_FLOCK, unix.SYS_FCNTL:
		return stuck
	}
	return busy
}

func eventWait(hasTimeout bool) posture {
	if hasTimeout {
		return ticking
	}
	return settled
}

// Bits of a futex's operation.
const futexCommand, futexWait, futexOnRealClock = 0x7f, 0, 0x100

// timeout is when a sleep or a wait for a futex ends.
type timeout struct {
	unix.Timespec
	isRelative bool
	clock      int32
}

// timeout reports false for a call that has none, or is of another kind.
func (c blockedCall) timeout(memory thread) (t timeout, ok bool) {
	var addr uint64
	switch c.number {
	case unix.SYS_NANOSLEEP:
		addr, t.isRelative = c.args[0], true
	case unix.SYS_CLOCK_NANOSLEEP:
		addr, t.isRelative, t.clock = c.args[2], c.args[1]&unix.TIMER_ABSTIME == 0, int32(c.args[0])
	case unix.SYS_FUTEX:
		addr, t.isRelative, t.clock = c.args[3], c.args[1]&futexCommand == futexWait, unix.CLOCK_MONOTONIC
		if c.args[1]&futexOnRealClock != 0 {
			t.clock = unix.CLOCK_REALTIME
		}
	}
	if addr == 0 {
		return t, false
	}
	_, err := binary.Decode(memory.read(addr, binary.Size(t.Timespec)), binary.LittleEndian, &t.Timespec)
	return t, err == nil
}

func (t timeout) isLong() bool {
	const longSleep = abi.MaxSlept * time.Millisecond
	var now unix.Timespec
	if !t.isRelative {
		_ = unix.ClockGettime(t.clock, &now) // the call that waits has accepted this clock
	}
	return t.Sec-now.Sec >= int64(longSleep.Seconds())
}
