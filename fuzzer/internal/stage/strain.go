package stage

import (
	"math"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/infer"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	strainShare = 0.2
	strainRuns  = 3000
	strainSites = 12 // the nearest to the target
)

// strain seeks the values that break a target, for an entry that reaches it: divisors of zero, extreme sizes and indexes,
// and operands at the very edge of each check.
type strain struct {
	tools *Tools
	time  timeShare
	done  map[strained]bool
}

// strained is an entry, and the first of the targets that it was strained for.
type strained struct {
	entry  *queue.Entry
	target int
}

func newStrain(t *Tools) *strain {
	return &strain{t, timeShare{tools: t}, map[strained]bool{}}
}

func (s *strain) Wants(turn *schedule.Turn) bool {
	if s.tools.Breaking == nil || !s.time.isWithin(strainShare) {
		return false
	}
	targets := s.tools.Breaking.In(turn.Entry.Hits())
	return len(targets) > 0 && !s.done[strained{turn.Entry, targets[0]}]
}

func (s *strain) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, turn.Entry
	targets := t.Breaking.In(e.Hits())
	s.done[strained{e, targets[0]}] = true
	ran := t.Cover.Blocks(e.Hits())
	slices.Sort(ran)
	blocks := slices.DeleteFunc(t.Breaking.Around(targets), func(n cfg.Node) bool {
		_, has := slices.BinarySearch(ran, n)
		return !has
	})
	ids := t.comparisonsIn(blocks, func(id hooks.ComparisonID) bool { return t.Comparisons.At(id).Kind.Strains() })
	ids = ids[:min(len(ids), strainSites)]
	p := prober{t, queue.Origin{Parent: e, Op: queue.Strain}, turn.Arm, t.allow(strainRuns)}
	log, err := p.logOwn(ids)
	if err != nil || len(log) == 0 {
		return unlessTimeUp(err)
	}
	questions := t.questionsOn(log, false)
	rank := func(q *infer.Question) int { return slices.Index(ids, idOf(&q.Seen)) }
	slices.SortStableFunc(questions, func(a, b *infer.Question) int { return rank(a) - rank(b) })
	for _, q := range questions {
		switch t.siteOf(&q.Seen).Kind {
		case hooks.Divisor:
			q.Wanted, q.Thorough = []uint64{0}, true
		case hooks.Extent:
			q.Wanted = []uint64{math.MaxInt32, math.MaxUint64, 0} // an answer that cannot be met gives the nearest that can
		default:
		}
	}
	err = infer.Inquiry{Program: p, Rand: t.Mutator.Rand, Input: e.Data, Text: e.Text}.Solve(questions)
	t.noteBytes(e, questions)
	return unlessTimeUp(err)
}
