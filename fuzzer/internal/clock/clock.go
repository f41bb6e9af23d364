// Package clock tells a worker how long it has worked. Every share of time in the search is measured by it.
package clock

import "time"

// Clock is real time, or in a campaign that must repeat, a sum of estimates.
type Clock interface {
	Now() time.Duration
	// Advance says that work was done which is thought to take so long.
	Advance(estimate time.Duration)
	// Cost returns how long some work took that began at an earlier Now, given an estimate of that.
	Cost(began, estimate time.Duration) time.Duration
}

// Real is the time since Start.
type Real struct{ Start time.Time }

// Now implements Clock.
func (c Real) Now() time.Duration { return time.Since(c.Start) }

// Advance implements Clock.
func (Real) Advance(time.Duration) {}

// Cost implements Clock.
func (c Real) Cost(began, _ time.Duration) time.Duration { return c.Now() - began }

// Virtual moves only when it is advanced.
type Virtual struct{ now time.Duration }

// Now implements Clock.
func (c *Virtual) Now() time.Duration { return c.now }

// Advance implements Clock.
func (c *Virtual) Advance(estimate time.Duration) { c.now += estimate }

// Cost implements Clock.
func (*Virtual) Cost(_, estimate time.Duration) time.Duration { return estimate }
