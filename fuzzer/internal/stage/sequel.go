package stage

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	minSequelShare, maxSequelShare = 0.03, 0.15
	nearestSequelShare             = 0.25
	// An entry goes first if it is within sequelSlack of the nearest, since a lexer often takes a step aside.
	sequelSlack = 1
	sequelRuns  = 192
)

// sequel goes on from the small change by which a refused text has come to a new edge: a lexer was then in the middle of something.
// It takes the newest such entry first, whoever's turn it is, so that a token is finished byte after byte.
// Those that have come as near to a target as any go before all others.
type sequel struct {
	tools   *Tools
	time    timeShare
	waiting []*queue.Entry
	nearest []*queue.Entry // these go first
	seen    int            // entries
}

func newSequel(t *Tools) *sequel { return &sequel{tools: t, time: timeShare{tools: t}} }

func (s *sequel) Wants(*schedule.Turn) bool {
	t := s.tools
	for _, e := range t.Queue.Entries[s.seen:] {
		switch {
		case !t.Structure || !e.Text || !e.Favoured || e.Accepted || e.Root == nil || !mutate.HasSequels(e.Change):
		case s.distanceOf(e) <= min(t.Guide.Closest()+sequelSlack, cfg.Unresolved):
			s.nearest = append(s.nearest, e)
		default:
			s.waiting = append(s.waiting, e)
		}
	}
	s.seen = len(t.Queue.Entries)
	if len(s.nearest) > 0 {
		return s.time.isWithin(nearestSequelShare)
	}
	return len(s.waiting) > 0 && s.time.isWithin(s.time.earned(minSequelShare, maxSequelShare))
}

// distanceOf returns that of an entry's new code.
func (s *sequel) distanceOf(e *queue.Entry) int32 {
	least := cfg.Far
	for _, n := range e.Fresh {
		least = min(least, s.tools.Guide.Distance(n))
	}
	return least
}

// take chooses the oldest of the nearest, which is the least spoilt.
func (s *sequel) take() (e *queue.Entry) {
	if len(s.nearest) == 0 {
		e, s.waiting = s.waiting[len(s.waiting)-1], s.waiting[:len(s.waiting)-1]
		return e
	}
	e = slices.MinFunc(s.nearest, func(a, b *queue.Entry) int { return cmp.Compare(s.distanceOf(a), s.distanceOf(b)) })
	s.nearest = slices.DeleteFunc(s.nearest, func(other *queue.Entry) bool { return other == e })
	return e
}

// Run first tries to make the entry valid again. Of the variants that get further, those then have the place in the queue.
func (s *sequel) Run(*schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, s.take()
	edits := slices.Concat(mutate.Rejoinings(e.Data, e.Change, e.Root.Data), mutate.Sequels(e.Data, e.Change))
	write := func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, e.Data) }
	return t.tryFor(t.allow(sequelRuns), mutants{len(edits), t.Arm(sieve.Usual), queue.Origin{Parent: e, Op: queue.Sequel}, from(0, write)})
}
