package infer

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

// Question is one visit of a run to a comparison that is to go another way.
type Question struct {
	Seen abi.Compare
	// Wanted holds the values that A - B is to have. Strings are to be equal.
	Wanted []uint64
	// Thorough allows the methods that take many runs.
	Thorough bool

	Bytes  []int // of the input, on which the operands depend, in order
	Varies bool  // some change of the input has changed them

	fixed []byte // of two strings, the one that the input does not change, once that is known
}

func (q *Question) ofNumbers() bool { return q.Seen.Size > 0 }

func (q *Question) wants() []uint64 {
	if q.ofNumbers() {
		return q.Wanted
	}
	return []uint64{0}
}

func (q *Question) findIn(log []abi.Compare) *abi.Compare {
	for i := range log {
		if log[i].Site == q.Seen.Site && log[i].Visit == q.Seen.Visit && log[i].Size == q.Seen.Size {
			return &log[i]
		}
	}
	return nil
}

// differsIn reports whether another record of the same visit compares something else.
// It learns from that which string is the wanted one.
func (q *Question) differsIn(other *abi.Compare) bool {
	if !q.ofNumbers() && q.Seen.Length == 0 && q.fixed == nil {
		switch sameA, sameB := other.A == q.Seen.A, other.B == q.Seen.B; {
		case sameA == sameB:
			return false
		case sameA:
			q.fixed = q.Seen.A[:]
		default:
			q.fixed = q.Seen.B[:]
		}
	}
	return goal{q, 0}.difference(other) != goal{q, 0}.difference(&q.Seen)
}

// size is how many bytes of the operands count.
func (q *Question) size() int {
	switch {
	case q.ofNumbers():
		return int(q.Seen.Size)
	case q.Seen.Length > 0:
		return int(q.Seen.Length)
	}
	return min(len(mutate.CString(q.fixed))+1, abi.OperandSize)
}

func sitesOf(questions []*Question) []uint32 {
	var sites []uint32
	for _, q := range questions {
		sites = append(sites, q.Seen.Site)
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// goal is a question and one of its wanted values.
type goal struct {
	*Question
	want uint64
}

func (g goal) mask() uint64 { return ^uint64(0) >> (64 - 8*g.Seen.Size) }

func (g goal) signed(value uint64) int64 {
	unused := 64 - 8*g.Seen.Size
	return int64(value<<unused) >> unused
}

// sides returns the numbers that are to be equal.
func (g goal) sides(c *abi.Compare) (a, b uint64) {
	return binary.LittleEndian.Uint64(c.A[:]) & g.mask(), (binary.LittleEndian.Uint64(c.B[:]) + g.want) & g.mask()
}

// gap is the first less the second.
func (g goal) gap(c *abi.Compare) uint64 {
	a, b := g.sides(c)
	return (a - b) & g.mask()
}

// difference has a bit for each one in which the sides differ.
func (g goal) difference(c *abi.Compare) (d vector) {
	if g.ofNumbers() {
		a, b := g.sides(c)
		return vector{a ^ b}
	}
	for i := range g.size() {
		d[i/8] |= uint64(c.A[i]^c.B[i]) << (i % 8 * 8)
	}
	return d
}

func (g goal) isMet(c *abi.Compare) bool { return c != nil && g.difference(c) == vector{} }

// vector holds the bits of an operand.
type vector [abi.OperandSize / 8]uint64

func (v vector) xor(other vector) vector {
	for i := range v {
		v[i] ^= other[i]
	}
	return v
}

func (v vector) count() (ones int) {
	for _, word := range v {
		ones += bits.OnesCount64(word)
	}
	return ones
}

// lowest returns the index of the first bit that is set, or -1.
func (v vector) lowest() int {
	for i, word := range v {
		if word != 0 {
			return 64*i + bits.TrailingZeros64(word)
		}
	}
	return -1
}
