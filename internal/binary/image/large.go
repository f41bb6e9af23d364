package image

import (
	"debug/elf"
	"iter"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Code that is built with -mcmodel=large holds each address in a 64-bit constant. If it is also
// position-independent, that constant counts from the GOT, whose address each function works out so:
//
//	anchor: ...  lea anchor(%rip), %rbx;  movabs $GOT-anchor, %r11;  add %r11, %rbx

// prologueReach is how far apart a compiler's scheduling puts those instructions, in bytes.
const prologueReach = 64

func isNear(a, b uint64) bool { return max(a, b)-min(a, b) <= prologueReach }

// isSmallMoveAbsolute is true only for a constant that the linker filled in.
// Compilers load other numbers as small as that with a shorter instruction.
func isSmallMoveAbsolute(in *x86.Inst) bool {
	return in.IsMoveAbsolute() && in.Imm == int64(int32(in.Imm))
}

// wideInstructions yields what may be a 64-bit instruction in a range of code, from every byte on.
func (im *Image) wideInstructions(r Range, wanted func(opcode byte) bool) iter.Seq2[uint64, *x86.Inst] {
	const rexW, rexMask = 0x48, 0xf8
	return func(yield func(uint64, *x86.Inst) bool) {
		var in x86.Inst
		code := im.At(r.Start)
		for at := range min(int(r.Size()), len(code)-1) {
			if code[at]&rexMask == rexW && wanted(code[at+1]) && in.Decode(code[at:]) && !yield(r.Start+uint64(at), &in) {
				return
			}
		}
	}
}

func isLeaOpcode(opcode byte) bool          { return opcode == 0x8d }
func isMoveConstantOpcode(opcode byte) bool { return opcode&^7 == 0xb8 }

// around returns the code near addr.
func (im *Image) around(addr uint64) Range {
	text, _ := im.TextRange(addr)
	return Range{max(text.Start, addr-min(addr, prologueReach)), min(text.End, addr+prologueReach)}
}

// findLargeGOT returns the address that such code counts from, or 0 if the file has none.
func (im *Image) findLargeGOT() uint64 {
	var candidates []uint64
	if addr, ok := im.Tag(elf.DT_PLTGOT); ok {
		candidates = append(candidates, addr)
	}
	for _, name := range []string{".got.plt", ".got"} {
		if s := im.Section(name); s != nil {
			candidates = append(candidates, s.Addr, s.Addr+s.Size)
		}
	}
	for _, text := range im.Text {
		for addr, in := range im.wideInstructions(text, isMoveConstantOpcode) {
			for _, got := range candidates {
				if anchor := got - uint64(in.Imm); isNear(anchor, addr) && im.isNamedNearby(anchor) {
					return got
				}
			}
		}
	}
	return 0
}

func (im *Image) isNamedNearby(anchor uint64) bool {
	for addr, in := range im.wideInstructions(im.around(anchor), isLeaOpcode) {
		if in.RIPRelative() && in.RIPTarget(addr) == anchor {
			return true
		}
	}
	return false
}

// MayBeLarge is false if the file is sure to hold no such code. In a Fixed file, only its constants can tell.
func (im *Image) MayBeLarge() bool { return im.Fixed() || im.largeGOT() != 0 }

// FromGOT returns the address that the 64-bit constant of the instruction at addr stands for in such code.
func (im *Image) FromGOT(addr uint64, in *x86.Inst) (uint64, bool) {
	if !isSmallMoveAbsolute(in) || im.largeGOT() == 0 || im.FindsGOT(addr, in) {
		return 0, false
	}
	named := im.largeGOT() + uint64(in.Imm)
	return named, im.Span().Contains(named)
}

// FindsGOT reports whether the instruction at addr is the lea or the movabs with which a function finds the GOT.
// Neither is a use of the address that it seems to hold.
func (im *Image) FindsGOT(addr uint64, in *x86.Inst) bool {
	if isSmallMoveAbsolute(in) {
		return im.largeGOT() != 0 && isNear(im.largeGOT()-uint64(in.Imm), addr)
	}
	anchor := in.RIPTarget(addr)
	if !in.IsLea() || !in.RIPRelative() || !isNear(anchor, addr) {
		return false
	}
	for _, other := range im.wideInstructions(im.around(anchor), isMoveConstantOpcode) {
		if isSmallMoveAbsolute(other) && anchor+uint64(other.Imm) == im.largeGOT() {
			return true
		}
	}
	return false
}
