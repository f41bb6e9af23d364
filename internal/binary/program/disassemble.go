package program

import (
	"fmt"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/cfg"
)

// Disassemble returns the last instructions of a block, in Intel syntax, one a line.
func (m *Module) Disassemble(id cfg.BlockID, last int) []string {
	var lines []string
	list := m.Instructions(id, nil)
	for _, in := range list[max(len(list)-last, 0):] {
		lines = append(lines, fmt.Sprintf("%#x  %s", in.Addr, Spell(&in)))
	}
	return lines
}

// Spell returns an instruction in Intel syntax, or else its bytes.
func Spell(in *Instruction) string {
	if in.IsEndbr() {
		return "endbr64"
	}
	if decoded, err := x86asm.Decode(in.Code, 64); err == nil && decoded.Len == len(in.Code) {
		return x86asm.IntelSyntax(decoded, in.Addr, nil)
	}
	return fmt.Sprintf("(% x)", in.Code)
}

// WritesMemory reports whether an instruction changes the operand that it names in memory.
func WritesMemory(in x86asm.Inst) bool {
	switch in.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.PUSH, x86asm.CALL, x86asm.JMP, x86asm.BT,
		x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV,
		x86asm.FLD, x86asm.FILD, x86asm.FADD, x86asm.FSUB, x86asm.FMUL, x86asm.FDIV:
		return false
	}
	_, isFirst := in.Args[0].(x86asm.Mem)
	return isFirst
}
