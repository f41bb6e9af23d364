package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// New code comes in bursts, and an entry that misses its first turn here may wait long for another. So it has the larger share.
	aimShare, freshAimShare = 0.15, 0.5
	aimRuns                 = 96
)

// aim solves only the comparisons at an entry's obstacle, and in the code that it was the first to run. That costs a few
// runs, so every entry can have it, long before its turn at solve. A header is built that way, one check after another.
type aim struct {
	tools   *Tools
	solver  *solver
	time    timeShare
	aimedAt map[*queue.Entry]abi.Counter // its last obstacle
	begun   map[*queue.Entry]bool
	met     map[abi.Counter]bool // obstacles
}

func newAim(t *Tools, s *solver) *aim {
	return &aim{t, s, timeShare{tools: t}, map[*queue.Entry]abi.Counter{}, map[*queue.Entry]bool{}, map[abi.Counter]bool{}}
}

func (a *aim) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	if !a.tools.Solving {
		return false
	}
	if len(e.Fresh) > 0 && e.Depth > 0 && !a.begun[e] {
		return a.time.isWithin(freshAimShare)
	}
	return atObstacle(turn) && a.aimedAt[e] != turn.Obstacle && a.time.isWithin(aimShare)
}

// Run tries a new obstacle on the first seed before all, if that gets there. The first input to pass has the place in the queue,
// and one that is otherwise whole has the best chance at the next.
func (a *aim) Run(turn *schedule.Turn) error {
	defer a.time.measure()()
	if seed := a.tools.Queue.Entries[0]; atObstacle(turn) && !a.met[turn.Obstacle] {
		a.met[turn.Obstacle] = true
		if seed != turn.Entry && seed.Hits().Has(turn.Obstacle) {
			ofSeed := *turn
			ofSeed.Entry = seed
			if err := a.solve(&ofSeed); err != nil {
				return err
			}
		}
	}
	return a.solve(turn)
}

func (a *aim) solve(turn *schedule.Turn) error {
	t, e := a.tools, turn.Entry
	var ids []hooks.ComparisonID
	if atObstacle(turn) {
		a.aimedAt[e] = turn.Obstacle
		ids = t.comparisonsIn(t.blocksAt(turn.Obstacle), t.isCompared)
	}
	if !a.begun[e] && e.Depth > 0 {
		a.begun[e] = true
		ids = union(ids, t.comparisonsIn(e.Fresh, func(id hooks.ComparisonID) bool { return t.isCompared(id) && t.isOpen(id) }))
	}
	if len(ids) == 0 {
		return nil
	}
	log, err := t.logAt(ids, e.Data, turn.Arm)
	if err != nil {
		return err
	}
	attempts, err := a.solver.attemptsFor(e, e.Data, turn.Arm, log)
	if err != nil {
		return err
	}
	if atObstacle(turn) && t.Guide.LacksKeys(turn.Obstacle) {
		if err := a.seekKeys(turn, attempts); err != nil {
			return err
		}
	}
	for _, edit := range e.Layout.Roomier(e.Data) {
		attempts = slices.Insert(attempts, 0, attempt{Edit: edit, follow: true})
	}
	return t.tryFor(t.allow(aimRuns), editsOf(e, turn.Arm, attempts[:min(len(attempts), aimRuns)]))
}
