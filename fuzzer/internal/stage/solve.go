package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	// The least and the most of the time that goes to this stage.
	minSolveShare, maxSolveShare = 0.1, 0.3
	// An entry that is neither favoured nor near a target gets here once it has had this much havoc.
	havocFirst = 10 * schedule.TurnTime

	maxAttempts = 3000    // for one entry
	maxWaiting  = 200_000 // for all; beyond it they are run at once, to bound the memory
)

// solve is an entry's first real turns: it is trimmed and coloured, its comparisons are logged, and edits that
// may pass them are run.
type solve struct {
	tools   *Tools
	solver  *solver
	time    timeShare
	begun   map[*queue.Entry]bool
	waiting map[*queue.Entry][]attempt
	count   int // of waiting attempts
}

func newSolve(t *Tools, s *solver) *solve {
	return &solve{
		tools: t, solver: s, time: timeShare{tools: t},
		begun: map[*queue.Entry]bool{}, waiting: map[*queue.Entry][]attempt{},
	}
}

func (s *solve) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	idle := float64(s.time.spent) < minSolveShare/2*float64(s.tools.timeInTurns())
	deserves := e.Favoured || e.Restored || turn.Weight > 1 || turn.Spent > havocFirst || idle
	return (len(s.waiting[e]) > 0 || deserves && !s.begun[e]) && s.time.isWithin(s.share(turn))
}

// share gives the stage more time the more it finds, and more at the obstacles before a target.
func (s *solve) share(turn *schedule.Turn) float64 {
	if turn.Weight > 2*turn.BaseWeight {
		return s.time.earned(2*minSolveShare, maxSolveShare)
	}
	return s.time.earned(minSolveShare, maxSolveShare)
}

func (s *solve) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	return s.goOn(turn, s.tools.allow(maxAttempts))
}

func (s *solve) isDone(e *queue.Entry) bool { return s.begun[e] && len(s.waiting[e]) == 0 }

func (s *solve) goOn(turn *schedule.Turn, end deadline) error {
	e, arm := turn.Entry, turn.Arm
	if turn.Arming == sieve.Unarmed { // what is learned here must hold for the entry's other turns
		arm = s.tools.Arm(sieve.Usual)
	}
	if !s.begun[e] {
		s.begun[e] = true
		if err := trim(s.tools, turn); err != nil {
			return err
		}
		if err := s.begin(e, arm); err != nil {
			return err
		}
	}
	return s.runWaiting(e, arm, end)
}

// begin lists an entry's attempts.
func (s *solve) begin(e *queue.Entry, arm uint32) error {
	t := s.tools
	if !t.Solving {
		return nil
	}
	run, err := t.runAsItIs(e, arm)
	if err != nil || !run.Finished() {
		return err
	}
	coloured, err := colour(alike(t, e, run, queue.Colour))
	if err != nil {
		return err
	}
	ids := t.comparisonsIn(t.Cover.Blocks(run.Trace), s.solver.choose)
	formats, err := s.solver.otherFormats(e, ids, arm)
	if err != nil {
		return err
	}
	log, err := t.logWithLookups(ids, coloured, arm)
	if err != nil {
		return err
	}
	if err := t.checksums.find(coloured, arm, log); err != nil {
		return err
	}
	spelled, err := s.solver.spell(coloured, arm, log)
	if err != nil {
		return err
	}
	lookedUp, err := s.solver.lookUpFurther(coloured, arm, log)
	if err != nil {
		return err
	}
	attempts, err := s.solver.attemptsFor(e, coloured, arm, log)
	if isModel(e) {
		attempts = append(attempts, flipsOf(e, coloured)...)
	}
	s.setWaiting(e, slices.Concat(spelled, formats, lookedUp, attempts))
	return err
}

func (s *solve) setWaiting(e *queue.Entry, attempts []attempt) {
	s.count += len(attempts) - len(s.waiting[e])
	s.waiting[e] = attempts
	if len(attempts) == 0 {
		delete(s.waiting, e)
	}
}

// runWaiting runs an entry's urgent attempts while there is time, and at least a turn's worth.
// The rest wait, so an entry that a better one replaces costs little.
func (s *solve) runWaiting(e *queue.Entry, arm uint32, end deadline) error {
	for attempts := s.waiting[e]; len(attempts) > 0; {
		ran, err := s.tools.try(editsOf(e, arm, attempts[:min(len(attempts), runsPerTurn(e))]))
		attempts = attempts[max(ran, 1):]
		s.setWaiting(e, attempts)
		if err != nil {
			return err
		}
		if len(attempts) > 0 && (!attempts[0].isUrgent() || end.passed()) && s.count <= maxWaiting {
			break
		}
	}
	return nil
}
