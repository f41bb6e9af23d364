package mutate

import (
	"bytes"
	"strconv"

	"github.com/sieverw/sieverw/internal/base/sequence"
)

// Edit puts With in the place of Size bytes at At.
type Edit struct {
	At, Size int
	With     []byte
}

// Apply appends the edited input to buffer, as far as its capacity allows.
func (e Edit) Apply(buffer, input []byte) []byte { return ApplyAll(buffer, input, []Edit{e}) }

// ApplyAll is Apply for some edits that are in order, and do not overlap.
func ApplyAll(buffer, input []byte, edits []Edit) []byte {
	put := func(part []byte) { buffer = append(buffer, part[:min(len(part), cap(buffer)-len(buffer))]...) }
	next := 0
	for _, e := range edits {
		put(input[next:e.At])
		put(e.With)
		next = min(e.At+e.Size, len(input))
	}
	put(input[next:])
	return buffer
}

// Finder looks in one input for the operands of comparisons, in the ways that programs encode them.
type Finder struct {
	Input []byte
	// Near is where a value that is all over the input is looked for first, or Anywhere. A reader goes on from the last change.
	Near           int
	rand           *Rand
	parts          []sequence.Span
	exact, anyCase *haystack // the second has ASCII letters in lower case
}

// Anywhere is a Near that has each search start at a random place.
const Anywhere = -1

// NewFinder returns a finder for an input, which must not change while it is in use.
func NewFinder(r *Rand, input []byte) *Finder {
	return &Finder{
		Input: input, Near: Anywhere, rand: r, parts: sequence.AppendSpans(nil, input), exact: newHaystack(input), anyCase: newHaystack(fold(input)),
	}
}

func (f *Finder) start() int {
	if f.Near != Anywhere && f.Near < len(f.Input) {
		return f.Near
	}
	return f.rand.Below(len(f.Input))
}

// shortOfBuffer is the length below which an input may not fill the buffer that it is read into.
const shortOfBuffer = 64

func fold(data []byte) []byte {
	folded := bytes.Clone(data)
	for i, b := range folded {
		if isLetter(b) {
			folded[i] |= 32
		}
	}
	return folded
}

func encode(value uint64, size int, big bool) []byte {
	field := make([]byte, size)
	store(field, big, value)
	return field
}

func signed(value uint64, size int) int64 { return int64(value<<(64-8*size)) >> (64 - 8*size) }

// fits reports whether a number of from bytes is one of size bytes, widened with zeros or with its sign.
func fits(value uint64, from, size int) bool {
	return size == from || value&(1<<(8*from)-1)>>(8*size) == 0 || signed(value, from) == signed(value, size)
}

// Places returns up to so many at which the input has a byte.
func (f *Finder) Places(b byte, most int) (places []int) {
	start := f.start()
	for i := 0; i < len(f.Input) && len(places) < most; i++ {
		if at := (start + i) % len(f.Input); f.Input[at] == b {
			places = append(places, at)
		}
	}
	return places
}

// NumberAt is Number for one whose lowest byte is known to lie at a place.
func (f *Finder) NumberAt(have, want uint64, size, lowest int, emit func(Edit)) {
	for _, width := range []int{1, 2, 4, 8} {
		if width > size || !fits(have, size, width) || !fits(want, size, width) {
			continue
		}
		for i, at := range []int{lowest, lowest + 1 - width}[:min(width, 2)] {
			if big := i == 1; at >= 0 && bytes.HasPrefix(f.Input[at:], encode(have, width, big)) {
				emit(Edit{at, width, encode(want, width, big)})
			}
		}
		return // a wider field gets the same bytes
	}
}

// Number finds the edits that may turn a compared number of size bytes from have into want.
func (f *Finder) Number(have, want uint64, size int, emit func(Edit)) {
	for width := size; width > 0 && fits(have, size, width) && fits(want, size, width); width-- {
		if width&(width-1) != 0 && width != 3 {
			continue
		}
		for _, big := range []bool{false, true}[:min(width, 2)] {
			f.stored(have, want, width, big, emit)
		}
		if width == 1 && isLetter(byte(have)) { // the program may have changed its case
			f.stored(have^32, want, 1, false, emit)
		}
	}
	for _, part := range f.parts {
		if have == 0 && part.End-part.Start < shortOfBuffer { // a short input is often read into a buffer of zeros
			emit(Edit{part.End, 0, bytes.TrimRight(encode(want, size, false), "\x00")})
		}
	}
	if have == 0 && want > 0xff && want < 1<<32 { // strtol gives zero where a number is missing
		for _, mark := range []byte("=: ") {
			f.exact.places(f.start(), []byte{mark}, func(at int) { emit(Edit{at + 1, 0, strconv.AppendUint(nil, want, 10)}) })
		}
	}
	if size > 1 {
		var a, b [len("-9223372036854775808")]byte
		f.spelled(strconv.AppendInt(a[:0], signed(have, size), 10), strconv.AppendInt(b[:0], signed(want, size), 10), isDigit, emit)
		f.spelled(strconv.AppendUint(a[:0], have, 16), strconv.AppendUint(b[:0], want, 16), isHex, emit)
		if have >= octal { // below that it is the decimal
			f.spelled(strconv.AppendUint(a[:0], have, octal), strconv.AppendUint(b[:0], want, octal), isDigit, emit)
		}
	}
}

const octal = 8

func isHex(b byte) bool { return isDigit(b) || b|32-'a' < 6 }

// stored replaces a number that is a field of some width.
func (f *Finder) stored(have, want uint64, width int, big bool, emit func(Edit)) {
	var pattern [8]byte
	var with []byte
	store(pattern[:width], big, have)
	f.exact.places(f.start(), pattern[:width], func(at int) {
		if with == nil {
			with = encode(want, width, big)
		}
		emit(Edit{at, width, with})
	})
}

// spelled replaces a number that is written as text. If it has leading zeros, its width is kept.
func (f *Finder) spelled(have, want []byte, isPart func(byte) bool, emit func(Edit)) {
	data := f.anyCase.data
	f.anyCase.places(f.start(), have, func(at int) {
		start, end := at, at+len(have)
		for start > 0 && data[start-1] == '0' {
			start--
		}
		if start > 0 && isPart(data[start-1]) || end < len(data) && isPart(data[end]) {
			return
		}
		zeros := max(min(end-start-len(want), at-start), 0)
		emit(Edit{start + zeros, end - start - zeros, append([]byte(nil), want...)})
	})
}

// CString returns what comes before the first zero.
func CString(data []byte) []byte {
	before, _, _ := bytes.Cut(data, []byte{0})
	return before
}

// Text finds the edits that may turn the compared bytes have into want.
// length is how many were compared, or 0 if unknown.
func (f *Finder) Text(have, want []byte, length int, emit func(Edit)) {
	word, wanted := CString(have), CString(want)
	// The operand may run on past the input, or past a word in it, so ever shorter starts of it are tried.
	for size := max(len(word), length); size > 0; size = min(size-1, size*2/3) {
		found := false
		f.anyCase.places(f.start(), fold(have[:size]), func(at int) {
			found = true
			if length > 0 {
				emit(Edit{at, length, want[:length]})
			}
			if len(wanted) == 0 {
				return
			}
			end := at
			for end < len(f.Input) && inWord(f.Input[end]) {
				end++
			}
			for _, replaced := range unique(min(size, len(word)), end-at, len(wanted)) {
				emit(Edit{at, replaced, wanted})
			}
			if size >= len(have)/2 && len(word) > len(wanted) { // have lies in the input itself, and needs its end
				emit(Edit{at, len(wanted) + 1, append(bytes.Clone(wanted), 0)})
			}
		})
		if found {
			return
		}
	}
	if len(word) == 0 {
		for _, part := range f.parts {
			emit(Edit{part.End, 0, want[:max(length, len(wanted))]})
		}
	}
}

func unique(a, b, c int) []int {
	list := []int{a}
	if b != a {
		list = append(list, b)
	}
	if c != a && c != b {
		list = append(list, c)
	}
	return list
}
