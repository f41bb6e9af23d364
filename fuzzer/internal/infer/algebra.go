package infer

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
)

// maxGuesses bounds the runs of byAlgebra.
const maxGuesses = 12

// byAlgebra takes the effects of single bits to add up, in one of three ways, and runs what that predicts.
// A product is linear in each of its factors alone, so it also tries the bits of each field by themselves.
func (in Inquiry) byAlgebra(g goal, flips []flip) (bool, error) {
	var edits []mutate.Edit
	add := func(chosen []flip, ok bool) {
		if !ok || len(chosen) == 0 || len(edits) == maxGuesses {
			return
		}
		edit := in.flipped(g.Question, chosen)
		if !slices.ContainsFunc(edits, func(e mutate.Edit) bool { return slices.Equal(e.With, edit.With) }) {
			edits = append(edits, edit)
		}
	}
	add(g.byXOR(flips))
	if g.ofNumbers() {
		for _, field := range fieldsOf(flips) {
			add(g.byCarries(field), true)
			add(g.byMagnitude(field))
		}
		nearest, _ := g.byMagnitude(flips)
		add(nearest, true)
	}
	seen, err := in.probe(g, in.Input, edits...)
	return slices.ContainsFunc(seen, g.isMet), err
}

// fieldsOf returns all the flips, and then those of each stretch of four, two and one bytes.
func fieldsOf(flips []flip) [][]flip {
	fields := [][]flip{flips}
	for _, width := range []int{4, 2, 1} {
		for rest := flips; len(rest) > 0; {
			count := slices.IndexFunc(rest, func(f flip) bool { return f.at >= rest[0].at+width })
			if count < 0 {
				count = len(rest)
			}
			fields, rest = append(fields, rest[:count]), rest[count:]
		}
	}
	return fields
}

// byXOR solves for operands that are shifted, masked, packed in bits, or a CRC. It is Gaussian elimination.
func (g goal) byXOR(flips []flip) (chosen []flip, ok bool) {
	type row struct {
		effect vector
		uses   [maxBytes * 8 / 64]uint64 // a bit for each flip
	}
	basis := map[int]row{} // by the lowest bit of the effect
	reduce := func(r row) row {
		for pivot, ok := basis[r.effect.lowest()]; ok; pivot, ok = basis[r.effect.lowest()] {
			r.effect = r.effect.xor(pivot.effect)
			for i := range r.uses {
				r.uses[i] ^= pivot.uses[i]
			}
		}
		return r
	}
	now := g.difference(&g.Seen)
	for i, f := range flips {
		r := row{effect: g.difference(f.seen).xor(now)}
		r.uses[i/64] = 1 << (i % 64)
		r = reduce(r)
		if r.effect.lowest() >= 0 {
			basis[r.effect.lowest()] = r
		}
	}
	solution := reduce(row{effect: now})
	for i, f := range flips {
		if solution.uses[i/64]>>(i%64)&1 != 0 {
			chosen = append(chosen, f)
		}
	}
	return chosen, solution.effect == vector{}
}

// step is what a flip adds to the gap.
func (g goal) step(f flip) uint64 { return (g.gap(f.seen) - g.gap(&g.Seen)) & g.mask() }

// byCarries solves for sums and products with constants that may wrap. It closes the gap from its lowest bit up.
// What is left of the gap may lie in high bits that the program masks off.
func (g goal) byCarries(flips []flip) (chosen []flip) {
	for gap := g.gap(&g.Seen); gap != 0; {
		i := slices.IndexFunc(flips, func(f flip) bool { return bits.TrailingZeros64(g.step(f)) == bits.TrailingZeros64(gap) })
		if i < 0 {
			break
		}
		chosen, gap = append(chosen, flips[i]), (gap+g.step(flips[i]))&g.mask()
	}
	return chosen
}

// byWeight returns the flips that matter most first.
func (g goal) byWeight(flips []flip) []flip {
	return slices.SortedStableFunc(slices.Values(flips), func(a, b flip) int { return cmp.Compare(g.weight(b), g.weight(a)) })
}

func (g goal) lowers(f flip) bool { return g.signed(g.step(f)) < 0 }

func (g goal) weight(f flip) uint64 {
	if g.lowers(f) {
		return -g.step(f) & g.mask()
	}
	return g.step(f)
}

// byMagnitude solves for those that do not wrap. From the least value, it adds each bit that fits, the heaviest first.
// If that leaves a gap, the bits come as near as they can.
func (g goal) byMagnitude(flips []flip) (chosen []flip, exact bool) {
	short := -g.signed(g.gap(&g.Seen))
	for _, f := range flips {
		if g.lowers(f) {
			short += int64(g.weight(f))
		}
	}
	for _, f := range g.byWeight(flips) {
		raised := short >= 0 && g.weight(f) <= uint64(short)
		if raised {
			short -= int64(g.weight(f))
		}
		if raised != g.lowers(f) {
			chosen = append(chosen, f)
		}
	}
	return chosen, short == 0
}
