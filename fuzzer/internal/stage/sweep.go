package stage

import (
	"hash/maphash"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	minSweepShare, maxSweepShare = 0.06, 0.17
	seedSweepShare               = 0.1
	sweepRuns                    = 300
	// How many words of an entry are replaced: of those that are new in it, and of all.
	maxChangedSlots, maxSlots = 12, 128
	// How many of the tokens near a target are swept, and how many are also called.
	maxNearSwept, maxCalled = 24, 4
	maxNearKeys             = 16 // that are tried as the key of a new pair
	// nearTries is how many entries try a token from near a target between the same two tokens.
	nearTries = 4
	laterTry  = 16 // how many ranks further back each of those puts it
)

// sweep puts tokens in the place of an entry's words, one after another. Where a word of the program's has led to new code,
// so will those that lie beside it in the program's table; and each of those then has its own neighbours tried.
type sweep struct {
	tools   *Tools
	time    timeShare
	sweptAt map[*queue.Entry]int // the dictionary's aim then, plus one
	tries   map[uint64]uint8     // by token and context
	seed    maphash.Seed
	ofSeed  *sweeping // or nil
}

func newSweep(t *Tools) *sweep {
	return &sweep{tools: t, time: timeShare{tools: t}, sweptAt: map[*queue.Entry]int{}, tries: map[uint64]uint8{}, seed: maphash.MakeSeed()}
}

func (s *sweep) Wants(turn *schedule.Turn) bool {
	t, e := s.tools, turn.Entry
	if s.ofSeed != nil && s.ofSeed.entry == e {
		return false
	}
	isAimed := atObstacle(turn) || e.Root == nil // a seed is the likeliest to be valid all through
	isDue := s.sweptAt[e] == 0 && len(e.Fresh) > 0 || isAimed && s.sweptAt[e] <= t.Words.Aims()
	return t.Structure && e.Text && isDue && s.time.isWithin(s.time.earned(minSweepShare, maxSweepShare))
}

func (s *sweep) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, turn.Entry
	left := s.plan(e, atObstacle(turn) || e.Accepted || e.Root == nil)
	return s.goOn(left, turn.Arm, t.allowOwn(e, sweepRuns))
}

// plan lists the edits of an entry that no other has had, the likeliest first.
func (s *sweep) plan(e *queue.Entry, isAimed bool) *sweeping {
	t := s.tools
	if len(s.tries) > maxRemembered {
		clear(s.tries)
	}
	var edits []rankedEdit
	if s.sweptAt[e] == 0 && len(e.Fresh) > 0 {
		used := t.Words.UsedBy(e.Fresh) // a reader that has just come to a word may compare it in a way that no hook sees
		for _, slot := range s.slots(e, e.Change, maxChangedSlots) {
			edits = s.appendUntried(edits, e, slot, used, nearTries)
			edits = s.appendUntried(edits, e, slot, t.Words.Beside(e.Data[slot.Start:slot.End]), 1)
		}
	}
	if s.sweptAt[e] == 0 && (e.Accepted || e.Root == nil) {
		for _, slot := range mutate.Operators(e.Data, e.Change, maxChangedSlots) {
			edits = s.appendUntried(edits, e, slot, mutate.UsualOperators, 1)
		}
	}
	s.sweptAt[e] = t.Words.Aims() + 1
	if near := t.Words.Near(); isAimed {
		for _, slot := range s.slots(e, mutate.Span{End: len(e.Data)}, maxSlots) {
			edits = s.appendUntried(edits, e, slot, usesOf(near, e.Data[slot.Start:slot.End]), nearTries)
		}
		edits = s.appendSiblings(edits, e, near[:min(len(near), maxNearKeys)])
	}
	slices.SortStableFunc(edits, func(a, b rankedEdit) int { return a.rank - b.rank })
	return &sweeping{e, e.Data, edits}
}

// sweeping is the edits of an entry that are still to be run.
type sweeping struct {
	entry *queue.Entry
	data  []byte
	edits []rankedEdit
}

func (s *sweep) goOn(left *sweeping, arm uint32, end deadline) error {
	next := func(buffer []byte) []byte {
		edit := left.edits[0]
		left.edits = left.edits[1:]
		s.tries[edit.key]++
		return edit.Apply(buffer, left.data)
	}
	return s.tools.tryFor(end, mutants{len(left.edits), arm, queue.Origin{Parent: left.entry, Op: queue.Sweep}, next})
}

// seedSweep sweeps the first seed, and again whenever other tokens are near a target, whoever's turn it is.
// Where valid inputs are slow, a seed gets few turns, and yet its variants are the likeliest to get there.
// They run under the sound set, as the other knows least at the start.
type seedSweep struct {
	sweep *sweep
	time  timeShare
}

func (s *seedSweep) Wants(*schedule.Turn) bool {
	if first := s.sweep.tools.Queue.Entries[0]; s.sweep.ofSeed == nil && first.Text && s.sweep.tools.Structure {
		s.sweep.ofSeed = &sweeping{entry: first}
	}
	left := s.sweep.ofSeed
	return left != nil && (len(left.edits) > 0 || s.isOutdated()) && s.time.isWithinForSeeds(seedSweepShare)
}

// isOutdated reports whether other tokens are near the target by now.
func (s *seedSweep) isOutdated() bool {
	return s.sweep.sweptAt[s.sweep.ofSeed.entry] <= s.sweep.tools.Words.Aims()
}

func (s *seedSweep) Run(*schedule.Turn) error {
	defer s.time.measure()()
	if s.isOutdated() {
		s.sweep.ofSeed = s.sweep.plan(s.sweep.ofSeed.entry, true)
	}
	return s.sweep.goOn(s.sweep.ofSeed, s.sweep.tools.Arm(sieve.Sound), s.sweep.tools.deadlineAfter(seedSlice))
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
	for _, p := range mutate.Firsts(e.Data, pairs) {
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
