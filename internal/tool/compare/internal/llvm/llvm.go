// Package llvm reads the graph of a program from the compiler.
// That is the functions as clang prints them, optimised, before it makes machine code.
package llvm

import (
	"regexp"
	"strings"

	"github.com/sieverw/sieverw/cfg"
)

// Flags make clang print, on standard error, what Parse reads.
const Flags = "-mllvm -print-before=codegenprepare"

var (
	definition = regexp.MustCompile(`^define [^@]*@"?([^"(]+)"?\(`)
	label      = regexp.MustCompile(`^([\w.$-]+):`)
	call       = regexp.MustCompile(`^\s+(?:%\S+ = )?(?:\w*tail )?(call|invoke) (?:.*?([@%])"?([\w.$-]+)"?\()?`)
	jump       = regexp.MustCompile(`label %([\w.$-]+)`)
)

// Function is a function's blocks, the entry first. As in cfg, a call ends a block.
type Function struct {
	Name   string
	Blocks []Block
}

// Block is a piece of one of the compiler's blocks.
type Block struct {
	Succs  []int
	Exit   cfg.Exit // Jump for any choice of successors, Call or CallIndirect
	Callee string
}

// Parse returns the functions in a compiler's output, and skips all other text.
func Parse(output string) []Function {
	var functions []Function
	var r *reader
	for line := range strings.Lines(output) {
		if match := definition.FindStringSubmatch(line); match != nil {
			r = &reader{Function: Function{match[1], []Block{{}}}, starts: map[string]int{}}
		} else if r != nil && strings.HasPrefix(line, "}") {
			functions = append(functions, r.finish())
			r = nil
		} else if r != nil {
			r.read(line)
		}
	}
	return functions
}

type reader struct {
	Function
	starts map[string]int
	jumps  []reference
}

type reference struct {
	from  int
	label string
}

func (r *reader) read(line string) {
	last := len(r.Blocks) - 1
	b := &r.Blocks[last]
	if match := label.FindStringSubmatch(line); match != nil {
		r.starts[match[1]] = last + 1
		r.Blocks = append(r.Blocks, Block{})
	} else if match := call.FindStringSubmatch(line); match != nil {
		if strings.HasPrefix(match[3], "llvm.") || strings.Contains(line, " asm ") {
			return
		}
		b.Exit = cfg.CallIndirect
		if match[2] == "@" {
			b.Exit, b.Callee = cfg.Call, match[3]
		}
		if match[1] == "call" { // an invoke names its successors on the next line
			b.Succs = []int{last + 1}
			r.Blocks = append(r.Blocks, Block{})
		}
	} else {
		for _, match := range jump.FindAllStringSubmatch(line, -1) {
			r.jumps = append(r.jumps, reference{last, match[1]})
		}
	}
}

func (r *reader) finish() Function {
	for _, j := range r.jumps {
		if to, ok := r.starts[j.label]; ok {
			r.Blocks[j.from].Succs = append(r.Blocks[j.from].Succs, to)
		}
	}
	return r.Function
}
