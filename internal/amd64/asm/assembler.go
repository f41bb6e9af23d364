// Package asm writes the few x86-64 instructions that probes need, and moves existing ones.
package asm

import (
	"encoding/binary"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Symbol is a place outside the code being assembled. Its owner decides what the number means.
type Symbol uint64

// Label is a place inside it.
type Label int32

// Fixup is a 32-bit field that must come to hold the distance from its own end to a symbol, plus what it holds now.
type Fixup struct {
	Symbol Symbol
	At     int32
}

// Code is assembled code that is not yet at an address.
type Code struct {
	Bytes  []byte
	Fixups []Fixup
}

// Link completes the code for the address base.
func (c *Code) Link(base uint64, address func(Symbol) uint64) {
	for _, f := range c.Fixups {
		field := c.Bytes[f.At:]
		end := base + uint64(f.At) + 4
		binary.LittleEndian.PutUint32(field, binary.LittleEndian.Uint32(field)+uint32(address(f.Symbol)-end))
	}
	c.Fixups = nil
}

// Always is the condition of a plain jump.
const Always x86.Cond = 16

// JumpSize is the size of a jump that reaches anywhere in a module.
const JumpSize = 5

// ShortJumpSize is the size of a jump or a branch whose distance fits in a signed byte.
const ShortJumpSize = 2

// position is an offset in the bytes without their pieces, and the number of pieces before it.
type position struct{ offset, pieces int32 }

// Assembler collects instructions. Branches to labels get their shortest form. The zero value is ready.
type Assembler struct {
	raw    []byte
	fixups []Fixup
	pieces []piece
	labels []position
	grown  []int32 // by piece: the size of those before it
	base   int32
}

// Reset empties the assembler and gives it labels 0 to n-1.
func (a *Assembler) Reset(n int) {
	a.raw = a.raw[:0]
	a.fixups = a.fixups[:0]
	a.pieces = a.pieces[:0]
	a.labels = append(a.labels[:0], make([]position, n)...)
}

// NewLabel returns a label that Bind must place.
func (a *Assembler) NewLabel() Label {
	a.labels = append(a.labels, position{})
	return Label(len(a.labels) - 1)
}

// Bind places a label at the next instruction.
func (a *Assembler) Bind(l Label) { a.labels[l] = position{int32(len(a.raw)), int32(len(a.pieces))} }

// Here returns a new label for the next instruction.
func (a *Assembler) Here() Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

// Since returns the least size that the code after l can come to have.
func (a *Assembler) Since(l Label) int {
	size := len(a.raw) - int(a.labels[l].offset)
	for _, p := range a.pieces[a.labels[l].pieces:] {
		size += int(p.least)
	}
	return size
}

// Branch jumps to a label if cond holds. With long set, it keeps its 32-bit form.
func (a *Assembler) Branch(cond x86.Cond, to Label, long bool) {
	p := piece{kind: branch, label: to, cond: cond, least: ShortJumpSize}
	if long {
		p.least = longSize(cond)
	}
	a.add(p)
}

func longSize(cond x86.Cond) uint8 {
	if cond == Always {
		return JumpSize
	}
	return JumpSize + 1
}

// Offset returns where a label lies in the Code that Finish added to.
func (a *Assembler) Offset(l Label) int {
	return int(a.base + a.labels[l].offset + a.grown[a.labels[l].pieces])
}

// Finish appends the instructions to code. Padding takes that code to start at a multiple of WindowSize.
func (a *Assembler) Finish(code *Code) {
	a.base = int32(len(code.Bytes))
	a.settle()
	from, fixups := int32(0), a.fixups
	flush := func(to, grown int32) {
		for ; len(fixups) > 0 && fixups[0].At < to; fixups = fixups[1:] {
			code.Fixups = append(code.Fixups, Fixup{fixups[0].Symbol, a.base + fixups[0].At + grown})
		}
		code.Bytes = append(code.Bytes, a.raw[from:to]...)
		from = to
	}
	for i, p := range a.pieces {
		flush(p.at, a.grown[i])
		if p.kind == branch {
			code.Bytes = appendBranch(code.Bytes, p.cond, a.distance(i), p.size == ShortJumpSize)
		} else {
			code.Bytes = p.appendPadding(code.Bytes)
		}
	}
	flush(int32(len(a.raw)), a.grown[len(a.pieces)])
}

func appendBranch(code []byte, cond x86.Cond, distance int32, short bool) []byte {
	switch {
	case short && cond == Always:
		return append(code, 0xeb, byte(distance))
	case short:
		return append(code, 0x70|byte(cond), byte(distance))
	case cond == Always:
		code = append(code, 0xe9)
	default:
		code = append(code, 0x0f, 0x80|byte(cond))
	}
	return binary.LittleEndian.AppendUint32(code, uint32(distance))
}

// Jump returns a jump from one address to another, of two bytes or of five.
func Jump(from, to uint64, short bool) []byte {
	if short {
		return appendBranch(nil, Always, int32(to-from-ShortJumpSize), true)
	}
	return appendBranch(nil, Always, int32(to-from-JumpSize), false)
}
