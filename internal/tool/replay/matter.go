package replay

import (
	"slices"

	"github.com/sieverw/sieverw/internal/run/trace"
)

// This file finds the bytes that matter to a crash.

// flips are the changes that each byte is put to. The first is the one that a crash most often survives.
var flips = [...]byte{0x01, 0xff, 0x10, 0x06}

func flipped(input []byte, flip byte, places ...int) []byte {
	input = slices.Clone(input)
	for _, at := range places {
		input[at] ^= flip
	}
	return input
}

func placesOf(input []byte) []int {
	places := make([]int, len(input))
	for i := range places {
		places[i] = i
	}
	return places
}

// needed returns those of some places at which every change loses the crash. In a large input, it asks for whole stretches first.
func (l *likeness) needed(input []byte, places []int) []int {
	survives := func(flip byte) bool { return l.seemsToHold(flipped(input, flip, places...)) }
	switch {
	case len(places) == 0 || l.isOver():
		return nil
	case len(places) == 1 && !slices.ContainsFunc(flips[:], survives) && !l.isOver():
		return places
	case len(places) == 1, len(input) > mostSingleSteps && survives(flips[0]):
		return nil
	}
	return slices.Concat(l.needed(input, places[:len(places)/2]), l.needed(input, places[len(places)/2:]))
}

// bounded returns the other places at which some change loses it.
func (l *likeness) bounded(input []byte, needed []int) (places []int) {
	for at := range min(len(input), mostSingleSteps) {
		loses := func(flip byte) bool { return !l.seemsToHold(flipped(input, flip, at)) }
		if !slices.Contains(needed, at) && slices.ContainsFunc(flips[:], loses) && !l.isOver() {
			places = append(places, at)
		}
	}
	return places
}

// steeringTrials bounds the runs of the judge for one input.
const steeringTrials = 48

// steerer finds the bytes that move a crash's bad address. Only the judge shows that, so it changes many at once.
type steerer struct {
	*likeness
	input  []byte
	base   *trace.Crash
	mask   uint64 // the bits of the address that are the same from run to run
	trials int

	isSteered bool
	places    []int
}

// steering reports whether the input moves the address, and by which bytes, as far as its trials go.
func (l *likeness) steering(input []byte, needed []int) (isSteered bool, places []int) {
	const pageOffset = 0xfff
	if l.crash.Access == "" {
		return false, nil
	}
	s := steerer{likeness: l, input: input, base: l.crashOf(input), mask: ^uint64(0), trials: steeringTrials}
	again := l.crashOf(input)
	if s.base == nil || again == nil {
		return false, nil
	}
	if s.differs(again) { // the system puts memory elsewhere each time
		s.mask = pageOffset
	}
	if !s.differs(again) && (s.mask != pageOffset || l.crash.Kind != trace.StackOverflow) {
		s.search(slices.DeleteFunc(placesOf(input), func(at int) bool { return slices.Contains(needed, at) }))
	}
	return s.isSteered, s.places
}

func (s *steerer) differs(other *trace.Crash) bool {
	if s.base.Heap != nil && other.Heap != nil {
		return s.base.Heap.Access != other.Heap.Access
	}
	return uint64(s.base.Address^other.Address)&s.mask != 0
}

func (s *steerer) search(places []int) {
	if len(places) == 0 || s.trials == 0 || s.isOver() {
		return
	}
	variant := flipped(s.input, flips[0], places...)
	if s.seemsToHold(variant) {
		s.trials--
		other := s.crashOf(variant)
		isSame := other != nil && other.Access == s.base.Access && (other.Access == trace.Jump || other.Instruction == s.base.Instruction)
		if isSame && !s.differs(other) {
			return
		}
		s.isSteered = s.isSteered || isSame
		if isSame && len(places) == 1 {
			s.places = append(s.places, places[0])
		}
	}
	if len(places) > 1 {
		s.search(places[:len(places)/2])
		s.search(places[len(places)/2:])
	}
}
