package stage

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

// headStart lets a stage that has a share of the time begin before the campaign has had much.
const headStart = 50 * schedule.TurnTime

// timeInTurns is what the stages divide. The rest goes to start-up, to slow mutants and to the judge.
func (t *Tools) timeInTurns() time.Duration { return t.Clock.Now() - t.betweenTurns }

// timeShare adds up the time that a stage has taken, and the finds that it has made in it.
type timeShare struct {
	tools *Tools
	spent time.Duration
	finds int
}

func (s *timeShare) isWithin(share float64) bool {
	return float64(s.spent) <= share*float64(s.tools.timeInTurns()+headStart)
}

// A stage that works on the seeds has a third of a campaign's first moments, up to seedStart. It takes that in slices, so that
// what it finds is followed up at once. After each step toward a target it waits for seedPause.
const seedStart, seedSlice, seedPause = 100 * time.Millisecond, 4 * schedule.TurnTime, 25 * schedule.TurnTime

func (s *timeShare) isWithinForSeeds(share float64) bool {
	const parts = 3
	now := s.tools.timeInTurns()
	return !s.tools.advance.isWithin(seedPause, now) && float64(s.spent) <= share*float64(now)+float64(min(now/parts, seedStart))
}

// advance is the least distance to a target so far, and when a run got there. The seeds' own is no step.
type advance struct {
	distance int32
	at       time.Duration
	steps    int
}

func (a *advance) note(distance int32, now time.Duration) {
	if a.steps == 0 || distance < a.distance {
		*a = advance{distance, now, a.steps + 1}
	}
}

func (a *advance) isWithin(pause, now time.Duration) bool { return a.steps > 1 && now < a.at+pause }

// earned returns the least share for a stage that finds half as much in its time as the search does, and the most for one
// that finds half as much again.
func (s *timeShare) earned(least, most float64) float64 {
	const assumed = 4 // finds, so that a stage starts with its largest share
	rate := func(finds int, took time.Duration) float64 {
		return float64(finds+assumed) / float64(took+schedule.TurnTime)
	}
	ratio := rate(s.finds, s.spent) / rate(s.tools.Queue.Counts().Finds, s.tools.timeInTurns())
	return least + (most-least)*min(max(ratio-0.5, 0), 1)
}

// measure counts the time and the finds until stop is called.
func (s *timeShare) measure() (stop func()) {
	began, finds := s.tools.Clock.Now(), s.tools.Queue.Counts().Finds
	return func() {
		s.spent += s.tools.Clock.Now() - began
		s.finds += s.tools.Queue.Counts().Finds - finds
	}
}
