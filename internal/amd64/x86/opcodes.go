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
