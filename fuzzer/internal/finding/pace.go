package finding

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
)

// Pace tells whether a worker's search is still finding, so that slow checks can use the time when it is not.
type Pace struct {
	clock   clock.Clock
	entries func() int
	known   int
	grewAt  time.Duration
}

// NewPace returns the pace of a queue that has so many entries.
func NewPace(c clock.Clock, entries func() int) *Pace { return &Pace{clock: c, entries: entries} }

func (p *Pace) isIdle() bool {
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

func (a *allowance) spend(work func() error) error {
	began := a.pace.clock.Now()
	err := work()
	a.spent += a.pace.clock.Now() - began
	return err
}
