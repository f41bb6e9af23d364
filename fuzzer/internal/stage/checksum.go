package stage

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	narrowestChecksum = 2 // bytes; one byte is equal by chance too often
	leastSums         = 3 // different ones, that changed inputs must give
	maxDoubts         = 2 // how often a comparison may fail that test before it is left alone
	// The test changes up to besideTests bytes beside stored values, since a sum may cover only a little of an input, and then randomTests others.
	besideTests, randomTests = 48, 6
)

// checksums knows which comparisons test one. During a turn the search is blind to those: they always pass.
// So every stage gets through them at full speed, and only the few inputs that are worth keeping have theirs mended.
// This file finds them, and mend.go has the way back to real runs.
type checksums struct {
	tools   *Tools
	known   []*checksum
	doubts  map[hooks.ComparisonID]int
	isBlind bool
}

// checksum is a comparison that tests one, and how often inputs could be made to pass it.
type checksum struct {
	id             hooks.ComparisonID
	mended, failed int
}

func newChecksums(t *Tools) *checksums {
	return &checksums{tools: t, doubts: map[hooks.ComparisonID]int{}}
}

// at returns nil for a comparison that tests none.
func (s *checksums) at(id hooks.ComparisonID) *checksum {
	if i := slices.IndexFunc(s.known, func(c *checksum) bool { return c.id == id }); i >= 0 {
		return s.known[i]
	}
	return nil
}

// setBlind says whether later runs pass the known ones, until undo is called.
func (s *checksums) setBlind(isBlind bool) (undo func()) {
	was := s.isBlind
	s.isBlind = isBlind
	s.apply()
	return func() {
		s.isBlind = was
		s.apply()
	}
}

func (s *checksums) apply() {
	var passed []*hooks.Comparison
	for _, c := range s.known {
		if s.isBlind {
			passed = append(passed, s.tools.Comparisons.At(c.id))
		}
	}
	s.tools.Runs.Pass(passed)
}

// arePassed reports whether runs are other than the program's own.
func (s *checksums) arePassed() bool { return s.isBlind && len(s.known) > 0 }

func (s *checksums) mayBeOne(id hooks.ComparisonID) bool {
	c := s.tools.Comparisons.At(id)
	return c.Kind == hooks.Compared && c.CanPass() && !c.Constant && !c.Ordered && s.doubts[id] < maxDoubts && s.at(id) == nil
}

// findInSeed comes before a seed's first turn, in which the other stages would learn nothing behind a checksum.
func (s *checksums) findInSeed(turn *schedule.Turn) error {
	t, e := s.tools, turn.Entry
	if !t.Solving || e.Root != nil || e.Text || turn.Spent > 0 {
		return nil
	}
	log, err := t.logAt(t.comparisonsIn(t.Cover.Blocks(e.Hits()), s.mayBeOne), e.Data, turn.Arm)
	if err != nil {
		return err
	}
	return s.find(e.Data, turn.Arm, log)
}

// candidate is a comparison that holds, with one operand stored in the input.
type candidate struct {
	stored []uint64
	sums   map[uint64]bool // how far the other operand was from one of those, in changed inputs
}

// find takes in the comparisons of a log that test a checksum. Such a one holds now, has one
// operand stored in the input, and fails, with that operand unchanged, when a byte elsewhere changes.
func (s *checksums) find(input []byte, arm uint32, log []abi.Compare) error {
	ids, candidates, places := s.candidatesIn(input, log)
	if len(ids) == 0 {
		return nil
	}
	defer s.apply()
	defer s.tools.logging(ids)()
	for range randomTests {
		places = append(places, s.tools.Mutator.Below(len(input)))
	}
	for _, at := range places {
		if err := s.testAt(input, at, arm, candidates); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if len(candidates[id].sums) >= leastSums {
			s.known = append(s.known, &checksum{id: id})
		} else {
			s.doubts[id]++
		}
	}
	return nil
}

// candidatesIn also returns some places beside their values.
func (s *checksums) candidatesIn(input []byte, log []abi.Compare) (ids []hooks.ComparisonID, _ map[hooks.ComparisonID]*candidate, places []int) {
	// A search through a table compares equal too, but only after it has compared unequal.
	searches := map[hooks.ComparisonID]bool{}
	for i := range log {
		searches[idOf(&log[i])] = searches[idOf(&log[i])] || differ(&log[i])
	}
	finder := mutate.NewFinder(s.tools.Mutator.Rand, input)
	candidates := map[hooks.ComparisonID]*candidate{}
	for i := range log {
		c, id := &log[i], idOf(&log[i])
		if searches[id] || c.Size < narrowestChecksum || !s.mayBeOne(id) {
			continue
		}
		edits := storedAt(finder, operands{c.A[:], c.A[:]}, c.Size)
		if len(edits) == 0 {
			continue
		}
		if candidates[id] == nil {
			ids, candidates[id] = append(ids, id), &candidate{sums: map[uint64]bool{}}
		}
		candidates[id].stored = append(candidates[id].stored, binary.LittleEndian.Uint64(c.A[:]))
		if len(candidates[id].stored) == 1 {
			places = append(places, beside(edits[0], len(input))...)
		}
	}
	slices.Sort(places)
	places = slices.Compact(places)
	return ids, candidates, places[:min(len(places), besideTests)]
}

// beside returns the places that a sum is likeliest to cover: it follows its data, or leads it.
func beside(stored mutate.Edit, size int) []int {
	end := stored.At + stored.Size
	return slices.DeleteFunc([]int{stored.At - 1, stored.At - 3, end, end + 2}, func(at int) bool { return at < 0 || at >= size })
}

// testAt goes on changing one byte for as long as that gives some candidate a sum that it needs.
func (s *checksums) testAt(input []byte, at int, arm uint32, candidates map[hooks.ComparisonID]*candidate) error {
	needed := func() (count int) {
		for _, c := range candidates {
			count += max(leastSums-len(c.sums), 0)
		}
		return count
	}
	for before := math.MaxInt; needed() < before; {
		before = needed()
		if err := s.test(input, at, arm, candidates); err != nil {
			return err
		}
	}
	return nil
}

// test changes one byte, and notes what the candidates then compare with their stored values.
func (s *checksums) test(input []byte, at int, arm uint32, candidates map[hooks.ComparisonID]*candidate) error {
	changed := slices.Clone(input)
	changed[at] ^= byte(1 + s.tools.Mutator.Below(math.MaxUint8))
	log, err := s.tools.logOf(changed, arm)
	for i := range log {
		c := candidates[idOf(&log[i])]
		a, b := binary.LittleEndian.Uint64(log[i].A[:]), binary.LittleEndian.Uint64(log[i].B[:])
		// A sum jumps about. A count or a length stays small.
		if c != nil && a != b && max(a, b) > math.MaxUint8 && (slices.Contains(c.stored, a) || slices.Contains(c.stored, b)) {
			c.sums[max(a, b)-min(a, b)] = true
		}
	}
	return err
}

// storedAt returns the edits that put the wanted number where the input holds the other, the widest first.
func storedAt(finder *mutate.Finder, o operands, size uint8) []mutate.Edit {
	var edits []mutate.Edit
	finder.Number(binary.LittleEndian.Uint64(o.have), binary.LittleEndian.Uint64(o.want), int(size), func(e mutate.Edit) {
		if e.Size >= narrowestChecksum {
			edits = append(edits, e)
		}
	})
	slices.SortStableFunc(
		edits,
		func(a, b mutate.Edit) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.At, b.At)) },
	)
	return edits
}
