package peer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/procfs"
)

// state is what a program is doing. It is the highest of its threads'.
type state int

const (
	gone    state = iota
	stuck         // it waits for a lock, or for room to write
	resting       // it waits for an event, or is in a sleep that it always comes back to
	napping       // it is in a sleep that a message may have brought it to
	busy
)

// watch sees in /proc what the processes that use sockets are doing, and their children.
type watch struct {
	threads   map[int]bool // that have made calls
	processes []int
	// naps has, by place, how often the thread that sleeps there had waited when it was first seen, or usual.
	naps     map[string]string
	napsSeen []string // at the last look
}

const usual = "usual"

func (w *watch) add(thread int) {
	if w.threads[thread] {
		return
	}
	if w.threads == nil {
		w.threads, w.naps = map[int]bool{}, map[string]string{}
	}
	w.threads[thread] = true
	id, err := strconv.Atoi(procfs.Field(procfs.Text(fmt.Sprintf("/proc/%d/status", thread)), "Tgid"))
	if err == nil && !slices.Contains(w.processes, id) {
		w.processes = append(w.processes, id)
	}
}

// takeNapsAsUsual comes with each move: a sleep that a thread was in by then is none that the move brings it to.
func (w *watch) takeNapsAsUsual() {
	clear(w.naps)
	for _, place := range w.napsSeen {
		w.naps[place] = usual
	}
}

// look reads the threads twice, since one that has been read may be woken by one that has not.
func (w *watch) look() state {
	first, before := w.lookOnce()
	if first == busy {
		return busy
	}
	if second, after := w.lookOnce(); second != first || after != before {
		return busy
	}
	return first
}

// lookOnce also returns a text that changes whenever a thread has woken.
func (w *watch) lookOnce() (all state, switches string) {
	w.napsSeen = w.napsSeen[:0]
	for i := 0; i < len(w.processes) && all != busy; i++ {
		own := gone
		folder := fmt.Sprintf("/proc/%d/task/", w.processes[i])
		for _, thread := range procfs.Names(folder) {
			state, count := w.lookAtThread(folder + thread + "/")
			own, switches = max(own, state), switches+" "+count
		}
		all = max(all, own)
		if own == gone {
			w.processes = slices.Delete(w.processes, i, i+1)
			i--
		}
	}
	return all, switches
}

func (w *watch) lookAtThread(folder string) (_ state, switches string) {
	status := procfs.Text(folder + "status")
	letter, switches := procfs.Field(status, "State"), procfs.Field(status, "voluntary_ctxt_switches")
	if letter == "" || letter == "Z" || letter == "X" {
		return gone, ""
	}
	call := strings.Fields(procfs.Text(folder + "syscall"))
	if letter != "S" || slices.Contains(call, "running") {
		return busy, ""
	}
	for child := range strings.FieldsSeq(procfs.Text(folder + "children")) {
		if id, err := strconv.Atoi(child); err == nil && !slices.Contains(w.processes, id) {
			w.processes = append(w.processes, id)
		}
	}
	return w.stateIn(call, switches), switches
}

// stateIn takes the words of /proc/PID/syscall: the number, six arguments, sp and pc.
func (w *watch) stateIn(call []string, switches string) state {
	const words, futexTimeout = 9, 4
	if len(call) != words {
		return resting // we may not see it
	}
	switch number, _ := strconv.Atoi(call[0]); number {
	case unix.SYS_FUTEX:
		if call[futexTimeout] == "0x0" {
			return stuck
		}
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP:
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDFILE:
		return napping // the peer is about to make room
	default:
		return resting
	}
	place := strings.Join(call[words-2:], " ")
	w.napsSeen = append(w.napsSeen, place)
	if first, isKnown := w.naps[place]; isKnown && first != switches {
		w.naps[place] = usual
		return resting
	}
	w.naps[place] = switches
	return napping
}
