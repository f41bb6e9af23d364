package infer

import (
	"slices"
	"strconv"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

// This file has the methods that need a run for each step.

const (
	maxBisected = 64 // bits
	// maxDecimalSteps is enough for halving the range of a 32-bit number, after a few guesses.
	maxDecimalSteps, decimalGuesses = 40, 3
)

// overshoots reports whether the first side has become the greater. A run that does not get there has gone too far as well.
func (g goal) overshoots(c *abi.Compare) bool {
	if c == nil {
		return true
	}
	a, b := g.sides(c)
	return a > b
}

// byBisection solves for an operand that only rises or only falls with each bit, as a square or a quotient does.
func (in Inquiry) byBisection(g goal, flips []flip) (bool, error) {
	if !g.Thorough || !g.ofNumbers() || len(flips) > maxBisected {
		return false, nil
	}
	chosen := slices.DeleteFunc(slices.Clone(flips), func(f flip) bool { return !g.lowers(f) })
	for _, f := range g.byWeight(flips) {
		raised := append(slices.Clone(chosen), f) // flipping a bit twice puts it back
		seen, err := in.probe(g, in.Input, in.flipped(g.Question, raised))
		if err != nil || g.isMet(seen[0]) {
			return err == nil, err
		}
		if !g.overshoots(seen[0]) {
			chosen = raised
		}
	}
	return false, nil
}

// asDecimal solves for an operand that rises or falls with a number that is written in the input.
func (in Inquiry) asDecimal(g goal) (bool, error) {
	end := 0
	for _, at := range g.Bytes {
		if at < end || !g.ofNumbers() {
			continue
		}
		var start int
		start, end = mutate.DigitsAround(in.Input, at)
		value, err := strconv.ParseInt(string(in.Input[start:end]), 10, 63)
		if err != nil { // there is no number
			continue
		}
		if solved, err := in.searchDecimal(g, start, end, point{value, g.signed(g.gap(&g.Seen))}); solved || err != nil {
			return solved, err
		}
	}
	return false, nil
}

// point is a number in the input, and the gap that it gives.
type point struct{ value, gap int64 }

// searchDecimal follows secants until it has a point on either side of the goal, and then halves the range between them.
func (in Inquiry) searchDecimal(g goal, start, end int, last point) (bool, error) {
	const firstStep = 1000 // enough to show through a division
	steps, next := decimalGuesses, last.value+firstStep
	if g.Thorough {
		steps = maxDecimalSteps
	}
	var opposite *point
	for step := 0; step < steps && next >= 0 && next != last.value; step++ {
		seen, err := in.probe(g, in.Input, mutate.Edit{At: start, Size: end - start, With: strconv.AppendInt(nil, next, 10)})
		if err != nil || g.isMet(seen[0]) {
			return err == nil, err
		}
		if seen[0] == nil { // it is out of range
			next = (next + last.value) / 2
			continue
		}
		before := last
		last = point{next, g.signed(g.gap(seen[0]))}
		if before.gap < 0 != (last.gap < 0) {
			opposite = &before
		}
		switch {
		case opposite != nil && step >= decimalGuesses:
			next = (last.value + opposite.value) / 2
		case last.gap != before.gap:
			next -= int64(float64(last.gap) * float64(last.value-before.value) / float64(last.gap-before.gap))
		}
	}
	return false, nil
}
