// Package stage holds the ways of making inputs from an entry. Each turn goes to the first stage that wants it.
package stage

import (
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// Stage spends an entry's turn.
type Stage interface {
	Wants(*schedule.Turn) bool
	Run(*schedule.Turn) error
}

// Table lists stages in the order in which they are asked.
type Table struct {
	tools *Tools
	// followUps are for new code and for obstacles. The firstOnes of them act in the only turn that an entry may get,
	// and the rest share what is left of it.
	followUps []Stage
	firstOnes int
	// If none of those wants a turn, one of the others has it all.
	others []Stage
	// These have lists of their own, and work before any turn without taking it.
	aside    []Stage
	havoc    *havoc
	lastTurn time.Duration // when it ended
}

// NewTable returns the stages of a campaign.
func NewTable(t *Tools) *Table {
	t.checksums = newChecksums(t)
	solver, random, words := newSolver(t), newHavoc(t), newSweep(t)
	surveying, solving := newSurveyor(t), newSolve(t, solver)
	first := []Stage{newRestore(t), newAim(t, solver)}
	return &Table{
		tools: t, havoc: random,
		aside:     []Stage{newProve(t), newRecode(t), newSequel(t), newSeedSweep(words), newExhaust(t, surveying, solving)},
		followUps: slices.Concat(first, []Stage{newRepair(t), words, newWatch(t), newInference(t)}),
		firstOnes: len(first),
		others: []Stage{
			overdue{random},
			surveying,
			newStrain(t),
			solving,
			random,
		},
	}
}

// Run gives a turn to the stages that want it.
func (table *Table) Run(turn *schedule.Turn) error {
	t, began := table.tools, table.tools.Clock.Now()
	t.betweenTurns += began - table.lastTurn
	defer func() { table.lastTurn = t.Clock.Now() }()
	t.advance.note(t.Guide.Closest(), t.timeInTurns())
	defer t.checksums.setBlind(true)()
	if err := t.checksums.findInSeed(turn); err != nil {
		return err
	}
	for _, s := range table.aside {
		if s.Wants(turn) {
			if err := s.Run(turn); err != nil {
				return err
			}
		}
	}
	turn.Begin(t.Clock.Now())
	return table.spend(turn)
}

func (table *Table) spend(turn *schedule.Turn) error {
	t, began, isTaken := table.tools, table.tools.Clock.Now(), false
	for i, s := range table.followUps {
		if (i < table.firstOnes || t.Clock.Now()-began < schedule.TurnTime) && s.Wants(turn) {
			isTaken = true
			if err := s.Run(turn); err != nil {
				return err
			}
		}
	}
	if isTaken {
		return table.havoc.keepUp(turn)
	}
	for _, s := range table.others {
		if s.Wants(turn) {
			return s.Run(turn)
		}
	}
	return nil
}

// ProveAll gives every call site that is reached its proof, for a campaign that has no turns.
func (table *Table) ProveAll() (err error) {
	for p := newProve(table.tools); err == nil && p.tools.Sites != nil; {
		target, input, ok := p.tools.Sites.Unproven()
		if !ok {
			break
		}
		err = p.proveFirst(target, input)
	}
	return err
}

// Tools is what stages work with.
type Tools struct {
	Clock       clock.Clock
	Mutator     *mutate.Mutator
	Runs        *runner.Meter
	Queue       *queue.Queue
	Reviewer    Reviewer
	Slow        Slow
	Admit       func(...*runner.Result) error // has mutants reviewed
	Cover       Cover
	Guide       Guide
	Comparisons Comparisons
	Arm         func(sieve.Arming) uint32
	Words       Words
	Motion      *motion.Record
	// Breaking is nil unless crashes are sought at the targets.
	Breaking Breaking
	// Sites is nil unless this worker proves call sites. Watches is then by target, and has nil for one that is none.
	Sites   Sites
	Watches []*control.Watch

	MaxLen                        int
	Solving, Inference, Structure bool

	checksums    *checksums
	betweenTurns time.Duration
	advance      advance
}

// Reviewer decides what becomes of runs. See review.Reviewer.
type Reviewer interface {
	Wants(*abi.Run) bool
	KeepRestored(r *runner.Result, of *queue.Entry, news abi.Trace) error
	KeepMover(*runner.Result) error
	Shorten(*queue.Entry, *runner.Result) error
}

// Breaking says which targets are to be broken now.
type Breaking interface {
	// In returns those that a trace reaches.
	In(abi.Trace) []int
	// Around returns the blocks around them, the nearest first.
	Around(targets []int) []cfg.Node
}

// Slow is what stages need of a slow.Lane.
type Slow interface {
	CutFor(*queue.Entry) time.Duration
	Divert(...*runner.Result) []*runner.Result
}

// Cover is what stages need of a cover.Map.
type Cover interface {
	Covered(cfg.Node) bool
	Blocks(abi.Trace) []cfg.Node
	Forget(abi.Trace)
}

// Guide is what stages need of a guide.Guide.
type Guide interface {
	Distance(cfg.Node) int32
	Closest() int32
	IsChief(obstacle abi.Counter) bool
	LacksKeys(obstacle abi.Counter) bool
	NoteKeys(obstacle abi.Counter, candidates []abi.Counter)
}

// Words is what stages need of a tokens.Dictionary.
type Words interface {
	Learn(token []byte)
	Beside(word []byte) [][]byte
	UsedBy([]cfg.Node) [][]byte
	Keywords(most int) [][]byte
	Near() [][]byte
	IsNearest(word []byte) bool
	Aims() int
}

// Comparisons is what stages need of hooks.Comparisons.
type Comparisons interface {
	In(cfg.Node) []hooks.ComparisonID
	Deciding(cfg.Node) []hooks.ComparisonID
	Has(hooks.ComparisonID) bool
	At(hooks.ComparisonID) *hooks.Comparison
	Ways(hooks.ComparisonID) []cfg.Node
}

// mutants says how to make and run a batch.
type mutants struct {
	count int
	arm   uint32
	from  queue.Origin
	next  func(buffer []byte) []byte
}

// try runs some mutants and has them reviewed. It returns how many ran.
func (t *Tools) try(m mutants) (int, error) {
	e, began := m.from.Parent, t.Clock.Now()
	options := runner.Options{From: m.from, Arm: m.arm, Learn: true, Cut: t.Slow.CutFor(e)}
	results, ran, err := t.Runs.Run(runner.Batch{Options: options, Size: m.count, Next: m.next, Keep: t.Reviewer.Wants})
	if err == nil && len(results) > 0 {
		err = t.checksums.admit(results)
	}
	if ran > 0 {
		e.RunCost = (e.RunCost + (t.Clock.Now()-began)/time.Duration(ran)) / 2
	}
	return ran, err
}

// tryFor is try in batches, until a deadline. What a batch leaves out after a timeout is not tried again.
func (t *Tools) tryFor(end deadline, m mutants) (err error) {
	for left := m.count; err == nil && left > 0; left -= m.count {
		m.count = min(left, runsPerTurn(m.from.Parent))
		_, err = t.try(m)
		if end.passed() {
			break
		}
	}
	return err
}

// admitNews has those of some runs reviewed from which there is something to learn. It reuses their slice.
func (t *Tools) admitNews(results []*runner.Result) error {
	results = slices.DeleteFunc(results, func(r *runner.Result) bool { return !t.Reviewer.Wants(&r.Run) })
	if len(results) == 0 {
		return nil
	}
	return t.checksums.admit(results)
}

// runsPerTurn is how many of an entry's mutants fill a turn.
func runsPerTurn(e *queue.Entry) int {
	const least = 4 // so that a slow entry still shares the cost of a hand-over
	if e.RunCost > least*schedule.TurnTime {
		return 1
	}
	return max(int(schedule.TurnTime/max(e.RunCost, 1)), least)
}

// atObstacle reports whether a turn comes mostly from the entry's getting to an obstacle.
func atObstacle(turn *schedule.Turn) bool {
	return turn.Bonus > turn.BaseWeight/2 && turn.Arming == sieve.Usual
}
