package hooks

import (
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/trampolines"
)

// These log an argument of the call at a place, by its index, as the comparison of some id.

// ValueOf logs all of its register, as the first operand.
func ValueOf(call target.Place, index int, id uint32) *Comparison {
	value := pointerIn(x86.Arguments[index])
	return &Comparison{Node: call.Node, Hook: Hook{Addr: uint64(call.Addr), Kind: abi.HookCompare, ID: id<<sizeBits | uint32(value.Size), A: value}}
}

// StringOf logs the string that it points to; see abi.HookVariant.
func StringOf(call target.Place, index int, id uint32) *Comparison {
	return contentsOf(call, index, id, constant(abi.SizeOfString))
}

// WordsOf logs the strings that it lists.
func WordsOf(call target.Place, index int, id uint32) *Comparison {
	return contentsOf(call, index, id, constant(abi.SizeOfWords))
}

// BytesOf logs as many bytes as another argument says.
func BytesOf(call target.Place, index, sizeIndex int, id uint32) *Comparison {
	return contentsOf(call, index, id, pointerIn(x86.Arguments[sizeIndex]))
}

func contentsOf(call target.Place, index int, id uint32, size trampolines.Argument) *Comparison {
	hook := Hook{Addr: uint64(call.Addr), Kind: abi.HookStrings, ID: abi.HookVariant | id, A: pointerIn(x86.Arguments[index]), B: size}
	return &Comparison{Node: call.Node, Hook: hook}
}

// ArgumentsSetAt guesses how many arguments a call has: as many as its block sets from the first on, and at least one.
func ArgumentsSetAt(p *program.Program, call target.Place) int {
	m, id := p.Locate(call.Node)
	code := m.Instructions(id, nil)
	count := 1
	for count < len(x86.Arguments) && slices.ContainsFunc(code[:max(len(code)-1, 0)], func(in program.Instruction) bool {
		return in.Writes().Has(x86.Arguments[count])
	}) {
		count++
	}
	return count
}
