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
		shown := fmt.Sprintf("(% x)", in.Code)
		if decoded, err := x86asm.Decode(in.Code, 64); in.IsEndbr() {
			shown = "endbr64"
		} else if err == nil && decoded.Len == len(in.Code) {
			shown = x86asm.IntelSyntax(decoded, in.Addr, nil)
		}
		lines = append(lines, fmt.Sprintf("%#x  %s", in.Addr, shown))
	}
	return lines
}
