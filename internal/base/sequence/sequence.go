// Package sequence owns the two forms of an input that has several parts.
//
// In the stored form each part follows its length, in four bytes, little-endian. That is AFLNet's replay format.
// In the marked form, which the search works on, a Mark lies between two parts. Any edit of that leaves a sequence.
package sequence

import "encoding/binary"

// HeaderSize is that of a part's length.
const HeaderSize = 4

// Split returns up to so many whole parts of a stored sequence, and what is left after them.
func Split(stored []byte, most int) (parts [][]byte, rest []byte) {
	for len(parts) < most {
		part, after, ok := Cut(stored)
		if !ok {
			break
		}
		parts, stored = append(parts, part), after
	}
	return parts, stored
}

// Cut takes the first part off a stored sequence. It reports false if there is no whole one.
func Cut(stored []byte) (part, rest []byte, ok bool) {
	if len(stored) < HeaderSize {
		return nil, stored, false
	}
	end := HeaderSize + int(binary.LittleEndian.Uint32(stored))
	if end > len(stored) {
		return nil, stored, false
	}
	return stored[HeaderSize:end:end], stored[end:], true
}

// Join returns the stored form of some parts.
func Join(parts ...[]byte) []byte {
	var stored []byte
	for _, part := range parts {
		stored = append(binary.LittleEndian.AppendUint32(stored, uint32(len(part))), part...)
	}
	return stored
}
