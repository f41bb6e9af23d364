package inspect

import (
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// use is what a function does with an argument.
type use uint8

const (
	used       use = 1 << iota
	readsBytes     // through it
	readsWords
	writes
)

// uses has those of the arguments that come in registers.
type uses [6]use

var (
	argumentRegisters = [...]x86asm.Reg{x86asm.RDI, x86asm.RSI, x86asm.RDX, x86asm.RCX, x86asm.R8, x86asm.R9}
	lostInCalls       = append([]x86asm.Reg{x86asm.RAX, x86asm.R10, x86asm.R11}, argumentRegisters[:]...)
)

const (
	source = used | readsBytes
	sink   = used | writes
)

var usesOfImports = map[string]uses{
	"memcpy": {sink, source, used}, "memmove": {sink, source, used}, "__memcpy_chk": {sink, source, used},
	"memcmp": {source, source, used}, "strncmp": {source, source, used}, "memchr": {source, used, used},
	"strlen": {source}, "strcmp": {source, source}, "strchr": {source, used}, "strdup": {source}, "memset": {sink, used, used},
}

// tracker follows arguments through registers and the stack, and some calls deep. It takes each block once, so it only guesses.
type tracker struct {
	*program.Program
	known map[cfg.Node]uses
}

// holders has, by register or place on the stack, the argument that is there.
type holders map[x86asm.Arg]int

func (t *tracker) usesOf(entry cfg.Node, depth int) uses {
	const mostBlocks = 256
	if known, ok := t.known[entry]; ok || depth == 0 {
		return known
	}
	var found uses
	t.known[entry] = found // for a function that calls itself
	m, first := t.Locate(entry)
	states, work := map[cfg.BlockID]holders{first: {}}, []cfg.BlockID{first}
	for i, register := range argumentRegisters {
		states[first][register] = i
	}
	for i := 0; i < min(len(work), mostBlocks); i++ {
		state := states[work[i]]
		for _, in := range m.Instructions(work[i], nil) {
			if decoded, err := x86asm.Decode(in.Code, 64); err == nil {
				state.step(decoded, &found)
			}
		}
		t.followCall(m, work[i], state, &found, depth)
		for _, next := range m.Blocks[work[i]].Succs {
			if states[next] == nil && len(state) > 0 {
				states[next], work = maps.Clone(state), append(work, next)
			}
		}
	}
	t.known[entry] = found
	return found
}

func (t *tracker) followCall(m *program.Module, id cfg.BlockID, state holders, found *uses, depth int) {
	b := &m.Blocks[id]
	if b.Exit < cfg.Call {
		return
	}
	var inner uses
	if callees := t.Graph.Callees(t.Graph.Node(m.Index, id)); len(callees) > 0 {
		inner = t.usesOf(callees[0], depth-1)
	} else if b.Exit == cfg.CallImport || b.Exit == cfg.JumpImport {
		inner = usesOfImports[m.Imports[b.Callee].Name]
	}
	for i, register := range argumentRegisters {
		state.note(register, inner[i], found)
	}
	for _, register := range lostInCalls {
		delete(state, register)
	}
}

// placeOf returns the whole register of an operand, or its place on the stack, or nil.
func placeOf(operand x86asm.Arg) x86asm.Arg {
	const general = 16 // registers of each size, from AX on
	switch operand := operand.(type) {
	case x86asm.Reg:
		if operand >= x86asm.AX && operand <= x86asm.R15 {
			return x86asm.RAX + (operand-x86asm.AX)%general
		}
	case x86asm.Mem:
		if (operand.Base == x86asm.RSP || operand.Base == x86asm.RBP) && operand.Index == 0 {
			return operand
		}
	}
	return nil
}

func (h holders) note(operand x86asm.Arg, how use, found *uses) {
	if argument, holds := h[placeOf(operand)]; holds {
		found[argument] |= how
	}
}

func (h holders) step(in x86asm.Inst, found *uses) {
	to, from := in.Args[0], in.Args[1]
	onlyLooks := slices.Contains([]x86asm.Op{x86asm.CMP, x86asm.TEST, x86asm.PUSH, x86asm.CALL, x86asm.JMP, x86asm.NOP}, in.Op)
	for i, operand := range in.Args {
		if memory, isMemory := operand.(x86asm.Mem); isMemory && in.Op != x86asm.NOP {
			h.note(memory.Base, accessOf(in, i == 0 && !onlyLooks), found)
			h.note(memory.Index, used, found)
		}
	}
	if in.Op == x86asm.CMP || in.Op == x86asm.TEST || in.Op == x86asm.ADD || in.Op == x86asm.SUB {
		h.note(to, used, found)
	}
	if from != to {
		h.note(from, used, found)
	}
	if memory, isMemory := from.(x86asm.Mem); isMemory && in.Op == x86asm.LEA {
		from = memory.Base
	}
	argument, isPassed := h[placeOf(from)]
	switch {
	case onlyLooks || placeOf(to) == nil || in.Op == x86asm.ADD || in.Op == x86asm.SUB || in.Op == x86asm.INC:
	case isPassed && (in.Op == x86asm.MOV || in.Op == x86asm.MOVSXD || in.Op == x86asm.LEA):
		h[placeOf(to)] = argument
	default:
		delete(h, placeOf(to))
	}
}

func accessOf(in x86asm.Inst, isWrite bool) use {
	switch {
	case in.Op == x86asm.LEA:
		return used
	case isWrite:
		return sink
	case in.MemBytes == 1:
		return source
	}
	return used | readsWords
}
