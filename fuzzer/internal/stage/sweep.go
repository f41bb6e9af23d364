package stage

import (
	"hash/maphash"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

const (
	sweepShare = 0.25
	sweepRuns  = 200
	maxSlots   = 12 // words of one entry
	// nearTries is how many entries try a token from near a target between the same two tokens.
	nearTries = 4
)

// sweep puts tokens in the place of an entry's words, one after another. Where a word of the program's has led to new code,
// so will those that lie beside it in the program's table; and each of those then has its own neighbours tried.
type sweep struct {
	tools   *Tools
	time    timeShare
	sweptAt map[*queue.Entry]int // the dictionary's aim then, plus one
	tries   map[uint64]uint8     // by token and context
	seed    maphash.Seed
}

func newSweep(t *Tools) *sweep {
	return &sweep{t, timeShare{clock: t.Clock}, map[*queue.Entry]int{}, map[uint64]uint8{}, maphash.MakeSeed()}
}

func (s *sweep) Wants(turn *schedule.Turn) bool {
	t, e := s.tools, turn.Entry
	isDue := s.sweptAt[e] == 0 && len(e.Fresh) > 0 || atObstacle(turn) && s.sweptAt[e] <= t.Words.Aims()
	return t.Structure && e.Text && isDue && s.time.isWithin(float64(knobSweep)/100) && knobSweep > 0
}

func (s *sweep) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, turn.Entry
	if len(s.tries) > maxRemembered {
		clear(s.tries)
	}
	var edits []rankedEdit
	if s.sweptAt[e] == 0 && len(e.Fresh) > 0 {
		for _, slot := range s.slots(e, e.Change) {
			edits = s.appendUntried(edits, e, slot, t.Words.Beside(e.Data[slot.Start:slot.End]), 1)
		}
	}
	s.sweptAt[e] = t.Words.Aims() + 1
	for _, slot := range s.slots(e, mutate.Span{End: len(e.Data)}) {
		if atObstacle(turn) || e.Accepted {
			edits = s.appendUntried(edits, e, slot, t.Words.Near(), nearTries)
		}
	}
	slices.SortStableFunc(edits, func(a, b rankedEdit) int { return a.rank - b.rank })
	write := func(buffer []byte, i int) []byte {
		s.tries[edits[i].key]++
		return edits[i].Apply(buffer, e.Data)
	}
	return t.tryFor(t.allow(sweepRuns), mutants{len(edits), turn.Arm, queue.Origin{Parent: e, Op: queue.Sweep}, from(0, write)})
}

// rankedEdit puts a token in a slot. Every slot gets its likeliest token before any gets its second.
type rankedEdit struct {
	mutate.Edit
	rank int
	key  uint64 // of sweep.tries
}

func (s *sweep) slots(e *queue.Entry, within mutate.Span) []mutate.Span {
	words := mutate.Words(e.Data, within)
	for len(words) > maxSlots {
		i := s.tools.Mutator.Below(len(words))
		words = append(words[:i], words[i+1:]...)
	}
	return words
}

// appendUntried appends an edit for each token that fewer than so many entries have had in a slot like this one.
func (s *sweep) appendUntried(edits []rankedEdit, e *queue.Entry, slot mutate.Span, tokens [][]byte, most uint8) []rankedEdit {
	type attempt struct {
		before, after, token uint64
		accepted             bool
	}
	before, after := mutate.Context(e.Data, slot)
	key := attempt{before: maphash.Bytes(s.seed, before), after: maphash.Bytes(s.seed, after), accepted: e.Accepted}
	for rank, token := range tokens {
		key.token = maphash.Bytes(s.seed, token)
		if hash := maphash.Comparable(s.seed, key); s.tries[hash] < most {
			edits = append(edits, rankedEdit{mutate.Edit{At: slot.Start, Size: slot.End - slot.Start, With: token}, rank, hash})
		}
	}
	return edits
}
