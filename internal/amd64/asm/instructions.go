package asm

import (
	"encoding/binary"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Operand is a register or a place in memory.
type Operand struct {
	reg    x86.Reg
	mem    x86.Mem
	symbol Symbol // what a RIP-relative operand names
}

// Reg is a register.
func Reg(r x86.Reg) Operand { return Operand{reg: r} }

// Mem is memory that registers address.
func Mem(m x86.Mem) Operand { return Operand{reg: x86.NoReg, mem: m} }

// Stack is the memory at an offset from the stack pointer.
func Stack(offset int32) Operand { return Offset(x86.RSP, offset) }

// Offset is the memory at an offset from a register.
func Offset(base x86.Reg, offset int32) Operand {
	return Mem(x86.Mem{Base: base, Index: x86.NoReg, Disp: offset})
}

// At is the memory at a symbol.
func At(s Symbol) Operand {
	return Operand{reg: x86.NoReg, mem: x86.Mem{Base: x86.RIP, Index: x86.NoReg}, symbol: s}
}

// OperandOf is the ModRM operand of the instruction at addr. Addresses serve as their own symbols.
func OperandOf(in *x86.Inst, addr uint64) Operand {
	switch {
	case !in.HasMem():
		return Reg(in.RM())
	case in.RIPRelative():
		return At(Symbol(in.RIPTarget(addr)))
	}
	return Mem(in.Mem())
}

// Pushed is the same operand after the stack has grown by so many bytes.
func (o Operand) Pushed(bytes int32) Operand {
	if o.reg == x86.NoReg && o.mem.Base == x86.RSP {
		o.mem.Disp += bytes
	}
	return o
}

// Register returns the register that the operand is, or NoReg.
func (o Operand) Register() x86.Reg { return o.reg }

// Raw appends bytes that need no change.
func (a *Assembler) Raw(b []byte) { a.raw = append(a.raw, b...) }

func (a *Assembler) bytes(b ...byte) { a.raw = append(a.raw, b...) }
func (a *Assembler) u32(v uint32)    { a.raw = binary.LittleEndian.AppendUint32(a.raw, v) }

// relative writes a field that counts from the end of an instruction with tail more bytes.
func (a *Assembler) relative(s Symbol, tail int) {
	a.fixups = append(a.fixups, Fixup{s, int32(len(a.raw))})
	a.u32(uint32(-tail))
}

// encode writes prefixes, an opcode and a ModRM operand, leaving tail bytes for the caller to write.
func (a *Assembler) encode(size int, opcode []byte, reg x86.Reg, o Operand, tail int) {
	for _, p := range [...]struct {
		bit  x86.Prefixes
		code byte
	}{{x86.SegFS, 0x64}, {x86.SegGS, 0x65}, {x86.AddrSize, 0x67}} {
		if o.mem.Prefix&p.bit != 0 {
			a.bytes(p.code)
		}
	}
	rex := byte(reg) >> 3 << 2
	switch size {
	case 2:
		a.bytes(0x66)
	case 8:
		rex |= x86.RexW
	}
	if o.reg >= x86.R8 || o.reg == x86.NoReg && o.mem.Base >= x86.R8 && o.mem.Base != x86.RIP {
		rex |= x86.RexB
	}
	if o.reg == x86.NoReg && o.mem.Index >= x86.R8 {
		rex |= x86.RexX
	}
	if rex != 0 {
		a.bytes(0x40 | rex)
	}
	a.bytes(opcode...)
	a.modRM(byte(reg)&7<<3, o, tail)
}

func (a *Assembler) modRM(reg byte, o Operand, tail int) {
	m := o.mem
	sib := m.Shift<<6 | 4<<3
	if m.Index != x86.NoReg {
		sib = m.Shift<<6 | byte(m.Index)&7<<3
	}
	switch {
	case o.reg != x86.NoReg:
		a.bytes(0xc0 | reg | byte(o.reg)&7)
		return
	case m.Base == x86.RIP:
		a.bytes(reg | 5)
		a.relative(o.symbol, tail)
		return
	case m.Base == x86.NoReg:
		a.bytes(reg|4, sib|5)
		a.u32(uint32(m.Disp))
		return
	}
	mod, base := byte(0x80), byte(m.Base)&7
	if m.Disp == 0 && base != 5 {
		mod = 0
	} else if m.Disp == int32(int8(m.Disp)) {
		mod = 0x40
	}
	if m.Index != x86.NoReg || base == 4 {
		a.bytes(mod|reg|4, sib|base)
	} else {
		a.bytes(mod | reg | base)
	}
	switch mod {
	case 0x40:
		a.bytes(byte(m.Disp))
	case 0x80:
		a.u32(uint32(m.Disp))
	}
}

// sized gives the byte form of an opcode, or the one after it for larger operands.
func sized(opcode byte, size int) []byte {
	if size > 1 {
		opcode++
	}
	return []byte{opcode}
}

// Load is mov, or movzx for one or two bytes.
func (a *Assembler) Load(size int, to x86.Reg, from Operand) {
	if size < 4 {
		a.encode(4, []byte{0x0f, 0xb5 + byte(size)}, to, from, 0)
	} else {
		a.encode(size, []byte{0x8b}, to, from, 0)
	}
}

// LoadSigned is movslq.
func (a *Assembler) LoadSigned(to x86.Reg, from Operand) { a.encode(8, []byte{0x63}, to, from, 0) }

// LoadIf is a 64-bit cmov.
func (a *Assembler) LoadIf(cond x86.Cond, to x86.Reg, from Operand) {
	a.encode(8, []byte{0x0f, 0x40 | byte(cond)}, to, from, 0)
}

// Store is mov to memory. One byte may be stored only from rax, rcx, rdx or rbx.
func (a *Assembler) Store(size int, to Operand, from x86.Reg) {
	a.encode(size, sized(0x88, size), from, to, 0)
}

// StoreZero is movl $0.
func (a *Assembler) StoreZero(to Operand) {
	a.encode(4, []byte{0xc7}, 0, to, 4)
	a.u32(0)
}

// StoreByte is movb of a constant.
func (a *Assembler) StoreByte(to Operand, value byte) {
	a.encode(1, []byte{0xc6}, 0, to, 1)
	a.bytes(value)
}

// Lea is lea.
func (a *Assembler) Lea(to x86.Reg, of Operand) {
	of.mem.Prefix &= x86.AddrSize
	a.encode(8, []byte{0x8d}, to, of, 0)
}

// Inc is inc.
func (a *Assembler) Inc(size int, o Operand) { a.encode(size, sized(0xfe, size), 0, o, 0) }

// Add is a 64-bit add.
func (a *Assembler) Add(to x86.Reg, from Operand) { a.encode(8, []byte{0x03}, to, from, 0) }

// Sub is a 64-bit sub.
func (a *Assembler) Sub(to x86.Reg, from Operand) { a.encode(8, []byte{0x2b}, to, from, 0) }

// Mask is a 32-bit and with a constant.
func (a *Assembler) Mask(r x86.Reg, bits uint32) {
	a.encode(4, []byte{0x81}, 4, Reg(r), 4)
	a.u32(bits)
}

// Compare is cmp of a register with an operand.
func (a *Assembler) Compare(size int, r x86.Reg, o Operand) {
	a.encode(size, sized(0x3a, size), r, o, 0)
}

// CompareZero is cmp $0.
func (a *Assembler) CompareZero(size int, o Operand) {
	opcode := byte(0x83)
	if size == 1 {
		opcode = 0x80
	}
	a.encode(size, []byte{opcode}, 7, o, 1)
	a.bytes(0)
}

// CompareConstant is a 64-bit cmp with a constant.
func (a *Assembler) CompareConstant(o Operand, value int32) {
	a.encode(8, []byte{0x81}, 7, o, 4)
	a.u32(uint32(value))
}

// Push pushes eight bytes.
func (a *Assembler) Push(o Operand) {
	if o.reg != x86.NoReg && o.reg < x86.R8 {
		a.bytes(0x50 | byte(o.reg))
	} else {
		a.encode(4, []byte{0xff}, 6, o, 0)
	}
}

// PushConstant pushes a sign-extended constant.
func (a *Assembler) PushConstant(value int32) {
	a.bytes(0x68)
	a.u32(uint32(value))
}

// Pop pops one of the first eight registers.
func (a *Assembler) Pop(r x86.Reg) { a.bytes(0x58 | byte(r)) }

// PushFlags is pushfq.
func (a *Assembler) PushFlags() { a.bytes(0x9c) }

// PopFlags is popfq.
func (a *Assembler) PopFlags() { a.bytes(0x9d) }

// MoveStack adds to the stack pointer and keeps the flags.
func (a *Assembler) MoveStack(by int32) { a.Lea(x86.RSP, Stack(by)) }

// ReturnAndPop is ret $bytes.
func (a *Assembler) ReturnAndPop(bytes uint16) { a.bytes(0xc2, byte(bytes), byte(bytes>>8)) }

// Call calls a symbol.
func (a *Assembler) Call(to Symbol) {
	a.bytes(0xe8)
	a.relative(to, 0)
}

// BranchOut jumps to a symbol if cond holds.
func (a *Assembler) BranchOut(cond x86.Cond, to Symbol) {
	a.raw = appendBranch(a.raw, cond, 0, false)
	a.raw = a.raw[:len(a.raw)-4]
	a.relative(to, 0)
}

// CallThrough is an indirect call.
func (a *Assembler) CallThrough(o Operand) { a.encode(4, []byte{0xff}, 2, o, 0) }

// JumpThrough is an indirect jump.
func (a *Assembler) JumpThrough(o Operand) { a.encode(4, []byte{0xff}, 4, o, 0) }

// nops has one of each size.
var nops = [...]string{
	"", "\x90", "\x66\x90", "\x0f\x1f\x00", "\x0f\x1f\x40\x00", "\x0f\x1f\x44\x00\x00", "\x66\x0f\x1f\x44\x00\x00",
	"\x0f\x1f\x80\x00\x00\x00\x00", "\x0f\x1f\x84\x00\x00\x00\x00\x00", "\x66\x0f\x1f\x84\x00\x00\x00\x00\x00",
	"\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00", "\x66\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00",
}

// Nop writes one instruction of up to eleven bytes that does nothing.
func (a *Assembler) Nop(size int) { a.raw = append(a.raw, nops[max(size, 0)]...) }

// MarkedNop writes a five-byte nop whose last byte is a mark.
func (a *Assembler) MarkedNop(mark byte) {
	a.Nop(JumpSize)
	a.raw[len(a.raw)-1] = mark
}

// Move writes the instruction that code holds for addr so that it works anywhere. It must not be a direct branch.
func (a *Assembler) Move(in *x86.Inst, code []byte, addr uint64) {
	if !in.RIPRelative() {
		a.Raw(code[:in.Len])
		return
	}
	a.Raw(code[:in.DispOff])
	a.relative(Symbol(in.RIPTarget(addr)), int(in.ImmLen))
	a.Raw(code[in.DispOff+4 : in.Len])
}

// MoveWithDisplacement writes an instruction that has no immediate, with another displacement.
func (a *Assembler) MoveWithDisplacement(in *x86.Inst, code []byte, disp int32) {
	modRM := in.ModRM
	if in.Mem().Base != x86.NoReg {
		modRM = modRM&0x3f | 0x80
	}
	a.Raw(code[:in.ModOff])
	a.bytes(modRM)
	a.Raw(code[in.ModOff+1 : in.DispOff])
	a.u32(uint32(disp))
}

// BranchIfRCX jumps to a label unless rcx is zero, and keeps the flags.
func (a *Assembler) BranchIfRCX(to Label) {
	a.bytes(0xe3, JumpSize)
	a.Branch(Always, to, true)
}

// Trap is ud2.
func (a *Assembler) Trap() { a.bytes(0x0f, 0x0b) }

// MoveLoop writes loop, jrcxz or xbegin so that, when taken, it goes to the next instruction, and otherwise to the label.
func (a *Assembler) MoveLoop(in *x86.Inst, code []byte, otherwise Label) {
	a.Raw(code[:in.Len-in.ImmLen])
	a.bytes([]byte{JumpSize, 0, 0, 0}[:in.ImmLen]...)
	a.Branch(Always, otherwise, true)
}
