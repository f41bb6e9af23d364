package x86

// The instructions that the analyses look for, by name. Each stands for all of its operand forms.

// IsLea reports whether the instruction is lea.
func (in *Inst) IsLea() bool { return in.Is(0x8d) }

// IsLoad reports whether it is a mov of more than a byte from its ModRM operand to a register.
func (in *Inst) IsLoad() bool { return in.Is(0x8b) }

// IsStore reports whether it is a mov of more than a byte from a register to its ModRM operand.
func (in *Inst) IsStore() bool { return in.Is(0x89) }

// IsLoadSigned reports whether it is movslq.
func (in *Inst) IsLoadSigned() bool { return in.Is(0x63) }

// IsMoveAbsolute reports whether it is a movabs of a 64-bit constant to the register OpReg.
func (in *Inst) IsMoveAbsolute() bool { return in.Is(0xb8|in.Op&7) && in.Wide() }

// IsWidenRAX reports whether it is cltq, or a shorter form of that.
func (in *Inst) IsWidenRAX() bool { return in.Is(0x98) }

// IsBreakpoint reports whether it is int3.
func (in *Inst) IsBreakpoint() bool { return in.Is(0xcc) }

// IsLeave reports whether it is leave.
func (in *Inst) IsLeave() bool { return in.Is(0xc9) }

// IsExchange reports whether it is an xchg of more than a byte with its ModRM operand.
func (in *Inst) IsExchange() bool { return in.Is(0x87) }

// IsPushOperand reports whether it pushes its ModRM operand.
func (in *Inst) IsPushOperand() bool { return in.Is(0xff) && in.Ext() == 6 }

// IsPush reports whether it pushes a register, a constant, the flags or memory.
func (in *Inst) IsPush() bool {
	return in.Is(0x50|in.Op&7) || in.Is(0x68) || in.Is(0x6a) || in.Is(0x9c) || in.IsPushOperand()
}

// IsPopRegister reports whether it pops the register OpReg.
func (in *Inst) IsPopRegister() bool { return in.Is(0x58 | in.Op&7) }

// IsPop reports whether it pops a register, the flags or memory.
func (in *Inst) IsPop() bool { return in.IsPopRegister() || in.Is(0x9d) || in.Is(0x8f) }

// IsAddToOperand reports whether it adds a register of more than a byte to its ModRM operand.
func (in *Inst) IsAddToOperand() bool { return in.Is(0x01) }

// IsAddToRegister reports whether it adds a ModRM operand of more than a byte to a register.
func (in *Inst) IsAddToRegister() bool { return in.Is(0x03) }

// IsArithmeticConstant reports whether it is add, or, adc, sbb, and, sub, xor or cmp
// of a constant with a ModRM operand of more than a byte.
func (in *Inst) IsArithmeticConstant() bool { return in.Is(0x81) || in.Is(0x83) }

// The extensions that select an operation in that group.
const (
	extAdd     = 0
	extOr      = 1
	extAnd     = 4
	extXor     = 6
	extSub     = 5
	extCompare = 7
)

// IsAddConstant reports whether it is the add of that group.
func (in *Inst) IsAddConstant() bool { return in.IsArithmeticConstant() && in.Ext() == extAdd }

// IsSubConstant reports whether it is the sub of that group.
func (in *Inst) IsSubConstant() bool { return in.IsArithmeticConstant() && in.Ext() == extSub }

// ComparedConstant returns the constant of "cmp $value, operand". A byte is unsigned, and others are sign-extended.
func (in *Inst) ComparedConstant() (int64, bool) {
	if in.Is(0x3c) || in.Is(0x80) && in.Ext() == extCompare {
		return int64(uint8(in.Imm)), true
	}
	return in.Imm, in.Is(0x3d) || in.IsArithmeticConstant() && in.Ext() == extCompare
}

// arithmetic returns the operation of an instruction in the first 64 opcodes, or in the groups that take a constant.
func (in *Inst) arithmetic() (ext byte, ok bool) {
	if in.Map == 0 && in.Op < 0x40 {
		return in.Op >> 3, true
	}
	return in.Ext(), in.Is(0x80) || in.IsArithmeticConstant()
}

// IsDivide reports whether it is div or idiv, of more than a byte.
func (in *Inst) IsDivide() bool { return in.Is(0xf7) && in.Ext() >= 6 }

// IsMultiply reports whether it is the imul of a register by a ModRM operand.
func (in *Inst) IsMultiply() bool { return in.Is0F(0xaf) }

// ZeroesRegister reports whether it is an xor of a register with itself.
func (in *Inst) ZeroesRegister() bool { return (in.Is(0x31) || in.Is(0x33)) && in.RM() == in.Reg() }

// StoresToOperand reports whether it is one of the usual integer or vector instructions that change a memory operand.
func (in *Inst) StoresToOperand() bool {
	if !in.HasMem() {
		return false
	}
	if ext, ok := in.arithmetic(); ok {
		toRegister := in.Op < 0x40 && in.Op&2 != 0
		return ext != extCompare && !toRegister
	}
	if in.Map == 1 {
		return in.Op == 0x11 || in.Op == 0x29 || in.Op == 0x7f || in.Op == 0xd6 // movups, movaps, movdqu, movq
	}
	increments := (in.Is(0xfe) || in.Is(0xff)) && in.Ext() < 2
	return in.Is(0x88) || in.IsStore() || in.Is(0xc6) || in.Is(0xc7) || in.Is(0x86) || in.IsExchange() || increments
}

// KeepsAddress reports whether the result is still an address if the destination was one: it adds, masks or rounds.
func (in *Inst) KeepsAddress() bool {
	if ext, ok := in.arithmetic(); ok {
		return ext == extAdd || ext == extOr || ext == extAnd || ext == extSub || ext == extXor
	}
	shifts := in.Is(0xc1) || in.Is(0xd1) || in.Is(0xd3)
	return shifts || in.Is(0xff) && in.Ext() < 2 || in.isConditionalMove()
}

// CombinesOperands reports whether such an instruction may take that address from its other operand too.
func (in *Inst) CombinesOperands() bool {
	ext, ok := in.arithmetic()
	return ok && in.Op < 0x40 && in.HasModRM && ext != extSub || in.isConditionalMove()
}

func (in *Inst) isConditionalMove() bool { return in.Is0F(0x40 | in.Op&15) }
