package image

import (
	"debug/elf"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// StubSlot returns the slot that the stub at addr jumps through, or 0, and the end of that jump.
func (im *Image) StubSlot(addr uint64) (slot, next uint64) {
	var in x86.Inst
	const longestStub = 3 // endbr64, mold's move to r11, and the jump
	for range longestStub {
		if !in.Decode(im.At(addr)) {
			break
		}
		if in.Flow() == x86.JumpIndirect && in.RIPRelative() {
			return in.RIPTarget(addr), in.Next(addr)
		}
		if reg, _, ok := in.MovedConstant(); !in.IsEndbr() && (!ok || reg != x86.R11) {
			break
		}
		addr = in.Next(addr)
	}
	return 0, 0
}

// ImportThrough returns the name of the import that a GOT slot holds. That of an ifunc is empty.
func (im *Image) ImportThrough(slot uint64) (string, bool) {
	r := im.RelocAt(slot)
	if r == nil || r.Type != elf.R_X86_64_JMP_SLOT && r.Type != elf.R_X86_64_GLOB_DAT && r.Type != elf.R_X86_64_IRELATIVE {
		return "", false
	}
	return im.DynSyms[r.Sym].Name, true
}

// ImportAt returns the name of the import that a stub of the PLT jumps to, or "".
func (im *Image) ImportAt(stub uint64) string {
	slot, _ := im.StubSlot(stub)
	name, _ := im.ImportThrough(slot)
	return name
}
