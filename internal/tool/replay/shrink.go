package replay

import (
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/internal/run/channel"
)

// ShrinkParts drops the messages that a session can do without, and then shrinks each part.
func ShrinkParts(form channel.Form, input []byte, keeps func([]byte) bool) []byte {
	parts := form.Parts(input)
	dropMessages := func() {
		for i := len(parts) - 1; i >= 0 && form.IsSession(); i-- {
			if fewer := slices.Concat(parts[:i], parts[i+1:]); keeps(form.Join(fewer)) {
				parts = fewer
			}
		}
	}
	dropMessages()
	for i := range parts {
		parts[i] = Shrink(parts[i], func(part []byte) bool { return keeps(form.Join(slices.Concat(parts[:i], [][]byte{part}, parts[i+1:]))) })
	}
	dropMessages()
	return form.Join(parts)
}

// mostSingleSteps is the size up to which an input is gone through byte by byte.
const mostSingleSteps = 4096

// shrinker holds the least input so far.
type shrinker struct {
	input []byte
	keeps func([]byte) bool
}

// Shrink removes pieces for as long as keeps holds, and then makes plain the bytes that do not matter.
func Shrink(input []byte, keeps func([]byte) bool) []byte {
	s := shrinker{input, keeps}
	for before := len(input) + 1; len(s.input) < before; {
		before = len(s.input)
		// The dearer ways wait until the cheaper ones find nothing.
		for _, pass := range []func(){s.removeAligned, s.shortenRegions, s.removeAnywhere} {
			if len(s.input) == before {
				pass()
			}
		}
	}
	s.makePlain()
	return s.input
}

func (s *shrinker) try(candidate []byte) bool {
	isKept := s.keeps(candidate)
	if isKept {
		s.input = candidate
	}
	return isKept
}

func without(data []byte, at, size int) []byte {
	return slices.Concat(data[:at], data[min(at+size, len(data)):])
}

func (s *shrinker) removeEach(size, step int) {
	for at := 0; at < len(s.input); {
		if !s.try(without(s.input, at, size)) {
			at += step
		}
	}
}

func (s *shrinker) removeAligned() {
	for size := len(s.input); size >= max(len(s.input)/mostSingleSteps, 1); size /= 2 {
		s.removeEach(size, size)
	}
}

// removeAnywhere finds the small records and phrases that must go as a whole.
func (s *shrinker) removeAnywhere() {
	const largest, longestInput = 32, 1024
	for size := largest; size > 1 && len(s.input) <= longestInput; size-- {
		s.removeEach(size, 1)
	}
}

// length is a number in an input that may count the bytes after it.
type length struct {
	at, size int
	order    binary.ByteOrder
}

// start is where its bytes lie in a word of eight.
func (l length) start() int {
	if l.order == binary.BigEndian {
		return 8 - l.size
	}
	return 0
}

func (l length) value(data []byte) int {
	var word [8]byte
	copy(word[l.start():], data[l.at:][:l.size])
	return int(l.order.Uint64(word[:]))
}

func (l length) subtract(data []byte, amount int) {
	var word [8]byte
	l.order.PutUint64(word[:], uint64(l.value(data)-amount))
	copy(data[l.at:][:l.size], word[l.start():])
}

// lengthsAt returns those of a place whose bytes the input has.
func lengthsAt(data []byte, at int) (lengths []length) {
	for _, l := range []length{
		{at, 4, binary.LittleEndian}, {at, 4, binary.BigEndian}, {at, 2, binary.LittleEndian}, {at, 2, binary.BigEndian}, {at, 1, binary.LittleEndian},
	} {
		if at+l.size <= len(data) && l.value(data) > 0 && at+l.value(data) <= len(data) {
			lengths = append(lengths, l)
		}
	}
	return lengths
}

// shortenRegions takes bytes from the end of what a length counts, and lowers that.
func (s *shrinker) shortenRegions() {
	for at := 0; at < len(s.input) && len(s.input) <= mostSingleSteps; at++ {
		for _, l := range lengthsAt(s.input, at) {
			for amount := len(s.input); amount > 0 && at+l.size <= len(s.input); {
				amount = min(amount, l.value(s.input))
				if amount > 0 && !s.shorten(l, amount) {
					amount /= 2
				}
			}
		}
	}
}

// shorten tries the regions that begin after a length, after a tag that follows it, and with it.
// Each is tried again with an earlier length that reaches to the input's end lowered too.
func (s *shrinker) shorten(l length, amount int) bool {
	const tagSize = 4
	for _, start := range []int{l.at + l.size, l.at + l.size + tagSize, l.at} {
		cut := start + l.value(s.input) - amount
		if cut < l.at+l.size || cut+amount > len(s.input) {
			continue
		}
		shorter := without(s.input, cut, amount)
		l.subtract(shorter, amount)
		if s.try(shorter) {
			return true
		}
		if outer, ok := lengthOfRest(s.input, l.at); ok && outer.value(shorter) >= amount {
			outer.subtract(shorter, amount)
			if s.try(shorter) {
				return true
			}
		}
	}
	return false
}

// lengthOfRest returns one before a place that counts all that follows it, or all of the input.
func lengthOfRest(data []byte, before int) (length, bool) {
	const head = 32 // bytes
	for at := range min(before, head) {
		for _, l := range lengthsAt(data, at) {
			if at+l.size <= before && (l.value(data) == len(data)-at-l.size || l.value(data) == len(data)) {
				return l, true
			}
		}
	}
	return length{}, false
}

func (s *shrinker) makePlain() {
	const plainest = '0'
	for at := 0; at < len(s.input) && len(s.input) <= mostSingleSteps; at++ {
		if s.input[at] != plainest {
			plainer := slices.Clone(s.input)
			plainer[at] = plainest
			s.try(plainer)
		}
	}
}
