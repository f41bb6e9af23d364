package mutate

import (
	"bytes"
	"strconv"
)

// Edit puts With in the place of Size bytes at At.
type Edit struct {
	At, Size int
	With     []byte
}

// Apply appends the edited input to buffer, as far as its capacity allows.
func (e Edit) Apply(buffer, input []byte) []byte {
	for _, part := range [][]byte{input[:e.At], e.With, input[min(e.At+e.Size, len(input)):]} {
		buffer = append(buffer, part[:min(len(part), cap(buffer)-len(buffer))]...)
	}
	return buffer
}

// Finder looks in one input for the operands of comparisons, in the ways that programs encode them.
type Finder struct {
	*Rand
	Input  []byte
	folded []byte
}

// maxPlaces bounds the edits for a value that is all over the input.
const maxPlaces = 12

// shortOfBuffer is the length below which an input may not fill the buffer that it is read into.
const shortOfBuffer = 64

// places calls visit with where pattern is in data: everywhere, or at some places from a random one on.
func (f *Finder) places(data, pattern []byte, visit func(at int)) {
	start, found := f.Below(len(data)), 0
	for _, part := range [2][2]int{{start, len(data)}, {0, min(start+len(pattern)-1, len(data))}} {
		for at := part[0]; found < maxPlaces && at < part[1]; at, found = at+1, found+1 {
			next := bytes.Index(data[at:part[1]], pattern)
			if next < 0 {
				break
			}
			at += next
			visit(at)
		}
	}
}

// anyCase is the input with ASCII letters in lower case.
func (f *Finder) anyCase() []byte {
	if f.folded == nil {
		f.folded = fold(f.Input)
	}
	return f.folded
}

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

// Number finds the edits that may turn a compared number of size bytes from have into want.
func (f *Finder) Number(have, want uint64, size int, emit func(Edit)) {
	for width := size; width > 0 && fits(have, size, width) && fits(want, size, width); width-- {
		if width&(width-1) != 0 && width != 3 {
			continue
		}
		for _, big := range []bool{false, true}[:min(width, 2)] {
			f.places(f.Input, encode(have, width, big), func(at int) { emit(Edit{at, width, encode(want, width, big)}) })
		}
		if width == 1 && isLetter(byte(have)) { // the program may have changed its case
			f.places(f.Input, []byte{byte(have) ^ 32}, func(at int) { emit(Edit{at, 1, []byte{byte(want)}}) })
		}
	}
	if have == 0 && len(f.Input) < shortOfBuffer { // a short input is often read into a buffer of zeros
		emit(Edit{len(f.Input), 0, bytes.TrimRight(encode(want, size, false), "\x00")})
	}
	if have == 0 && want > 0xff && want < 1<<32 { // strtol gives zero where a number is missing
		for _, mark := range []string{"=", ":", " "} {
			f.places(f.Input, []byte(mark), func(at int) { emit(Edit{at + 1, 0, strconv.AppendUint(nil, want, 10)}) })
		}
	}
	if size > 1 {
		f.spelled(strconv.FormatInt(signed(have, size), 10), strconv.FormatInt(signed(want, size), 10), isDigit, emit)
		isHex := func(b byte) bool { return isDigit(b) || b|32-'a' < 6 }
		f.spelled(strconv.FormatUint(have, 16), strconv.FormatUint(want, 16), isHex, emit)
	}
}

// spelled replaces a number that is written as text. If it has leading zeros, its width is kept.
func (f *Finder) spelled(have, want string, isPart func(byte) bool, emit func(Edit)) {
	data := f.anyCase()
	f.places(data, []byte(have), func(at int) {
		start, end := at, at+len(have)
		for start > 0 && data[start-1] == '0' {
			start--
		}
		if start > 0 && isPart(data[start-1]) || end < len(data) && isPart(data[end]) {
			return
		}
		zeros := max(min(end-start-len(want), at-start), 0)
		emit(Edit{start + zeros, end - start - zeros, []byte(want)})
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
		f.places(f.anyCase(), fold(have[:size]), func(at int) {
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
		emit(Edit{len(f.Input), 0, want[:max(length, len(wanted))]})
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
