package stage

import (
	"hash/maphash"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

const (
	minSweepShare, maxSweepShare = 0.06, 0.17
	sweepRuns                    = 300
	// How many words of an entry are replaced: of those that are new in it, and of all.
	maxChangedSlots, maxSlots = 12, 128
	// How many of the tokens near a target are swept, and how many are also called.
	maxNearSwept, maxCalled = 24, 4
	maxNearKeys             = 16 // that are tried as the key of a new pair
	maxLists                = 32 // of pairs, that get those
	// nearTries is how many entries try a token from near a target between the same two tokens.
	nearTries = 4
	laterTry  = 16 // how many ranks further back each of those puts it
)

// sweep puts tokens in the place of an entry's words, one after another. Where a word of the program's has led to new code,
// so will those that lie beside it in the program's table; and each of those then has its own neighbours tried.
//
// The tokens near a target are many more, and have a share of their own, so that a wrong guess at those leaves time for the others.
type sweep struct {
	tools       *Tools
	time, aimed timeShare
	swept       map[*queue.Entry]bool
	aimedAt     map[*queue.Entry]int // the dictionary's aim then, plus one
	tries       map[uint64]uint8     // by token and context
	seed        maphash.Seed
}

func newSweep(t *Tools) *sweep {
	return &sweep{
		tools: t, time: timeShare{tools: t}, aimed: timeShare{tools: t}, seed: maphash.MakeSeed(),
		swept: map[*queue.Entry]bool{}, aimedAt: map[*queue.Entry]int{}, tries: map[uint64]uint8{},
	}
}

// Wants leaves the first seed to seedSweep.
func (s *sweep) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	return s.tools.Structure && e.Text && e.Index > 0 && (s.isDueForNewCode(e) || s.isDueForAim(turn))
}

func (s *sweep) isDueForNewCode(e *queue.Entry) bool {
	return !s.swept[e] && (len(e.Fresh) > 0 || e.Root == nil) && s.time.isWithin(s.time.earned(minSweepShare, maxSweepShare))
}

// isDueForAim also holds for a seed, and once for an accepted entry with new code. Those are the likeliest to be valid all through.
func (s *sweep) isDueForAim(turn *schedule.Turn) bool {
	e := turn.Entry
	isAimed := atObstacle(turn) || e.Root == nil || e.Accepted && len(e.Fresh) > 0 && s.aimedAt[e] == 0
	return isAimed && s.isOutdated(e) && len(s.tools.Words.Near()) > 0 && s.aimed.isWithin(s.aimed.earned(minSweepShare, maxSweepShare))
}

// isOutdated reports whether other tokens are near a target than an entry has had.
func (s *sweep) isOutdated(e *queue.Entry) bool { return s.aimedAt[e] <= s.tools.Words.Aims() }

func (s *sweep) Run(turn *schedule.Turn) error {
	if s.isDueForAim(turn) {
		if err := s.spend(&s.aimed, turn, s.aimedEdits); err != nil {
			return err
		}
	}
	if s.isDueForNewCode(turn.Entry) {
		return s.spend(&s.time, turn, s.ownEdits)
	}
	return nil
}

func (s *sweep) spend(share *timeShare, turn *schedule.Turn, list func(*queue.Entry) []rankedEdit) error {
	defer share.measure()()
	return s.goOn(newSweeping(turn.Entry, list(turn.Entry)), turn.Arm, s.tools.allowOwn(turn.Entry, sweepRuns))
}

// ownEdits lists those for the words and operators that are new in an entry, unless it has had them.
func (s *sweep) ownEdits(e *queue.Entry) (edits []rankedEdit) {
	t := s.tools
	if s.swept[e] {
		return nil
	}
	s.swept[e] = true
	used := t.Words.UsedBy(e.Fresh) // a reader that has just come to a word may compare it in a way that no hook sees
	for _, slot := range s.slots(e, e.Change, maxChangedSlots) {
		edits = s.appendUntried(edits, e, slot, used, nearTries)
		edits = s.appendUntried(edits, e, slot, t.Words.Beside(e.Data[slot.Start:slot.End]), 1)
	}
	if e.Accepted || e.Root == nil {
		for _, slot := range mutate.Operators(e.Data, e.Change, maxChangedSlots) {
			edits = s.appendUntried(edits, e, slot, mutate.UsualOperators, 1)
		}
	}
	return edits
}

// aimedEdits lists those that put the tokens near a target anywhere in an entry.
func (s *sweep) aimedEdits(e *queue.Entry) (edits []rankedEdit) {
	near := s.tools.Words.Near()
	s.aimedAt[e] = s.tools.Words.Aims() + 1
	for _, slot := range s.slots(e, mutate.Span{End: len(e.Data)}, maxSlots) {
		edits = s.appendUntried(edits, e, slot, usesOf(near, e.Data[slot.Start:slot.End]), nearTries)
	}
	return s.appendSiblings(edits, e, near[:min(len(near), maxNearKeys)])
}

// sweeping is the edits of an entry that are still to be run.
type sweeping struct {
	entry *queue.Entry
	data  []byte
	edits []rankedEdit
}

// newSweeping puts the likeliest first.
func newSweeping(e *queue.Entry, edits []rankedEdit) *sweeping {
	slices.SortStableFunc(edits, func(a, b rankedEdit) int { return a.rank - b.rank })
	return &sweeping{e, e.Data, edits}
}

func (s *sweep) goOn(left *sweeping, arm uint32, end deadline) error {
	if len(s.tries) > maxRemembered {
		clear(s.tries)
	}
	next := func(buffer []byte) []byte {
		edit := left.edits[0]
		left.edits = left.edits[1:]
		s.tries[edit.key]++
		return edit.Apply(buffer, left.data)
	}
	return s.tools.tryFor(end, mutants{len(left.edits), arm, queue.Origin{Parent: left.entry, Op: queue.Sweep}, next})
}

// rankedEdit puts a token in a slot. Every slot gets its likeliest token before any gets its second.
type rankedEdit struct {
	mutate.Edit
	rank int
	key  uint64 // of sweep.tries
}

// usesOf returns some tokens, and among them the first few as the names of functions that are applied to a word.
func usesOf(tokens [][]byte, word []byte) [][]byte {
	var uses [][]byte
	for i, token := range tokens[:min(len(tokens), maxNearSwept)] {
		uses = append(uses, token)
		if i < maxCalled {
			uses = append(uses, mutate.Calls(token, word)...)
		}
	}
	return uses
}

// slots draws up to so many of the words that touch a span.
func (s *sweep) slots(e *queue.Entry, within mutate.Span, most int) []mutate.Span {
	words := mutate.Words(e.Data, within)
	for i := range min(len(words), most) {
		other := i + s.tools.Mutator.Below(len(words)-i)
		words[i], words[other] = words[other], words[i]
	}
	return words[:min(len(words), most)]
}

// appendUntried appends an edit for each token that fewer than so many entries have had in a slot like this one.
func (s *sweep) appendUntried(edits []rankedEdit, e *queue.Entry, slot mutate.Span, tokens [][]byte, most uint8) []rankedEdit {
	type attempt struct {
		owner, before, after, token uint64
		accepted                    bool
	}
	before, after := mutate.Context(e.Data, slot)
	key := attempt{before: maphash.Bytes(s.seed, before), after: maphash.Bytes(s.seed, after), accepted: e.Accepted}
	key.owner = maphash.Bytes(s.seed, mutate.Owner(e.Data, slot))
	for rank, token := range tokens {
		key.token = maphash.Bytes(s.seed, token)
		if hash := maphash.Comparable(s.seed, key); s.tries[hash] < most {
			edits = append(edits, rankedEdit{mutate.Edit{At: slot.Start, Size: slot.End - slot.Start, With: token}, rank + laterTry*int(s.tries[hash]), hash})
		}
	}
	return edits
}

// appendSiblings appends the edits that give each list of pairs one of some keys, with each kind of value that the entry has.
func (s *sweep) appendSiblings(edits []rankedEdit, e *queue.Entry, keys [][]byte) []rankedEdit {
	pairs := mutate.Pairs(e.Data)
	values := mutate.Values(e.Data, pairs)
	lists := mutate.Firsts(e.Data, pairs)
	for _, p := range lists[:min(len(lists), maxLists)] {
		for rank, key := range keys {
			for _, value := range values {
				edit := p.Sibling(e.Data, key, value)
				hash := maphash.Comparable(s.seed, [2]string{string(edit.With), string(e.Data[p.Start:p.Value.End])})
				if s.tries[hash] == 0 {
					edits = append(edits, rankedEdit{edit, rank, hash})
				}
			}
		}
	}
	return edits
}
