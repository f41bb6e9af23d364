package stage

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	restoreShare = 0.06
	restoreRuns  = 64
	// leastRestored is how many bytes must be put back, for the result to be worth a place of its own.
	leastRestored = 4
	// restoresPerLead is how many entries are restored for one. More would come out much the same.
	restoresPerLead = 4
)

// restore undoes the changes that an entry does not need, to get to its new code or to its lead. A find often comes from an input
// that was cut short or spoilt elsewhere, and then has nothing to go on with once the next check is passed.
type restore struct {
	tools  *Tools
	time   timeShare
	done   map[*queue.Entry]bool
	byLead map[abi.Counter][]*queue.Entry // those that were restored for it
}

func newRestore(t *Tools) *restore {
	return &restore{t, timeShare{tools: t}, map[*queue.Entry]bool{}, map[abi.Counter][]*queue.Entry{}}
}

func (s *restore) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	if !s.tools.Structure || e.Accepted || e.Root == nil {
		return false
	}
	return s.isDueForLead(turn) || s.isDueForNewCode(e) && s.time.isWithin(restoreShare)
}

// isDueForNewCode leaves out text, where most new code is that of an error.
func (s *restore) isDueForNewCode(e *queue.Entry) bool {
	return !e.Text && !e.Restored && len(e.Fresh) > 0 && !s.done[e]
}

func (s *restore) isDueForLead(turn *schedule.Turn) bool {
	e, earlier := turn.Entry, s.byLead[turn.Obstacle]
	return atObstacle(turn) && !e.Restored && len(earlier) < restoresPerLead && !slices.Contains(earlier, e) && !e.Root.Hits().Has(turn.Obstacle)
}

func (s *restore) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	e := turn.Entry
	if s.isDueForNewCode(e) {
		s.done[e] = true
		return s.forNewCode(e, turn.Arm)
	}
	s.byLead[turn.Obstacle] = append(s.byLead[turn.Obstacle], e)
	lead := slices.DeleteFunc(slices.Clone(e.Trace), func(hit uint32) bool { return abi.Hit(hit).Counter() != turn.Obstacle })
	return s.revert(e, turn.Arm, lead)
}

func (s *restore) forNewCode(e *queue.Entry, arm uint32) error {
	t := s.tools
	if edits := e.Root.Layout.Reframings(e.Data, e.Root.Data); len(edits) > 0 {
		write := func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, e.Data) }
		reframed := mutants{len(edits), arm, queue.Origin{Parent: e, Op: queue.Restore}, from(0, write)}
		if err := t.tryFor(t.allow(restoreRuns), reframed); err != nil {
			return err
		}
	}
	isFresh := func(n cfg.Node) bool { return slices.Contains(e.Fresh, n) }
	return s.revert(e, arm, slices.DeleteFunc(slices.Clone(e.News), func(hit uint32) bool {
		return !slices.ContainsFunc(t.blocksAt(abi.Hit(hit).Counter()), isFresh)
	}))
}

// revert queues the variant of an entry that is nearest to its root, of those that hit some counters.
func (s *restore) revert(e *queue.Entry, arm uint32, needed abi.Trace) error {
	t, counters := s.tools, counterSetOf(needed)
	v := variants{tools: t, entry: e, arm: arm, op: queue.Restore, passes: func(r *runner.Result) bool {
		return r.Finished() && counters.countIn(r.Trace) == counters.size
	}}
	reversals := mutate.Reversals
	if e.Text {
		reversals = mutate.TextReversals
	}
	made, r, err := v.tryTogether(e.Data, reversals(e.Data, e.Root.Data, restoreRuns/2), t.allow(restoreRuns))
	restored := 0
	for _, edit := range made {
		restored += max(len(edit.With), edit.Size)
	}
	isWorthIt := restored >= leastRestored || e.Text && restored > 0 // one wrong mark spoils a text
	if err != nil || counters.size == 0 || !isWorthIt {
		return err
	}
	return t.checksums.keep(r, func(r *runner.Result) error { return t.Reviewer.KeepRestored(r, e, needed) })
}
