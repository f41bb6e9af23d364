package sequence

import (
	"bytes"
	"encoding/binary"
)

// Mark lies between two parts. It is made of ASCII's separators, which are neither a word nor a sign of binary data.
const Mark = lead + "\x1e"

// Where a part itself holds the start of a Mark, an escape follows that.
const (
	lead    = "\x1c\x1f\x1d"
	escaped = lead + "\x1b"
)

// Marked returns the marked form of some parts. One empty part is the same as none.
func Marked(parts ...[]byte) []byte {
	var marked []byte
	for i, part := range parts {
		if i > 0 {
			marked = append(marked, Mark...)
		}
		marked = append(marked, bytes.ReplaceAll(part, []byte(lead), []byte(escaped))...)
	}
	return marked
}

// Shape says which sequences there may be.
type Shape struct {
	Least, Most int // parts
	PartSize    int // at most
	Size        int // of the stored form; it has room for the least parts
}

// AppendStored appends the stored form of a marked sequence. What does not fit the shape is cut off, and missing parts are empty.
func (s Shape) AppendStored(buffer, marked []byte) []byte {
	end := len(buffer) + s.Size
	for count, more := 0, len(marked) > 0; count < s.Least || more && count < s.Most; count++ {
		room := end - len(buffer) - HeaderSize*max(s.Least-count, 1)
		if room < 0 {
			break
		}
		var part []byte
		part, marked, more = bytes.Cut(marked, []byte(Mark))
		if bytes.Contains(part, []byte(escaped)) {
			part = bytes.ReplaceAll(part, []byte(escaped), []byte(lead))
		}
		part = part[:min(len(part), s.PartSize, room)]
		buffer = append(binary.LittleEndian.AppendUint32(buffer, uint32(len(part))), part...)
	}
	return buffer
}

// Span is where a part lies in the marked form.
type Span struct{ Start, End int }

// AppendSpans appends those of all parts, of which there is at least one.
func AppendSpans(spans []Span, marked []byte) []Span {
	for start := 0; ; {
		size := bytes.Index(marked[start:], []byte(Mark))
		if size < 0 {
			return append(spans, Span{start, len(marked)})
		}
		spans = append(spans, Span{start, start + size})
		start += size + len(Mark)
	}
}
