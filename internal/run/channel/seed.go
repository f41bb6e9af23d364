package channel

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/sequence"
	"github.com/sieverw/sieverw/internal/base/text"
)

// Reader turns the user's files into inputs.
type Reader struct {
	Form     Form
	Samples  [][]byte // one for each part, unless the input is a session; they fill in what a file lacks
	Socket   Socket
	IsClient bool // the program is, so its input is what a capture's servers have sent
}

// Read returns the inputs that a file holds. A capture has one for each connection, and any other file has one.
// The warning says what was left out, or is "".
func (r Reader) Read(data []byte) (inputs [][]byte, warning string) {
	var sessions [][][]byte
	switch {
	case r.Form.IsPlain():
		return [][]byte{data}, ""
	case r.Form.IsSession() && IsCapture(data):
		sessions, warning = readCapture(data, r.Socket, r.IsClient)
	default:
		sessions = make([][][]byte, 1)
		sessions[0], warning = r.partsOf(data)
	}
	for _, parts := range sessions {
		input := r.Form.Stored(sequence.Marked(parts...))
		if len(parts) > abi.MaxMessages {
			warning = fmt.Sprintf("a session has at most %d messages, so the rest are left out", abi.MaxMessages)
		} else if len(input) > 0 && len(input) < len(sequence.Join(parts...)) {
			warning = fmt.Sprintf("it is cut short, as a datagram has at most %d bytes, and an input --max-len", abi.MaxDatagram)
		}
		inputs = append(inputs, input)
	}
	return inputs, warning
}

func (r Reader) partsOf(data []byte) (parts [][]byte, warning string) {
	parts, rest := sequence.Split(data, math.MaxInt)
	hasBytes := slices.ContainsFunc(parts, func(part []byte) bool { return len(part) > 0 })
	isWhole := len(rest) == 0 && (len(parts) == r.Form.Count() || r.Form.IsSession() && (hasBytes || len(data) == 0))
	// Zeros read as empty parts, and a binary header may well start with a small number.
	isCut := len(rest) > 0 && hasBytes && len(parts[0]) > 0 && mayBeCutPart(rest)
	switch {
	case isWhole:
		return parts, ""
	case isCut && r.Form.IsSession():
		return parts, "the sequence is truncated, so it gives only " + text.Count(len(parts), "whole message")
	case isCut && len(parts) < r.Form.Count():
		return append(parts, r.Samples[len(parts):]...), "the sequence is truncated, so it gives only " + text.Count(len(parts), "whole part")
	case r.Form.IsSession():
		return [][]byte{data}, ""
	}
	return append(slices.Clone(r.Samples[:len(r.Samples)-1]), data), ""
}

// mayBeCutPart reports whether the end of a file starts with a length that a part is likely to have.
func mayBeCutPart(rest []byte) bool {
	const largest = 1 << 20
	return len(rest) < sequence.HeaderSize || binary.LittleEndian.Uint32(rest) <= largest
}

// Sample returns the input that the command line itself gives.
func (r Reader) Sample() []byte {
	if r.Form.IsSession() {
		return nil
	}
	return r.Form.Stored(r.Form.Marked(r.Form.Join(r.Samples)))
}
