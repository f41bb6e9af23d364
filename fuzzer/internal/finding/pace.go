package finding

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
)

// Pace tells whether slow checks would take little from a worker's search: it finds nothing, or a core is free.
type Pace struct {
	clock    clock.Clock
	entries  func() int
	freeCore func() bool
	known    int
	grewAt   time.Duration
}

// NewPace returns the pace of a queue that has so many entries.
func NewPace(c clock.Clock, entries func() int, freeCore func() bool) *Pace {
	return &Pace{clock: c, entries: entries, freeCore: freeCore}
}

func (p *Pace) isIdle() bool { return p.isQuiet() || p.freeCore() }

// givesWay reports whether the search should leave most of its core to a trial that goes on beside it.
func (p *Pace) givesWay() bool { return p.isQuiet() && !p.freeCore() }

func (p *Pace) isQuiet() bool {
	now := p.clock.Now()
	if p.entries() != p.known {
		p.known, p.grewAt = p.entries(), now
	}
	return now-p.grewAt >= max(leastQuiet, now/quietParts)
}

// allowance keeps one kind of work within its share of the time.
type allowance struct {
	pace             *Pace
	share, idleShare float64
	credit           time.Duration // beside the share
	spent            time.Duration
}

// inSlice returns a test of whether there is time for more now.
func (a *allowance) inSlice() func() bool {
	idle, began := a.pace.isIdle(), a.pace.clock.Now()
	return func() bool {
		now := a.pace.clock.Now()
		within := func(share float64, credit time.Duration) bool { return float64(a.spent-credit) <= share*float64(now) }
		return now-began < slice && (within(a.share, a.credit) || idle && within(a.idleShare, 0))
	}
}

// charge counts some time. A nil allowance counts nothing.
func (a *allowance) charge(took time.Duration) {
	if a != nil {
		a.spent += took
	}
}

// start charges the time until stop is called.
func (a *allowance) start() (stop func()) {
	if a == nil {
		return func() {}
	}
	began := a.pace.clock.Now()
	return func() { a.charge(a.pace.clock.Now() - began) }
}

func always() bool { return true }
