package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const seedSweepShare = 0.1

// seedSweep sweeps the first seed, and again whenever other tokens are near a target, whoever's turn it is.
// Where valid inputs are slow, a seed gets few turns, and yet its variants are the likeliest to get there.
// They run under the sound set, as the other knows least at the start.
type seedSweep struct {
	sweep *sweep
	time  timeShare
	left  *sweeping
}

func newSeedSweep(s *sweep) *seedSweep { return &seedSweep{s, timeShare{tools: s.tools}, &sweeping{}} }

func (s *seedSweep) Wants(*schedule.Turn) bool {
	t := s.sweep.tools
	seed := t.Queue.Entries[0]
	return t.Structure && seed.Text && (len(s.left.edits) > 0 || s.sweep.isOutdated(seed)) && s.time.isWithinForSeeds(seedSweepShare)
}

func (s *seedSweep) Run(*schedule.Turn) error {
	defer s.time.measure()()
	t := s.sweep.tools
	if seed := t.Queue.Entries[0]; s.sweep.isOutdated(seed) {
		s.left = newSweeping(seed, slices.Concat(s.sweep.ownEdits(seed), s.sweep.aimedEdits(seed)))
	}
	return s.sweep.goOn(s.left, t.Arm(sieve.Sound), t.deadlineAfter(seedSlice))
}
