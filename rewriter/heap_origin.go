package rewriter

import (
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// maxTraced is how many instructions are searched for the sum that made a pointer. Compilers put it near its use.
const maxTraced = 8

// partOf says from what the address in base was computed, by the instructions that come just before its use.
// Where it is a pointer plus an offset, the result gives one of the two, from the registers as they are at the use.
// It only decides which block a report blames.
func partOf(base x86.Reg, earlier []instruction) x86.Mem {
	part := x86.Mem{Base: base, Index: x86.NoReg}
	var changed x86.RegSet
	for _, in := range slices.Backward(earlier[max(len(earlier)-maxTraced, 0):]) {
		written := in.Writes()
		changed |= written
		if !written.Has(base) {
			continue
		}
		sum, ok := sumOf(&in.Inst, base)
		switch {
		case !ok:
			return part
		case !changed.Has(sum.Base):
			return x86.Mem{Base: sum.Base, Index: x86.NoReg}
		case sum.Index != x86.NoReg && !changed.Has(sum.Index):
			return x86.Mem{Base: x86.NoReg, Index: sum.Index, Shift: sum.Shift}
		case sum.Base != base || sum.Index != x86.NoReg:
			return part
		}
		part.Disp -= sum.Disp
	}
	return part
}

// sumOf returns what an add, a sub of a constant or a lea puts in all of reg, as an address with a base.
func sumOf(in *x86.Inst, reg x86.Reg) (x86.Mem, bool) {
	const (
		addToRM, addToReg           = 0x01, 0x03
		addToRAX, subFromRAX        = 0x05, 0x2d
		withImmediate, withShortOne = 0x81, 0x83
		extensionAdd, extensionSub  = 0, 5
	)
	sum := x86.Mem{Base: reg, Index: x86.NoReg}
	immediate := (in.Is(withImmediate) || in.Is(withShortOne)) && in.RM() == reg
	switch {
	case !in.Wide():
		return sum, false
	case in.Is(opLea):
		sum = in.Mem()
	case in.Is(addToRM) && in.RM() == reg:
		sum.Index = in.Reg()
	case in.Is(addToReg) && !in.HasMem():
		sum.Index = in.RM()
	case in.Is(addToRAX) || immediate && in.Ext() == extensionAdd:
		sum.Disp = int32(in.Imm)
	case in.Is(subFromRAX) || immediate && in.Ext() == extensionSub:
		sum.Disp = -int32(in.Imm)
	default:
		return sum, false
	}
	inHeap := sum.Base != x86.NoReg && sum.Base != x86.RIP && sum.Base != x86.RSP && sum.Index != x86.RSP
	return sum, inHeap && sum.Prefix == 0
}
