package compare

import (
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Decider returns what a block's branch goes by, where that is no comparison: a test of bits or against zero,
// or the result of arithmetic. Only for a test against zero is B what A is compared with.
func Decider(block []x86.Instruction) (site Site, withZero, ok bool) {
	for i := len(block) - 2; i >= 0; i-- {
		in := &block[i]
		if _, kills := in.FlagEffects(); kills == 0 {
			continue
		}
		isTest := in.Is(0x84) || in.Is(0x85)
		isTestOfBits := in.Is(0xa8) || in.Is(0xa9) || (in.Is(0xf6) || in.Is(0xf7)) && in.Ext() == 0
		if !isTest && !isTestOfBits && !hasOwnOpcode(in) && !in.Is(0x80) && !in.IsArithmeticConstant() {
			break
		}
		a, b := operandsOf(in)
		withZero = isTest && a == b
		if withZero {
			b = Operand{}
		}
		cond := block[len(block)-1].Cond()
		site = Site{Addr: in.Addr, A: a, B: b, Ordered: cond != x86.Equal && cond != x86.NotEqual}
		return site, withZero, canRead(in, a) && canRead(in, b) && a.At.Register() != x86.RSP
	}
	return Site{}, false, false
}

// Indexes returns a site for each register that indexes memory in a block, with no B.
func Indexes(block []x86.Instruction) []Site {
	const indexSize = 8
	var sites []Site
	for i := range block {
		in := &block[i]
		if !in.HasMem() || in.IsLea() || in.IsPadding() || in.Enc != x86.Legacy || in.Mem().Index == x86.NoReg {
			continue
		}
		a := Operand{At: asm.Reg(in.Mem().Index), Size: indexSize}
		if !slices.ContainsFunc(sites, func(s Site) bool { return s.A == a }) {
			sites = append(sites, Site{Addr: in.Addr, A: a})
		}
	}
	return sites
}

// Divisors returns a site for each division of a block, which compares its divisor with zero.
func Divisors(block []x86.Instruction) []Site {
	var sites []Site
	for i := range block {
		if in := &block[i]; in.IsDivide() {
			a := Operand{At: asm.OperandOf(&in.Inst, in.Addr), Size: in.Size()}
			if canRead(in, a) {
				sites = append(sites, Site{Addr: in.Addr, A: a})
			}
		}
	}
	return sites
}

// Accesses returns a site for each access of a block that may run through an array: one with an index, or with no offset.
func Accesses(block []x86.Instruction) []Site {
	var sites []Site
	for i := range block {
		in := &block[i]
		if !in.HasMem() || in.IsLea() || in.IsPadding() || in.Enc != x86.Legacy {
			continue
		}
		m := in.Mem()
		if m.Prefix == 0 && m.Base != x86.RSP && m.Base != x86.RIP && (m.Index != x86.NoReg || m.Disp == 0) {
			sites = append(sites, Site{Addr: in.Addr, A: Operand{At: asm.Mem(m)}})
		}
	}
	return sites
}

// ReadsResult reports whether the branch of a block, which a call returns to, goes by the call's result.
func ReadsResult(block []x86.Instruction) bool {
	site, _, ok := Decider(block)
	if !ok {
		return false
	}
	holds := [x86.RIP]bool{x86.RAX: true}
	for i := 0; block[i].Addr < site.Addr; i++ {
		to, from, isMove := block[i].MovedRegister()
		moved := isMove && holds[from]
		for r := range x86.RIP {
			holds[r] = holds[r] && !block[i].Writes().Has(r) || moved && r == to
		}
	}
	a, b := site.A.At.Register(), site.B.At.Register()
	return a != x86.NoReg && holds[a] || !site.IsConstant() && b != x86.NoReg && holds[b]
}
