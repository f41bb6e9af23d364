package diff

import (
	"regexp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// This file finds the constants that are only line numbers. Those move whenever a line is added above them.
// Assertions and loggers take a line right after the name of a source file.

// lineBits are those of such a constant that hold the line. Some programs keep an error's code above them.
const lineBits = 1<<20 - 1

var (
	sourceName  = regexp.MustCompile(`^[^\s%]+\.(c|cc|cpp|cxx|h|hh|hpp|inl|rs|y|l)$`)
	sourcePlace = regexp.MustCompile(`(\.(?:c|cc|cpp|cxx|h|hh|hpp|inl|rs)(?::|\(|, line ))\d+`)
)

// WithoutLines takes the numbers out of the likes of "parse.c:120".
func WithoutLines(text []byte) []byte { return sourcePlace.ReplaceAll(text, []byte("$1")) }

// callee is an import, a function's entry, or for a call through a pointer, the call's own block.
type callee struct {
	name  string
	block cfg.BlockID
}

// argumentOf is one of a callee's, counted from 0.
type argumentOf struct {
	callee
	index int
}

// findLines returns the addresses of the instructions that load a line number.
func findLines(m *program.Module) map[uint64]bool {
	type constant struct {
		argumentOf
		at        uint64
		afterFile bool
	}
	var constants []constant
	var code []program.Instruction
	files := map[argumentOf]int{}
	for id := range cfg.BlockID(len(m.Blocks)) {
		called, ok := calleeAfter(m, id)
		if !ok {
			continue
		}
		code = m.Instructions(id, code)
		var previous loaded
		for i, argument := range loadedArguments(m, code) {
			if argument.isFile {
				files[argumentOf{called, i}]++
			} else if argument.constantAt != 0 {
				constants = append(constants, constant{argumentOf{called, i}, argument.constantAt, previous.isFile})
			}
			previous = argument
		}
	}
	// The file's name may have been loaded earlier, so a callee that gets one at many calls is taken to get one at all.
	const manyOneIn = 4
	counts, lines := map[argumentOf]int{}, map[uint64]bool{}
	for _, c := range constants {
		counts[c.argumentOf]++
	}
	for _, c := range constants {
		isAssertion := c.name == "__assert_fail" && c.index == 2
		if isAssertion || c.afterFile || manyOneIn*files[argumentOf{c.callee, c.index - 1}] >= counts[c.argumentOf] {
			lines[c.at] = true
		}
	}
	return lines
}

// calleeAfter returns what a block calls, or jumps on to call: a compiler gives like calls one common tail.
func calleeAfter(m *program.Module, id cfg.BlockID) (callee, bool) {
	const maxHops = 4
	for range maxHops {
		switch b := &m.Blocks[id]; {
		case b.Exit == cfg.CallImport || b.Exit == cfg.JumpImport:
			return callee{name: m.Imports[b.Callee].Name}, true
		case b.Exit == cfg.Call:
			return callee{block: cfg.BlockID(b.Callee)}, true
		case b.Exit == cfg.CallIndirect || b.Exit == cfg.JumpIndirect:
			return callee{block: id}, true
		case b.Exit != cfg.Jump || len(b.Succs) != 1:
			return callee{}, false
		case m.Blocks[b.Succs[0]].Func != b.Func:
			return callee{block: b.Succs[0]}, true
		default:
			id = b.Succs[0]
		}
	}
	return callee{}, false
}

// loaded is what a block leaves in a register.
type loaded struct {
	isFile     bool
	constantAt uint64 // the instruction that has put a number there, or 0
}

func loadedArguments(m *program.Module, code []program.Instruction) (arguments [6]loaded) {
	for i := range code {
		in := &code[i]
		at := slices.IndexFunc(x86.Arguments[:], in.Writes().Has)
		if at < 0 {
			continue
		}
		arguments[at] = loaded{}
		if addr, ok := m.Image.Named(in.Addr, &in.Inst); ok {
			text, _ := m.TextAt(addr)
			arguments[at].isFile = sourceName.MatchString(text)
		}
		if _, _, ok := in.MovedConstant(); ok {
			arguments[at].constantAt = in.Addr
		}
	}
	return arguments
}
