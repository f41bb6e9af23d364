package x86

// Flow says where control goes after an instruction.
type Flow uint8

// The kinds of flow.
const (
	Next Flow = iota
	Jump
	Branch // jcc
	Loop   // loop, jrcxz and xbegin: branches that have no opposite
	Call
	JumpIndirect
	CallIndirect
	Return
	Syscall
	Halt // ud2, hlt and far transfers
)

// Flow classifies the instruction.
func (in *Inst) Flow() Flow {
	if in.Map == 0 {
		return in.oneByteFlow()
	}
	if in.Map != 1 || in.Enc != Legacy {
		return Next
	}
	switch {
	case in.Op&0xf0 == 0x80:
		return Branch
	case in.Op == 0x05:
		return Syscall
	case in.Op == 0x0b, in.Op == 0xb9, in.Op == 0xff:
		return Halt
	}
	return Next
}

func (in *Inst) oneByteFlow() Flow {
	switch in.Op {
	case 0xe9, 0xeb:
		return Jump
	case 0xe8:
		return Call
	case 0xc2, 0xc3:
		return Return
	case 0xe0, 0xe1, 0xe2, 0xe3:
		return Loop
	case 0xf4, 0xca, 0xcb, 0xcf:
		return Halt
	case 0xc7:
		if in.ModRM == 0xf8 {
			return Loop
		}
	case 0xff:
		return [8]Flow{2: CallIndirect, 4: JumpIndirect, 5: Halt}[in.Ext()]
	}
	if in.Op&0xf0 == 0x70 {
		return Branch
	}
	return Next
}

// Cond is a condition code, as in the low bits of jcc.
type Cond uint8

// The conditions that have a use here.
const (
	AboveEqual Cond = 3
	Equal      Cond = 4
	NotEqual   Cond = 5
	BelowEqual Cond = 6
	Above      Cond = 7
)

// Not is the opposite condition.
func (c Cond) Not() Cond { return c ^ 1 }

// Cond is the condition of a jcc.
func (in *Inst) Cond() Cond { return Cond(in.Op & 15) }

// IsPadding reports whether assemblers fill gaps with this instruction.
func (in *Inst) IsPadding() bool {
	return in.Is(0xcc) || in.Is0F(0x1f) || in.Is(0x90) && in.Rex&RexB == 0 && in.Prefix&Rep == 0
}

// IsEndbr reports whether the instruction is endbr64.
func (in *Inst) IsEndbr() bool { return in.Is0F(0x1e) && in.ModRM == 0xfa && in.Prefix&Rep != 0 }

// Implausible reports whether user code is so unlikely to hold the instruction that it suggests data.
func (in *Inst) Implausible() bool {
	if in.Map == 1 && in.Enc == Legacy {
		return in.Op == 0 || in.Op >= 6 && in.Op <= 9 || in.Op&0xfc == 0x20 || in.Op == 0x30 || in.Op&0xfa == 0x32
	}
	if in.Map != 0 {
		return false
	}
	switch in.Op {
	case 0x00:
		return in.ModRM == 0
	case 0x6c, 0x6d, 0x6e, 0x6f, 0xe4, 0xe5, 0xe6, 0xe7, 0xec, 0xed, 0xee, 0xef, // port input and output
		0x8c, 0x8e, 0xa0, 0xa1, 0xa2, 0xa3, 0xc2, 0xc8, 0xca, 0xcb, 0xcd, 0xcf, 0xd7, 0xe0, 0xe1, 0xf1, 0xfa, 0xfb:
		return true
	}
	return false
}
