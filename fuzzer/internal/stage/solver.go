package stage

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// How many entries try one value at one comparison, if its branch has gone both ways and if it has not.
	closedTries = 3
	openTries   = 40
	// A comparison that gives no attempt is logged for freeLogs more entries, and in the end for one in about mostBarren.
	freeLogs, mostBarren = 2, 16
	// maxRemembered bounds the memory for those counts.
	maxRemembered = 1 << 20
	// A log is searched in the time of searchRuns runs. After that, only its open comparisons are.
	searchRuns      = 64
	recordsPerClock = 16
)

// Delays order the attempts: the lowest runs first, and those below zero in the same turn.
// Each further edit for one value waits one more, so that the first of every value comes early.
const (
	delaySpelled = -64 // a whole word that the program was seen to want
	delayClosest = -48 // at the nearest obstacle
	delayUntried = -16 // a branch with an untaken way, and a value that is new to it
	delayOnWay   = -8  // the same on a known way to a target, and one more for each earlier try
	delayOpen    = -4  // the same elsewhere
	delayClosed  = 16  // a branch that has gone both ways, and as much again for each earlier try
)

// attempt is an edit that may pass a comparison.
type attempt struct {
	mutate.Edit
	delay  int
	follow bool // the entry's lengths and offsets follow its change of size
}

func (a attempt) isUrgent() bool { return a.delay < 0 }

// editsOf makes each edit on the entry itself, and not on its coloured variant, as its other bytes may matter
// to later comparisons.
func editsOf(e *queue.Entry, arm uint32, attempts []attempt) mutants {
	return mutants{len(attempts), arm, queue.Origin{Parent: e, Op: queue.Solve}, func(buffer []byte) []byte {
		edit := attempts[0]
		attempts = attempts[1:]
		if edit.follow {
			return e.Layout.Apply(buffer, e.Data, edit.Edit)
		}
		return edit.Apply(buffer, e.Data)
	}}
}

// solver passes comparisons by finding one operand in the input and putting the other in its place.
type solver struct {
	tools *Tools
	tries map[uint64]uint8 // by comparison and wanted value
	seed  maphash.Seed
	// barren counts, by comparison, the logs in a row in which it has given no attempt.
	barren []uint8
	// searched has the entries that have had their first search, which starts at their change.
	searched map[*queue.Entry]bool
	// lookedUp says how many records of each lookup have been followed further.
	lookedUp map[hooks.ComparisonID]int

	// These describe one search, and are kept only for their memory.
	listed  map[uint64]bool // edits
	byValue map[uint64]int  // how many edits there are for a key of tries
}

func newSolver(t *Tools) *solver {
	return &solver{
		tools: t, tries: map[uint64]uint8{}, seed: maphash.MakeSeed(), searched: map[*queue.Entry]bool{},
		lookedUp: map[hooks.ComparisonID]int{}, listed: map[uint64]bool{}, byValue: map[uint64]int{},
	}
}

// choose says whether to log a comparison for an entry. Most never see a byte of the input, and are tried ever more rarely.
func (s *solver) choose(id hooks.ComparisonID) bool {
	if !s.tools.isCompared(id) {
		return false
	}
	if int(id) >= len(s.barren) {
		s.barren = append(s.barren, make([]uint8, int(id)+1-len(s.barren))...)
	}
	if s.barren[id] > freeLogs && !s.tools.Mutator.OneIn(int(s.barren[id])-freeLogs) {
		return false
	}
	s.barren[id] = min(s.barren[id]+1, mostBarren)
	return true
}

func (s *solver) hash(number uint64, parts ...[]byte) uint64 {
	for _, part := range parts {
		number = maphash.Comparable(s.seed, [2]uint64{number, maphash.Bytes(s.seed, part)})
	}
	return number
}

// urgency says how much passing a comparison is worth.
type urgency struct {
	open     bool  // its branch has a way that no run took
	distance int32 // from that way to a target
	closest  bool  // no block that has run is nearer
}

func (s *solver) urgencyOf(id hooks.ComparisonID) urgency {
	u := urgency{distance: cfg.Far}
	for _, way := range s.tools.Comparisons.Ways(id) {
		if !s.tools.Cover.Covered(way) {
			u.open, u.distance = true, min(u.distance, s.tools.Guide.Distance(way))
		}
	}
	u.closest = u.open && u.distance <= s.tools.Guide.Closest()
	return u
}

// urgencyFor takes the value that is wanted too. A search through a table has no branch for each of its keys.
func (s *solver) urgencyFor(c *abi.Compare, wanted []byte, u urgency) urgency {
	if !s.tools.siteOf(c).Constant && s.tools.Words.IsNearest(bytes.TrimRight(wanted, "\x00")) {
		return urgency{open: true, closest: true}
	}
	return u
}

func (u urgency) allows(tries uint8) bool {
	return tries < closedTries || u.open && tries < openTries || u.closest
}

func (u urgency) delay(tries uint8) int {
	onWay := u.distance < cfg.Unresolved
	switch {
	case !u.open:
		return delayClosed + delayClosed*int(tries)
	case u.closest && onWay:
		return delayClosest
	case tries == 0:
		return delayUntried
	case onWay:
		return delayOnWay + int(tries)
	}
	return delayOpen + int(tries)
}

// search turns one log into attempts.
type search struct {
	solver   *solver
	entry    *queue.Entry
	finder   *mutate.Finder
	located  map[operandKey][]int // the places of their lowest bytes
	attempts []attempt

	pairs  []mutate.Pair // of a text, and their values
	values [][]byte
}

// attemptsFor returns the edits that the log of an entry's variant suggests, in the order in which to run them.
func (s *solver) attemptsFor(e *queue.Entry, input []byte, arm uint32, log []abi.Compare) ([]attempt, error) {
	if len(s.tries) > maxRemembered {
		clear(s.tries)
	}
	clear(s.listed)
	clear(s.byValue)
	found := search{solver: s, entry: e, finder: mutate.NewFinder(s.tools.Mutator.Rand, input), located: map[operandKey][]int{}}
	if e.Depth > 0 && (!s.searched[e] || s.tools.Mutator.OneIn(2)) {
		found.finder.Near = e.Change.Start
	}
	s.searched[e] = true
	if e.Text && s.tools.Structure {
		found.pairs = mutate.Pairs(e.Data)
		found.values = mutate.Values(e.Data, found.pairs)
	}
	if err := found.locate(log, arm); err != nil {
		return nil, err
	}
	late, end := false, s.tools.allow(searchRuns)
	log = append(log, s.inlinedStrings(log)...)
	for i := range log {
		c := &log[i]
		late = late || i%recordsPerClock == 0 && end.passed()
		u := s.urgencyOf(idOf(c))
		if late && !u.open || s.tools.checksums.at(idOf(c)) != nil {
			continue
		}
		found.add(c, 0, u)
		if !s.tools.siteOf(c).Constant {
			found.add(c, 1, u)
		}
	}
	return soonest(found.attempts), nil
}

// soonest returns up to maxAttempts, by their delay and then in the order given. It sorts numbers, which is far faster.
func soonest(attempts []attempt) []attempt {
	keys := make([]int64, len(attempts))
	for i, a := range attempts {
		keys[i] = int64(a.delay)<<32 | int64(i)
	}
	slices.Sort(keys)
	sorted := make([]attempt, min(len(keys), maxAttempts))
	for i := range sorted {
		sorted[i] = attempts[uint32(keys[i])]
	}
	return sorted
}

// add lists the edits that make one side of a comparison like the other, unless enough other entries have tried that.
func (f *search) add(c *abi.Compare, side int, u urgency) {
	o := bothWays(c, abi.OperandSize)[side]
	s, wanted := f.solver, o.want[:c.Size]
	if !ofNumbers(c) {
		wanted = mutate.CString(o.want)
	}
	u = s.urgencyFor(c, wanted, u)
	key := s.hash(uint64(c.Site), wanted)
	tries, earlier := s.tries[key], s.byValue[key]
	if earlier > 0 {
		tries-- // this entry's own
	} else if !u.allows(tries) {
		return
	}
	count := earlier
	emit := func(edit mutate.Edit) {
		if s.tools.Mutator.Parts != mutate.OnePart {
			edit = edit.InPart(f.finder.Input)
		}
		id := s.hash(uint64(edit.At)<<32|uint64(edit.Size), edit.With)
		if s.listed[id] {
			return
		}
		s.listed[id] = true
		f.addEdit(edit, u.delay(tries)+count, u.open)
		count++
	}
	if ofNumbers(c) {
		f.findNumber(s.tools.siteOf(c), o, int(c.Size), f.located[keyOf(c, side)], emit)
	} else {
		f.findText(o, int(c.Length), emit)
	}
	if count > earlier {
		s.byValue[key], s.tries[key] = count, min(tries, math.MaxUint8-1)+1
		if int(c.Site) < len(s.barren) {
			s.barren[c.Site] = 0
		}
	}
}

// addEdit lists first the forms of an edit that keep the entry's structure. Of those that pass, the first gets the place in the queue.
func (f *search) addEdit(edit mutate.Edit, delay int, isOpen bool) {
	e := f.entry
	if isOpen {
		for _, chunk := range e.Layout.NewChunks(e.Data, edit) {
			f.attempts = append(f.attempts, attempt{chunk, delay, true})
		}
	}
	if i := slices.IndexFunc(f.pairs, func(p mutate.Pair) bool { return p.IsRenamedBy(edit) }); i >= 0 {
		for k, value := range f.values {
			f.attempts = append(f.attempts, attempt{f.pairs[i].Sibling(e.Data, edit.With, value), delay + k, false})
		}
	}
	if resize, ok := e.Layout.Meaning(e.Data, edit); ok {
		f.attempts = append(f.attempts, attempt{resize, delay, true})
	}
	f.attempts = append(f.attempts, attempt{edit, delay, false})
}

func (f *search) findNumber(site *hooks.Comparison, o operands, size int, places []int, emit func(mutate.Edit)) {
	mask := ^uint64(0) >> (64 - 8*size)
	have, want := binary.LittleEndian.Uint64(o.have), binary.LittleEndian.Uint64(o.want)
	first, count := want, uint64(1)
	if site.Cases {
		first, count = 0, min(want, hooks.MaxCase)+1 // the program can write over the log
	} else if site.Ordered { // one below, the value itself, and one above
		first, count = want-1, 3
	}
	for i := range count {
		from, to := (have+site.Bias)&mask, (first+i+site.Bias)&mask
		if from != to && len(places) == 0 {
			f.finder.Number(from, to, size, emit)
		}
		for _, at := range places {
			f.finder.NumberAt(from, to, size, at, emit)
		}
	}
}

func (f *search) findText(o operands, length int, emit func(mutate.Edit)) {
	word := mutate.CString(o.want)
	if bytes.Equal(o.have[:length], o.want[:length]) && bytes.Equal(mutate.CString(o.have), word) {
		return
	}
	f.finder.Text(o.have, o.want, length, emit)
	if mutate.IsText(word) && !bytes.Contains(f.finder.Input, word) {
		f.solver.tools.Words.Learn(word)
	}
}
