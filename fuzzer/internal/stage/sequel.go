package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	minSequelShare, maxSequelShare = 0.03, 0.15
	sequelRuns                     = 192
)

// sequel goes on from the small change by which a refused text has come to a new edge: a lexer was then in the middle of something.
// It takes the newest such entry first, whoever's turn it is, so that a token is finished byte after byte.
type sequel struct {
	tools   *Tools
	time    timeShare
	waiting []*queue.Entry
	seen    int // entries
}

func newSequel(t *Tools) *sequel { return &sequel{tools: t, time: timeShare{tools: t}} }

func (s *sequel) Wants(*schedule.Turn) bool {
	t := s.tools
	for _, e := range t.Queue.Entries[s.seen:] {
		if t.Structure && e.Text && e.Favoured && !e.Accepted && e.Root != nil && mutate.HasSequels(e.Change) {
			s.waiting = append(s.waiting, e)
		}
	}
	s.seen = len(t.Queue.Entries)
	return len(s.waiting) > 0 && s.time.isWithin(s.time.earned(minSequelShare, maxSequelShare))
}

// Run first tries to make the entry valid again. Of the variants that get further, those then have the place in the queue.
func (s *sequel) Run(*schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, s.waiting[len(s.waiting)-1]
	s.waiting = s.waiting[:len(s.waiting)-1]
	edits := slices.Concat(mutate.Rejoinings(e.Data, e.Change, e.Root.Data), mutate.Sequels(e.Data, e.Change))
	write := func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, e.Data) }
	return t.tryFor(t.allow(sequelRuns), mutants{len(edits), t.Arm(sieve.Usual), queue.Origin{Parent: e, Op: queue.Sequel}, from(0, write)})
}
