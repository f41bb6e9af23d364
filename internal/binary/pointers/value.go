// Package pointers says where calls through pointers may go. Graph bounds that where it is certain, for the sound set.
// A Model guesses it for the rest, which steers a campaign, and never decides the sound or the observed set.
package pointers

import (
	"math"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// value is what is known of a register: it is one of low, low+step, … up to high, plus the word at from if that is set.
type value struct {
	low, high, step uint64
	open            bool   // any amount may have been added
	isAddress       bool   // low is one in the module
	onStack         bool   // it counts from the stack or the frame pointer
	from            *value // the address that it was loaded from

	// A comparison has shown that so many of its low bits are no more than lowLimit.
	lowBits  int
	lowLimit uint64
}

var unknown = value{open: true, step: 1}

func exactly(number uint64) value { return value{low: number, high: number} }
func upTo(high uint64) value      { return value{high: high, step: 1} }

func (v value) isNumber() bool { return !v.open && v.from == nil }
func (v value) isExact() bool  { return v.isNumber() && v.low == v.high }

// isBelow reports whether it is sure to fit in so many bits.
func (v value) isBelow(bits int) bool { return v.isNumber() && v.low <= v.high && v.high>>bits == 0 }

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (v value) plus(w value) value {
	if v.isExact() {
		v, w = w, v
	}
	sum := value{
		low: v.low + w.low, high: v.high + w.high, step: gcd(v.step, w.step), open: v.open || w.open,
		isAddress: v.isAddress != w.isAddress, onStack: v.onStack || w.onStack,
	}
	if w.isExact() && !w.isAddress {
		sum.from = v.from
	} else if v.from != nil || w.from != nil {
		sum.open = true
	}
	return sum
}

func (v value) times(factor uint64) value {
	const bits = 32
	switch {
	case factor == 1:
		return v
	case !v.isBelow(bits) || factor>>bits != 0:
		return unknown
	}
	return value{low: v.low * factor, high: v.high * factor, step: v.step * factor}
}

// cutTo returns what is left in so many low bits.
func (v value) cutTo(bits int) value {
	if bits == 64 || v.isBelow(bits) {
		return v
	}
	if bits <= v.lowBits {
		return upTo(min(v.lowLimit, 1<<bits-1))
	}
	return upTo(1<<bits - 1)
}

// machine follows the values of registers through straight code.
type machine struct {
	module    *program.Module
	registers [16]value
	compared  x86.Reg // with limit, by the last instruction that set the flags; or NoReg
	limit     uint64
	bits      int
}

func newMachine(m *program.Module) machine {
	c := machine{module: m, compared: x86.NoReg}
	for r := range c.registers {
		c.registers[r] = unknown
	}
	return c
}

func (c *machine) address(in *program.Instruction) value {
	m := in.Mem()
	if m.Prefix != 0 {
		return unknown
	}
	sum := exactly(uint64(int64(m.Disp)))
	if named, ok := c.module.Image.Named(in.Addr, &in.Inst); ok && (in.RIPRelative() || named == sum.low) {
		sum = exactly(named)
		sum.isAddress = true
	}
	if m.Base != x86.NoReg && m.Base != x86.RIP {
		sum = sum.plus(c.registers[m.Base])
		sum.onStack = sum.onStack || m.Base == x86.RSP || m.Base == x86.RBP
	}
	if m.Index != x86.NoReg {
		sum = sum.plus(c.registers[m.Index].times(1 << m.Shift))
	}
	return sum
}

// operand returns the ModRM operand, as one of 64 bits.
func (c *machine) operand(in *program.Instruction) value {
	if !in.HasMem() {
		return c.registers[in.RM()]
	}
	from := c.address(in)
	if own, ok := c.module.Exported(from.low); ok && from.isExact() {
		return value{low: own, high: own, isAddress: true}
	}
	return value{from: &from}
}

// result returns the register that an instruction sets, if it is one of those that index tables, and its value.
func (c *machine) result(in *program.Instruction) (x86.Reg, value) {
	const extAnd, extShiftLeft, extShiftRight = 4, 4, 5
	if r, number, ok := in.MovedConstant(); ok {
		v := exactly(number)
		v.isAddress = c.module.Image.Fixed() && c.module.Image.Span().Contains(number)
		return r, v
	}
	switch {
	case in.Prefix&x86.OpSize != 0:
	case in.IsLea():
		return in.Reg(), c.address(in)
	case in.IsLoad():
		return in.Reg(), c.operand(in)
	case in.Is0F(0xb6) && (in.Rex != 0 || in.RM() < x86.RSP): // movzx, but not of ah and its like
		return in.Reg(), c.operand(in).cutTo(8)
	case in.Is0F(0xb7):
		return in.Reg(), c.operand(in).cutTo(16)
	case in.IsLoadSigned() && c.operand(in).cutTo(32).isBelow(31):
		return in.Reg(), c.operand(in).cutTo(32)
	case in.IsWidenRAX() && in.Wide() && c.registers[x86.RAX].cutTo(32).isBelow(31):
		return x86.RAX, c.registers[x86.RAX].cutTo(32)
	case in.IsAddToRegister():
		return in.Reg(), c.registers[in.Reg()].plus(c.operand(in))
	case in.Is(0x69), in.Is(0x6b):
		return in.Reg(), c.operand(in).times(uint64(in.Imm))
	case in.Is(0x25) && in.Imm >= 0:
		return x86.RAX, upTo(uint64(in.Imm))
	case in.RM() == x86.NoReg:
	case in.IsStore():
		return in.RM(), c.registers[in.Reg()]
	case in.IsAddToOperand():
		return in.RM(), c.operand(in).plus(c.registers[in.Reg()])
	case in.IsAddConstant():
		return in.RM(), c.operand(in).plus(exactly(uint64(in.Imm)))
	case in.IsArithmeticConstant() && in.Ext() == extAnd && in.Imm >= 0:
		return in.RM(), upTo(uint64(in.Imm))
	case in.Is(0xc1) && in.Ext() == extShiftLeft:
		return in.RM(), c.operand(in).times(1 << (in.Imm & 63))
	case in.Is(0xc1) && in.Ext() == extShiftRight && c.operand(in).isBelow(32):
		return in.RM(), upTo(c.operand(in).high >> (in.Imm & 31))
	}
	return x86.NoReg, unknown
}

func (c *machine) step(in *program.Instruction) {
	to, v := c.result(in)
	if !in.Wide() {
		v = v.cutTo(32)
	}
	if _, kills := in.FlagEffects(); kills != 0 || in.Writes().Has(c.compared) {
		c.compared = x86.NoReg
	}
	c.noteComparison(in)
	isCall := in.Flow() == x86.Call || in.Flow() == x86.CallIndirect || in.Flow() == x86.Syscall
	for r := range x86.Reg(len(c.registers)) {
		if r == to {
			c.registers[r] = v
		} else if in.Writes().Has(r) || isCall && !isPreserved(r) {
			c.registers[r] = unknown
		}
	}
}

func isPreserved(r x86.Reg) bool { return r == x86.RBX || r == x86.RBP || r >= x86.R12 }

func (c *machine) noteComparison(in *program.Instruction) {
	limit, ok := in.ComparedConstant()
	r := x86.RAX
	if in.HasModRM {
		r = in.RM()
	}
	isHighByte := in.Size() == 1 && in.Rex == 0 && r >= x86.RSP
	if ok && limit >= 0 && limit < math.MaxInt32 && r != x86.NoReg && !isHighByte {
		c.compared, c.limit, c.bits = r, uint64(limit), 8*in.Size()
	}
}

// assume takes in that a condition holds of the last comparison.
func (c *machine) assume(cond x86.Cond) {
	limit := c.limit
	if cond == x86.AboveEqual.Not() && limit > 0 {
		cond, limit = x86.BelowEqual, limit-1
	}
	if c.compared == x86.NoReg || cond != x86.BelowEqual {
		return
	}
	v := &c.registers[c.compared]
	if c.bits == 64 || v.isBelow(c.bits) {
		*v = upTo(limit)
	} else {
		v.lowBits, v.lowLimit = c.bits, limit
	}
}
