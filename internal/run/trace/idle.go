package trace

import (
	"time"

	"github.com/sieverw/sieverw/internal/abi"
)

const (
	// idleAfter is how long a run must tick over before it is taken to do so for ever.
	idleAfter = abi.IdleMillis * time.Millisecond
	// A run that ticks over is awake now and then, so it still counts as ticking after so many looks that found it busy.
	busyLooks = 3
)

// haunts are the places where runs of a program have ticked over for ever. A later run ends when it gets to one.
type haunts map[uint64]bool

// idleness decides when a run that has read its input only waits. The fork server has the same rules, in server/idle.c.
type idleness struct {
	haunts haunts
	// patient lets a run that ticks over use up its timeout, since it may crash at some later tick.
	patient bool

	rested time.Duration // how long it has been seen ticking
	first  look          // of those since it was last seen elsewhere
	last   look
	awake  int // looks in a row that did not find it ticking
}

// excused is the time that does not count against the run's timeout.
func (i *idleness) excused() time.Duration { return min(i.rested, idleAfter) }

// hasEnded takes a look, which was taken so long after the one before.
func (i *idleness) hasEnded(now look, interval time.Duration) bool {
	i.last = now
	if now.posture != ticking {
		i.awake++
		return now.posture == settled || now.isAsleep() && !i.patient && i.haunts[now.place]
	}
	i.awake = 0
	i.rested += interval
	if now.place != i.first.place {
		i.first = now
	}
	cameBack := now.switches != i.first.switches
	if i.patient || !i.haunts[now.place] && (i.rested < idleAfter || !cameBack) {
		return false
	}
	i.haunts[now.place] = true
	return true
}

// endsAtTimeout reports whether a run whose time is up was ticking over, and so is no hang.
func (i *idleness) endsAtTimeout() bool {
	if i.rested == 0 || i.awake >= busyLooks {
		return false
	}
	if i.rested >= idleAfter {
		i.haunts[i.first.place] = true
	}
	return true
}

// sleepsInLoop is asked of a run whose time is up, once its long sleep has been ended.
func (i *idleness) sleepsInLoop(pid int) bool {
	if !comesToWait(pid, i.last.place) {
		return false
	}
	i.haunts[i.last.place] = true
	return true
}
