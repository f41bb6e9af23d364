package x86

// Reg is a general register, numbered as the hardware does.
type Reg int8

// The registers, and the two bases that are not one.
const (
	RAX Reg = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
	RIP
	NoReg Reg = -1
)

// Arguments are the registers in which a call gets its first integers and pointers.
var Arguments = [...]Reg{RDI, RSI, RDX, RCX, R8, R9}

// Mem is the address Base + Index<<Shift + Disp.
type Mem struct {
	Base, Index Reg
	Shift       uint8
	Disp        int32
	Prefix      Prefixes // AddrSize, SegFS and SegGS
}

// Is reports whether the instruction has this one-byte opcode.
func (in *Inst) Is(op byte) bool { return in.Map == 0 && in.Op == op }

// Is0F reports whether the instruction has this legacy two-byte opcode.
func (in *Inst) Is0F(op byte) bool { return in.Enc == Legacy && in.Map == 1 && in.Op == op }

// Wide reports whether the operands have 64 bits.
func (in *Inst) Wide() bool { return in.Rex&RexW != 0 }

// Ext is the opcode extension in the ModRM byte.
func (in *Inst) Ext() byte { return in.ModRM >> 3 & 7 }

// Reg is the register that ModRM.reg names.
func (in *Inst) Reg() Reg { return Reg(in.Ext() | in.Rex&RexR<<1) }

// RM is the register that ModRM.rm names, or NoReg if it names memory.
func (in *Inst) RM() Reg {
	if !in.HasModRM || in.ModRM < 0xc0 {
		return NoReg
	}
	return Reg(in.ModRM&7 | in.Rex&RexB<<3)
}

// OpReg is the register in the opcode's low bits, as in push and mov-immediate.
func (in *Inst) OpReg() Reg { return Reg(in.Op&7 | in.Rex&RexB<<3) }

// HasMem reports whether ModRM names memory.
func (in *Inst) HasMem() bool { return in.HasModRM && in.ModRM < 0xc0 }

// RIPRelative reports whether the memory operand counts from the next instruction.
func (in *Inst) RIPRelative() bool { return in.HasModRM && in.ModRM&0xc7 == 5 }

// Mem is the memory operand. An EVEX one-byte displacement is left unscaled.
func (in *Inst) Mem() Mem {
	m := Mem{Index: NoReg, Disp: in.Disp, Prefix: in.Prefix & (AddrSize | SegFS | SegGS)}
	switch {
	case in.RIPRelative():
		m.Base = RIP
	case in.ModRM&7 != 4:
		m.Base = Reg(in.ModRM&7 | in.Rex&RexB<<3)
	default:
		m.Base = Reg(in.SIB&7 | in.Rex&RexB<<3)
		m.Shift = in.SIB >> 6
		if in.SIB&7 == 5 && in.ModRM < 0x40 {
			m.Base = NoReg
		}
		if index := Reg(in.SIB>>3&7 | in.Rex&RexX<<2); index != RSP {
			m.Index = index
		}
	}
	return m
}

// Size is the operand size in bytes of an integer instruction whose opcode's low bit selects bytes.
func (in *Inst) Size() int {
	switch {
	case in.Op&1 == 0:
		return 1
	case in.Wide():
		return 8
	case in.Prefix&OpSize != 0:
		return 2
	}
	return 4
}

// Next is the address after the instruction at addr.
func (in *Inst) Next(addr uint64) uint64 { return addr + uint64(in.Len) }

// Target is where the direct branch at addr goes.
func (in *Inst) Target(addr uint64) uint64 { return in.Next(addr) + uint64(in.Imm) }

// RIPTarget is what the RIP-relative operand of the instruction at addr names.
func (in *Inst) RIPTarget(addr uint64) uint64 { return in.Next(addr) + uint64(int64(in.Disp)) }

// MovedConstant returns the register and value of "mov $value, reg", for 32 or 64 bits.
func (in *Inst) MovedConstant() (Reg, uint64, bool) {
	reg := NoReg
	if in.Map == 0 && in.Op&0xf8 == 0xb8 {
		reg = in.OpReg()
	} else if in.Is(0xc7) && in.Ext() == 0 {
		reg = in.RM()
	}
	if in.Wide() {
		return reg, uint64(in.Imm), reg != NoReg
	}
	return reg, uint64(uint32(in.Imm)), reg != NoReg && in.ImmLen == 4
}

// MovedRegister returns the registers of "mov from, to".
func (in *Inst) MovedRegister() (to, from Reg, ok bool) {
	if in.Is(0x89) {
		return in.RM(), in.Reg(), in.RM() != NoReg
	}
	return in.Reg(), in.RM(), in.Is(0x8b) && in.RM() != NoReg
}
