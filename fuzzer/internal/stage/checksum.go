package stage

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	narrowestChecksum = 2 // bytes; one byte is equal by chance too often
	checksumTests     = 6 // changed inputs, of which leastSums must give different sums
	leastSums         = 2
	maxDoubts         = 2 // how often a comparison may fail that test before it is left alone
)

// checksums knows which comparisons test one.
type checksums struct {
	tools  *Tools
	known  map[hooks.ComparisonID]bool
	doubts map[hooks.ComparisonID]int
}

func newChecksums(t *Tools) *checksums {
	return &checksums{t, map[hooks.ComparisonID]bool{}, map[hooks.ComparisonID]int{}}
}

// candidate is a comparison that holds, with one operand stored in the input.
type candidate struct {
	stored uint64
	sums   map[uint64]bool // how far the other operand was from it, in changed inputs
}

// find returns the comparisons of a log that test a checksum. Such a one holds now, has one
// operand stored in the input, and fails, with that operand unchanged, when a byte elsewhere changes.
func (s *checksums) find(input []byte, arm uint32, log []abi.Compare) ([]hooks.ComparisonID, error) {
	// A search through a table compares equal too, but only after it has compared unequal.
	searches := map[hooks.ComparisonID]bool{}
	for i := range log {
		if id := idOf(&log[i]); differ(&log[i]) && !s.known[id] {
			searches[id] = true
		}
	}
	finder := mutate.NewFinder(s.tools.Mutator.Rand, input)
	var found, untested []hooks.ComparisonID
	candidates := map[hooks.ComparisonID]*candidate{}
	for i := range log {
		c, id, site := &log[i], idOf(&log[i]), s.tools.siteOf(&log[i])
		switch {
		case searches[id] || c.Size < narrowestChecksum || site.Constant || site.Ordered || differ(c):
		case candidates[id] != nil || slices.Contains(found, id):
		case s.known[id]:
			found = append(found, id)
		case s.doubts[id] < maxDoubts && len(storedAt(finder, operands{c.A[:], c.A[:]}, c.Size)) > 0:
			candidates[id] = &candidate{binary.LittleEndian.Uint64(c.A[:]), map[uint64]bool{}}
			untested = append(untested, id)
		}
	}
	if len(untested) == 0 {
		return found, nil
	}
	defer s.tools.logging(untested)()
	for range checksumTests {
		if err := s.test(input, arm, candidates); err != nil {
			return found, err
		}
	}
	for _, id := range untested {
		if len(candidates[id].sums) >= leastSums {
			s.known[id] = true
			found = append(found, id)
		} else {
			s.doubts[id]++
		}
	}
	return found, nil
}

// test changes one byte, and notes what the candidates then compare with their stored values.
func (s *checksums) test(input []byte, arm uint32, candidates map[hooks.ComparisonID]*candidate) error {
	changed, r := slices.Clone(input), s.tools.Mutator.Rand
	at := r.Below(len(changed))
	changed[at] ^= byte(1 + r.Below(math.MaxUint8))
	log, err := s.tools.logOf(changed, arm)
	for i := range log {
		c := candidates[idOf(&log[i])]
		a, b := binary.LittleEndian.Uint64(log[i].A[:]), binary.LittleEndian.Uint64(log[i].B[:])
		// A sum jumps about. A count or a length stays small.
		if c != nil && a != b && max(a, b) > math.MaxUint8 && (a == c.stored || b == c.stored) {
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
