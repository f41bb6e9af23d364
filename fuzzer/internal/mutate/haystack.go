package mutate

import "bytes"

// haystack is an input that is searched for many patterns, most of which it does not hold.
type haystack struct {
	data  []byte
	bytes [1 << 8 / 64]uint64  // a bit for each byte that it has
	pairs [1 << 16 / 64]uint64 // and for each pair of them
}

func newHaystack(data []byte) *haystack {
	h := &haystack{data: data}
	for i, b := range data {
		h.bytes[b/64] |= 1 << (b % 64)
		if i > 0 {
			pair := pairOf(data[i-1], b)
			h.pairs[pair/64] |= 1 << (pair % 64)
		}
	}
	return h
}

func pairOf(a, b byte) uint16 { return uint16(a)<<8 | uint16(b) }

func (h *haystack) mayHold(pattern []byte) bool {
	if first := pattern[0]; h.bytes[first/64]&(1<<(first%64)) == 0 {
		return false
	}
	for i := 1; i < len(pattern); i++ {
		if pair := pairOf(pattern[i-1], pattern[i]); h.pairs[pair/64]&(1<<(pair%64)) == 0 {
			return false
		}
	}
	return true
}

// maxPlaces bounds the edits for a value that is all over the input.
const maxPlaces = 12

// places calls visit with where a pattern is: everywhere, or at some places from start on.
func (h *haystack) places(start int, pattern []byte, visit func(at int)) {
	if !h.mayHold(pattern) {
		return
	}
	found := 0
	for _, part := range [2][2]int{{start, len(h.data)}, {0, min(start+len(pattern)-1, len(h.data))}} {
		for at := part[0]; found < maxPlaces && at < part[1]; at, found = at+1, found+1 {
			next := bytes.Index(h.data[at:part[1]], pattern)
			if next < 0 {
				break
			}
			at += next
			visit(at)
		}
	}
}
