package trace

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/procfs"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// touch tells whether the input file has been opened or read. It costs a run nothing, and a program cannot notice it.
type touch struct {
	events   int // an inotify descriptor, or -1 where the user has none left
	watching bool
	feed     *feed      // of the run in progress, if its input comes through a pipe
	peer     *peer.Peer // if it comes on a socket
	isUnseen bool       // an argument or a variable is a part of it, so it counts as touched from the start
}

func newTouch() *touch {
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return &touch{events: -1}
	}
	return &touch{events: events}
}

// expect starts afresh. The file may be a new one, if the last run removed it.
func (t *touch) expect(w *executor.Workspace, pipe *feed, talker *peer.Peer) {
	t.feed, t.peer, t.isUnseen = pipe, talker, w.Channel.Words() > 0
	for _, extra := range w.Extras {
		_, _ = unix.InotifyAddWatch(t.events, extra.File, unix.IN_OPEN) // if it fails, so does the next
	}
	_, err := unix.InotifyAddWatch(t.events, w.InputFile, unix.IN_OPEN|unix.IN_ACCESS)
	t.watching = err == nil
	var events [4096]byte
	for err == nil {
		_, err = unix.Read(t.events, events[:])
	}
}

func (t *touch) works() bool { return t.watching || t.feed != nil || t.peer != nil }

// isTalking reports whether a peer has more to do.
func (t *touch) isTalking() bool { return t.peer != nil && !t.peer.Progress().IsOver }

// happened may be called from any goroutine.
func (t *touch) happened() bool {
	switch {
	case t.isUnseen:
		return true
	case t.peer != nil:
		return t.peer.Progress().Moves > 0
	case t.feed != nil:
		return t.feed.wasRead()
	}
	waiting, err := unix.IoctlGetUint32(t.events, unix.TIOCINQ)
	return err == nil && waiting > 0
}

func (t *touch) close() {
	if t.events >= 0 {
		_ = unix.Close(t.events)
	}
}

// The pause between two looks at a run is a share of the time that it has taken, within these bounds.
const (
	pauseShare   = 4
	shortPause   = 200 * time.Microsecond // for a program that is known not to exit
	longestPause = 10 * time.Millisecond
)

// peerTime is what a peer may itself let pass between two moves.
const peerTime = 2 * Linger

// watch holds one run to its limits.
type watch struct {
	child              sandbox.Child
	touch              *touch
	input              string
	memory             uint64
	timeout, allowance time.Duration
	unseenTouch        time.Duration // by when the input has been touched, if that is not seen
	untilTouch         bool
	leastPause         time.Duration
	idleness           idleness

	startUp                     time.Duration // how long it took to touch the input; 0 if it was not seen to
	timedOut, outOfMemory, idle bool
	woken                       bool // from a long sleep; how it ends after that does not count
}

// await returns when the run's first process has ended, only waits, or is over a limit.
func (w *watch) await() {
	began := time.Now()
	var elapsed time.Duration
	for {
		ended := w.pause(elapsed)
		interval := time.Since(began) - elapsed
		elapsed += interval
		w.noticeTouch(elapsed)
		if ended {
			return
		}
		w.check(elapsed, interval)
		if w.cutShort() {
			w.noticeTouch(elapsed) // it may have come just before the look that found the run waiting
			return
		}
	}
}

func (w *watch) noticeTouch(elapsed time.Duration) {
	if w.startUp == 0 && (w.touch.happened() || elapsed > w.timeout && w.mapsInput()) {
		w.startUp = elapsed
	}
}

// cutShort reports whether the run has to be killed.
func (w *watch) cutShort() bool { return w.timedOut || w.outOfMemory || w.idle }

func (w *watch) check(elapsed, interval time.Duration) {
	switch {
	case w.untilTouch && w.startUp > 0, w.onlyWaits(elapsed, interval):
		w.idle = true
	case w.memory > 0 && memoryOf(w.child.ID, residentField) > w.memory, threadsOf(w.child.ID) > mostThreads:
		w.outOfMemory = true
	case w.isOverdue(elapsed):
		w.woken = w.idleness.last.isAsleep() && w.idleness.last.sleeper.endSleep()
		w.idle = w.idleness.endsAtTimeout() || w.woken && w.idleness.sleepsInLoop(w.child.ID)
		w.timedOut = !w.idle
	}
}

// onlyWaits feeds the run after it has looked, since the run may have been waiting for just that.
func (w *watch) onlyWaits(elapsed, interval time.Duration) bool {
	if w.touch.peer != nil {
		return !w.touch.isTalking() && lookAt(w.child.ID).posture != deadlocked
	}
	if w.startUp == 0 && elapsed < w.unseenTouch {
		return false
	}
	now := lookAt(w.child.ID)
	return !w.touch.feed.refill() && w.idleness.hasEnded(now, interval)
}

// pause waits for the process to end, but only until the limits are next looked at.
func (w *watch) pause(elapsed time.Duration) (ended bool) {
	period := min(max(elapsed/pauseShare, w.leastPause), longestPause)
	if w.child.Handle < 0 {
		time.Sleep(min(period, time.Millisecond))
		return memoryOf(w.child.ID, sizeField) == 0
	}
	limit := unix.NsecToTimespec(int64(period))
	ready, _ := unix.Ppoll([]unix.PollFd{{Fd: int32(w.child.Handle), Events: unix.POLLIN}}, &limit, nil)
	return ready > 0
}

func (w *watch) isOverdue(elapsed time.Duration) bool {
	const mostTimeouts = 3 // that are added for a run which was kept from a core
	over := elapsed - cmp.Or(w.startUp, w.allowance) - w.timeout - w.idleness.excused()
	if w.touch.peer != nil && w.startUp > 0 { // the timeout starts again at each of its moves
		over = time.Since(w.touch.peer.Progress().Last) - w.timeout - peerTime
	}
	return over > 0 && over > min(w.starved(), mostTimeouts*w.timeout)
}

// starved returns how long the process was ready to run, but had no core.
func (w *watch) starved() time.Duration {
	const waitingField = 1
	return time.Duration(procField(w.child.ID, "schedstat", waitingField))
}

// mapsInput sees the one touch that is no event: a mapping of standard input.
func (w *watch) mapsInput() bool {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", w.child.ID))
	return bytes.Contains(maps, []byte(withoutLinks(w.input)+"\n"))
}

// mostThreads is far more than a program needs, and far fewer than the ids that the whole machine shares.
const mostThreads = 2048

// threadsOf counts the links of a folder that has one for each thread, and two of its own.
func threadsOf(pid int) int {
	var folder unix.Stat_t
	_ = unix.Stat(fmt.Sprintf("/proc/%d/task", pid), &folder) // a process that has ended has none
	return int(folder.Nlink) - 2
}

// The fields of /proc/PID/statm.
const (
	sizeField     = 0
	residentField = 1
	dataField     = 5
)

func memoryOf(pid, field int) uint64 {
	return procField(pid, "statm", field) * uint64(os.Getpagesize())
}

// procField returns a number from a file of /proc, or 0. With no /proc, only the timeout limits a run.
func procField(pid int, name string, field int) uint64 {
	fields := strings.Fields(procfs.Text(fmt.Sprintf("/proc/%d/%s", pid, name)))
	if field >= len(fields) {
		return 0
	}
	number, _ := strconv.ParseUint(fields[field], 10, 64)
	return number
}
