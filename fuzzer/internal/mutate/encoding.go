package mutate

import (
	"encoding/binary"
	"unicode/utf16"
)

// Encoding is a form of UTF-16.
type Encoding struct{ order binary.AppendByteOrder }

// Encodings lists them.
var Encodings = []Encoding{{binary.LittleEndian}, {binary.BigEndian}}

const unitSize = 2

// Room returns the most bytes that a text takes in it.
func (Encoding) Room(text []byte) int { return unitSize * (len(text) + 1) }

// Append appends a text in this encoding, with a byte-order mark, as far as the buffer's capacity allows.
func (e Encoding) Append(buffer, text []byte) []byte {
	for _, unit := range utf16.Encode([]rune("\ufeff" + string(text))) {
		if len(buffer)+unitSize <= cap(buffer) {
			buffer = e.order.AppendUint16(buffer, unit)
		}
	}
	return buffer
}
