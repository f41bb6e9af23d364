package stage

import (
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

const aimRuns = 96

// aim solves only the comparisons at an entry's obstacle. That costs a few
// runs, so every entry that gets there can have it, long before its turn at solve.
type aim struct {
	tools   *Tools
	solver  *solver
	aimedAt map[*queue.Entry]abi.Counter // its last obstacle
}

func newAim(t *Tools, s *solver) *aim {
	return &aim{t, s, map[*queue.Entry]abi.Counter{}}
}

func (a *aim) Wants(turn *schedule.Turn) bool {
	return a.tools.Solving && atObstacle(turn) && a.aimedAt[turn.Entry] != turn.Obstacle
}

func (a *aim) Run(turn *schedule.Turn) error {
	t, e := a.tools, turn.Entry
	a.aimedAt[e] = turn.Obstacle
	ids := t.comparisonsOn(abi.TraceOf(abi.NewHit(turn.Obstacle, 1)))
	if len(ids) == 0 || len(e.Checksums) > 0 {
		return nil
	}
	log, err := t.logAt(ids, e.Data, turn.Arm)
	if err != nil {
		return err
	}
	attempts := a.solver.attemptsFor(e.Data, log)
	if len(attempts) > 0 {
		_, err = t.try(editsOf(e, turn.Arm, attempts[:min(len(attempts), aimRuns)]))
	}
	return err
}
