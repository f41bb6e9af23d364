package trace

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/procfs"
)

// posture is what a thread is doing, as /proc shows it. A run has the highest of its threads'.
// The fork server has the same rules, in server/posture.c.
type posture int

const (
	stuck      posture = iota // it waits for a lock, a child or room to write, or in one long sleep
	settled                   // it waits for an event, and only that can wake it
	ticking                   // it waits, and time may wake it
	deadlocked                // it is one of a circle of threads that wait for each other's mutexes
	busy
)

// look is one view of all of a run's threads.
type look struct {
	posture
	place    uint64 // stands for the calls that they wait in
	switches uint64 // grows whenever one of them has woken, and waits again
	sleeper  thread // one that is in a long sleep, or 0
}

func (l look) isAsleep() bool { return l.posture == stuck && l.sleeper != 0 }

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
	threads := procfs.Names(fmt.Sprintf("/proc/%d/task", pid))
	if len(threads) == 0 {
		l.posture = busy
	}
	for _, name := range threads {
		if l.posture != busy {
			id, _ := strconv.Atoi(name)
			l.addThread(pid, thread(id))
		}
	}
}

func (l *look) addThread(pid int, t thread) {
	folder := fmt.Sprintf("/proc/%d/task/%d/", pid, t)
	status := procfs.Text(folder + "status")
	state := procfs.Field(status, "State")
	if state == "Z" {
		return
	}
	c, blocked := parseBlockedCall(procfs.Text(folder + "syscall"))
	if state != "S" || !blocked {
		l.posture = busy
		return
	}
	switches, _ := strconv.ParseUint(procfs.Field(status, "voluntary_ctxt_switches"), 10, 64)
	l.addCall(pid, t, c)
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

func (l *look) addCall(pid int, t thread, c blockedCall) {
	const odd = 0x9e3779b97f4a7c15
	own, length := c.posture(thread(pid)), uint64(0)
	if own == stuck && (c.number == unix.SYS_NANOSLEEP || c.number == unix.SYS_CLOCK_NANOSLEEP) {
		l.sleeper = t
	}
	if c.isInCircle(pid, t) {
		own = deadlocked
	}
	// The sleeps of one function have the same sp and pc, so their lengths tell them apart.
	if span, ok := c.timeout(thread(pid)); ok && span.isRelative {
		length = uint64(span.Nano())
	}
	l.posture = max(l.posture, own)
	l.place += ((c.pc*odd^c.sp)*odd ^ length) * odd
}

// mayBeWoken reports whether a process may have a timer, a socket, or an orphan that still works for it.
func mayBeWoken(pid int) bool {
	const faultsOfChildren = 8 // counted from the field after the name
	folder := fmt.Sprintf("/proc/%d/", pid)
	stat, status := procfs.Text(folder+"stat"), procfs.Text(folder+"status")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= faultsOfChildren || fields[faultsOfChildren] != "0" || procfs.Text(folder+"timers") != "" {
		return true
	}
	// An alarm cannot be seen, but a program that sets one catches or blocks its signal.
	for _, set := range []string{"SigCgt", "SigBlk"} {
		signals, _ := strconv.ParseUint(procfs.Field(status, set), 16, 64)
		if signals>>(unix.SIGALRM-1)&1 != 0 {
			return true
		}
	}
	return slices.ContainsFunc(procfs.Names(folder+"fd"), func(fd string) bool {
		file, _ := os.Readlink(folder + "fd/" + fd)
		return file == "anon_inode:[timerfd]" || strings.HasPrefix(file, "socket:")
	})
}
