package channel

import (
	"bytes"
	"math"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/sequence"
)

// Form says what a program's inputs look like. The zero form is that of plain bytes.
type Form struct {
	shape sequence.Shape // its Most is 0 for plain bytes
}

// Form returns that of inputs of up to maxLen bytes. hasMain says whether the input file is a part.
func (c Channel) Form(hasMain bool, maxLen int) Form {
	count := c.Extras()
	if hasMain {
		count++
	}
	switch {
	case c.Socket.Kind == abi.SocketUDP:
		return Form{sequence.Shape{Most: abi.MaxMessages, PartSize: abi.MaxDatagram, Size: maxLen}}
	case c.HasSocket():
		return Form{sequence.Shape{Most: abi.MaxMessages, PartSize: math.MaxInt, Size: maxLen}}
	case count > 1:
		return Form{sequence.Shape{Least: count, Most: count, PartSize: math.MaxInt, Size: maxLen}}
	}
	return Form{}
}

// IsPlain reports whether an input is one string of bytes.
func (f Form) IsPlain() bool { return f.shape.Most == 0 }

// IsSession reports whether an input is any number of messages.
func (f Form) IsSession() bool { return f.shape.Least < f.shape.Most }

// Count is how many parts an input has, unless it is a session.
func (f Form) Count() int { return max(f.shape.Least, 1) }

// LeastSize is that of the shortest input which has a byte to change.
func (f Form) LeastSize() int {
	if f.IsPlain() {
		return 1
	}
	return sequence.HeaderSize*f.Count() + 1
}

// Parts returns those of an input, as the program gets them.
func (f Form) Parts(input []byte) [][]byte {
	if f.IsPlain() {
		return [][]byte{input}
	}
	parts, _ := sequence.Split(input, f.shape.Most)
	for i, part := range parts {
		parts[i] = part[:min(len(part), f.shape.PartSize)]
	}
	return append(parts, make([][]byte, max(f.shape.Least-len(parts), 0))...)
}

// Join is the reverse of Parts.
func (f Form) Join(parts [][]byte) []byte {
	if f.IsPlain() {
		return parts[0]
	}
	return sequence.Join(parts...)
}

// Marked returns an input in the form that the search works on.
func (f Form) Marked(input []byte) []byte {
	if f.IsPlain() {
		return input
	}
	return sequence.Marked(f.Parts(input)...)
}

// Stored is the reverse of Marked.
func (f Form) Stored(marked []byte) []byte {
	if f.IsPlain() {
		return marked
	}
	return f.AppendStored(nil, marked)
}

// AppendStored is Stored into a buffer, for a form that is not plain.
func (f Form) AppendStored(buffer, marked []byte) []byte { return f.shape.AppendStored(buffer, marked) }

// Word returns what the program gets of a part that is an argument or a variable.
func Word(part []byte) string {
	word, _, _ := bytes.Cut(part[:min(len(part), abi.MaxWord)], []byte{0})
	return string(word)
}
