package asm

import "github.com/sieverw/sieverw/internal/amd64/x86"

// WindowSize is the unit in which processors fetch code and cache what they have decoded.
// Intel's, from Skylake to Comet Lake, cache nothing of a window whose end a jump touches.
const WindowSize = 32

const (
	// idlePrefix selects the code segment, which means nothing in 64-bit mode.
	idlePrefix = 0x2e
	// maxPrefixes is how many of those one instruction gets. Some decoders stall on more.
	maxPrefixes = 4
	// trap is int3.
	trap = 0xcc
	// maxPasses bounds the work on a function in which each branch that grows pushes another out of reach.
	maxPasses = 24
)

// piece is a part of the code whose size is settled last.
type piece struct {
	at          int32
	label       Label // where a branch goes, or where what a fence guards ends
	kind        pieceKind
	cond        x86.Cond
	size        uint8
	least, most uint8
}

type pieceKind uint8

const (
	branch    pieceKind = iota
	prefixes            // lengthen the next instruction, at no cost when it runs
	gap                 // is never run
	fence               // is nops, for what the prefixes and the gap before it cannot supply
	alignment           // is nops
)

func (a *Assembler) add(p piece) {
	p.at = int32(len(a.raw))
	p.size = p.least
	a.pieces = append(a.pieces, p)
}

// Padding places an assembler's code so that processors fetch it well. It changes no register and no flag.
type Padding struct{ Of *Assembler }

// Stretch lets the next instruction, of so many bytes, take prefixes that do nothing:
// as many of those wanted as it can, and more to spare a later Fence its nops.
// It must not be a transfer, nor have a segment prefix.
func (p Padding) Stretch(size, wanted int) {
	most := min(maxPrefixes, x86.MaxLen-size)
	p.Of.add(piece{kind: prefixes, least: uint8(min(max(wanted, 0), most)), most: uint8(most)})
}

// Gap marks a place that control never gets to. It may be filled to spare a later Fence its nops.
func (p Padding) Gap() { p.Of.add(piece{kind: gap, most: WindowSize - 1}) }

// Align writes nops up to a multiple of a power of two.
func (p Padding) Align(to int) { p.Of.add(piece{kind: alignment, most: uint8(to - 1)}) }

// Fence keeps the code from here to the label that it returns off the end of a window.
// That is a jump and what it fuses with. It must hold no padding.
func (p Padding) Fence() Label {
	end := p.Of.NewLabel()
	p.Of.add(piece{kind: fence, label: end})
	return end
}

// settle starts with short branches, and lengthens those that do not reach until all do.
func (a *Assembler) settle() {
	a.grown = append(a.grown[:0], make([]int32, len(a.pieces)+1)...)
	for pass, again := 0, true; again; pass++ {
		a.pad()
		again = false
		for i := range a.pieces {
			p := &a.pieces[i]
			if p.kind != branch || p.size != ShortJumpSize {
				continue
			}
			if d := a.distance(i); d != int32(int8(d)) || pass == maxPasses {
				p.size = longSize(p.cond)
				again = true
			}
		}
	}
}

func (a *Assembler) distance(i int) int32 {
	return int32(a.Offset(a.pieces[i].label)) - (a.base + a.pieces[i].at + a.grown[i+1])
}

// pad sizes the padding for the branches as they are.
func (a *Assembler) pad() {
	for i := range a.pieces {
		p := &a.pieces[i]
		start := a.base + p.at + a.grown[i]
		switch p.kind {
		case prefixes, gap:
			p.size = p.least
		case alignment:
			p.size = uint8(-start) & p.most
		case fence:
			p.size = 0
			if left := WindowSize - start%WindowSize; a.guarded(i) >= left {
				p.size = a.absorb(i, uint8(left))
			}
		}
		a.grown[i+1] = a.grown[i] + int32(p.size)
	}
}

// guarded returns the size of the code that a fence keeps together.
func (a *Assembler) guarded(i int) int32 {
	end := a.labels[a.pieces[i].label]
	size := end.offset - a.pieces[i].at
	for _, p := range a.pieces[i+1 : end.pieces] {
		size += int32(p.size)
	}
	return size
}

// absorb grows the prefixes and the gap just before a fence by up to so many bytes, and returns how many are left.
func (a *Assembler) absorb(fence int, missing uint8) uint8 {
	first := fence
	for first > 0 && (a.pieces[first-1].kind == prefixes || a.pieces[first-1].kind == gap) {
		first--
	}
	for i := first; i < fence; i++ {
		p := &a.pieces[i]
		more := min(missing, p.most-p.size)
		p.size += more
		missing -= more
		a.grown[i+1] = a.grown[i] + int32(p.size)
	}
	return missing
}

func (p *piece) appendPadding(code []byte) []byte {
	for left := int(p.size); left > 0; {
		size := 1
		switch p.kind {
		case prefixes:
			code = append(code, idlePrefix)
		case gap:
			code = append(code, trap)
		default:
			size = min(left, len(nops)-1)
			code = append(code, nops[size]...)
		}
		left -= size
	}
	return code
}
