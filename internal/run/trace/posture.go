package trace

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

// posture is what a thread is doing, as /proc shows it. A run has the highest of its threads'.
// The fork server has the same rules, in server/posture.c.
type posture int

const (
	stuck   posture = iota // it waits for a lock or a child, or in one long sleep
	settled                // it waits for an event, and only that can wake it
	ticking                // it waits, and time may wake it
	busy
)

// look is one view of all of a run's threads.
type look struct {
	posture
	place    uint64 // stands for the calls that they wait in
	switches uint64 // grows whenever one of them has woken, and waits again
}

// lookAt reads the threads twice, since one that has been read may be woken by one that has not.
func lookAt(pid int) look {
	var first, second look
	first.addProcess(pid)
	if first.posture == busy {
		return first
	}
	second.addProcess(pid)
	if first != second {
		return look{posture: busy}
	}
	if first.posture == settled && mayBeWoken(pid) {
		first.posture = ticking
	}
	return first
}

func (l *look) addProcess(pid int) {
	threads := namesIn(fmt.Sprintf("/proc/%d/task", pid))
	if len(threads) == 0 {
		l.posture = busy
	}
	for _, id := range threads {
		if l.posture != busy {
			l.addThread(pid, fmt.Sprintf("/proc/%d/task/%s/", pid, id))
		}
	}
}

func (l *look) addThread(pid int, folder string) {
	status := textOf(folder + "status")
	state := statusField(status, "State")
	if state == "Z" {
		return
	}
	c, blocked := parseBlockedCall(textOf(folder + "syscall"))
	if state != "S" || !blocked {
		l.posture = busy
		return
	}
	const odd = 0x9e3779b97f4a7c15
	switches, _ := strconv.ParseUint(statusField(status, "voluntary_ctxt_switches"), 10, 64)
	l.posture = max(l.posture, c.posture(thread(pid)))
	l.place += (c.pc*odd ^ c.sp) * odd
	l.switches += switches
	children, err := os.ReadFile(folder + "children")
	if err != nil && l.posture == settled {
		l.posture = ticking // this kernel does not list them, so one may still be at work
	}
	for _, child := range strings.Fields(string(children)) {
		id, _ := strconv.Atoi(child)
		l.addProcess(id)
		if l.posture == settled && mayBeWoken(id) {
			l.posture = ticking
		}
	}
}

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
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_OPEN, unix.SYS_OPENAT,
		unix.SYS_PAUSE, unix.SYS_RT_SIGSUSPEND:
		return settled
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_ACCEPT, unix.SYS_ACCEPT4,
		unix.SYS_RESTART_SYSCALL:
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
	case unix.SYS_NANOSLEEP:
		return sleep(memory, c.args[0], 0)
	case unix.SYS_CLOCK_NANOSLEEP:
		return sleep(memory, c.args[2], clockIf(c.args[1]&unix.TIMER_ABSTIME != 0, int32(c.args[0])))
	case unix.SYS_FUTEX:
		return sleep(memory, c.args[3], futexClock(c.args[1]))
	case unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_FLOCK, unix.SYS_FCNTL:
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

// sleep is the posture of a wait until the time at addr, which counts from now if now is 0.
func sleep(memory thread, addr uint64, now int64) posture {
	const longSleep = abi.MaxSlept * time.Millisecond
	seconds := memory.read(addr, wordSize)
	if len(seconds) < wordSize || int64(binary.LittleEndian.Uint64(seconds))-now >= int64(longSleep.Seconds()) {
		return stuck
	}
	return ticking
}

// clockIf returns a clock's seconds if a time is absolute, and else 0.
func clockIf(absolute bool, clock int32) int64 {
	var now unix.Timespec
	if absolute {
		_ = unix.ClockGettime(clock, &now) // the call that waits has accepted this clock
	}
	return now.Sec
}

func futexClock(operation uint64) int64 {
	const command, wait, onRealClock = 0x7f, 0, 0x100
	if operation&onRealClock != 0 {
		return clockIf(operation&command != wait, unix.CLOCK_REALTIME)
	}
	return clockIf(operation&command != wait, unix.CLOCK_MONOTONIC)
}

// mayBeWoken reports whether a process may have a timer, a socket, or an orphan that still works for it.
func mayBeWoken(pid int) bool {
	const faultsOfChildren = 8 // counted from the field after the name
	folder := fmt.Sprintf("/proc/%d/", pid)
	stat, status := textOf(folder+"stat"), textOf(folder+"status")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= faultsOfChildren || fields[faultsOfChildren] != "0" || textOf(folder+"timers") != "" {
		return true
	}
	// An alarm cannot be seen, but a program that sets one catches or blocks its signal.
	for _, set := range []string{"SigCgt", "SigBlk"} {
		signals, _ := strconv.ParseUint(statusField(status, set), 16, 64)
		if signals>>(unix.SIGALRM-1)&1 != 0 {
			return true
		}
	}
	return slices.ContainsFunc(namesIn(folder+"fd"), func(fd string) bool {
		file, _ := os.Readlink(folder + "fd/" + fd)
		return file == "anon_inode:[timerfd]" || strings.HasPrefix(file, "socket:")
	})
}

// statusField returns the first word of a line of /proc/PID/status.
func statusField(status, name string) string {
	_, rest, _ := strings.Cut(status, "\n"+name+":\t")
	line, _, _ := strings.Cut(rest, "\n")
	word, _, _ := strings.Cut(line, " ")
	return word
}

// textOf and namesIn give nothing of a process that is gone.
func textOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func namesIn(path string) []string {
	folder, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return names
}
