package kernel

import (
	"fmt"
	"strings"
)

// These lists are in the order of testdata/interpreter.h.
type (
	action      uint32
	operandKind uint32
	output      uint32
	area        uint32
)

const (
	actCall action = iota
	actLoad
	actStore
	actJump
	actRaise
	actCallInThread
	actWaiter // a new thread waits on a futex; it takes the word, the scope and the bits
)

const (
	isNumber operandKind = iota
	isVariable
	isAddress
	isText
	isWords
	isSymbol
)

const (
	noOutput output = iota
	outBytes
	outVectors
	outStructure
	outStat
	outStatx
	outEntries
	outTimer
	outSignal
	outChanging // such as the time; only the result is compared
)

// The areas before areaVoid are mappings whose place the kernel chose.
const (
	areaVoid  area = placedAreas + iota // empty, and far from all else
	areaBreak                           // from the first break on
	areaData
	areaBSS
	areaConstants
	areaStack
	areaBuffer // always readable and writable
	areaCount
)

const (
	page        = 4096
	wordSize    = 8
	placedAreas = 4
	ownPages    = 8 // in each area that is part of the interpreter
	variables   = 6
	none        = -1
)

// The values that only the interpreter knows.
var (
	fileLimit   = operand{kind: isSymbol, index: 0, name: "FILE_LIMIT"}
	processID   = operand{kind: isSymbol, index: 1, name: "pid"}
	handler     = operand{kind: isSymbol, index: 2, name: "handler"}
	restorer    = operand{kind: isSymbol, index: 3, name: "restorer"}
	signalStack = operand{kind: isSymbol, index: 4, name: "signal_stack"}
)

func (a area) String() string {
	if a < placedAreas {
		return fmt.Sprint("m", uint32(a))
	}
	return [...]string{"void", "break", "data", "bss", "constants", "stack", "buffer"}[a-placedAreas]
}

// operand is an argument of a step: a value, added to a base that its kind and index select.
type operand struct {
	kind   operandKind
	index  uint32
	value  int64
	extent int64     // how many bytes the step may touch there
	name   string    // of the base or of a number; or the text itself
	words  []operand // of a structure
}

func number(value int64) operand { return operand{value: value} }

func named(name string, value int64) operand { return operand{name: name, value: value} }

func variable(index int) operand {
	return operand{kind: isVariable, index: uint32(index), name: fmt.Sprint("f", index)}
}

func address(a area, offset, extent int64) operand {
	return operand{kind: isAddress, index: uint32(a), value: offset, extent: extent, name: a.String()}
}

// text points to a path. In it, $INPUT is the input file and $WORLD the folder of files to read.
func text(path string) operand { return operand{kind: isText, name: path} }

// structure points to words. A step has at most one.
func structure(words ...operand) operand {
	return operand{kind: isWords, words: words, extent: wordSize * int64(len(words))}
}

func (o operand) plus(value int64) operand {
	o.value += value
	return o
}

// or joins two named flags.
func (o operand) or(other operand) operand {
	return named(o.String()+"|"+other.String(), o.value|other.value)
}

func (o operand) String() string {
	switch {
	case o.kind == isText:
		return fmt.Sprintf("%q", o.name)
	case o.kind == isWords:
		return "{" + list(o.words) + "}"
	case o.name == "":
		return numeral(o.value)
	case o.kind == isNumber || o.value == 0:
		return o.name
	case o.value < 0:
		return o.name + numeral(o.value)
	}
	return o.name + "+" + numeral(o.value)
}

// numeral writes large numbers in hexadecimal, where pages show.
func numeral(value int64) string {
	const large = 2048
	if -large < value && value < large {
		return fmt.Sprint(value)
	}
	return fmt.Sprintf("%#x", value)
}

func list(operands []operand) string {
	var texts []string
	for _, o := range operands {
		texts = append(texts, o.String())
	}
	return strings.Join(texts, ", ")
}

// step is one system call or one access to memory.
type step struct {
	name      string
	action    action
	number    uint32
	args      []operand
	output    output
	outputArg uint32
	variable  int // takes the result, or is none
	area      int // takes a mapping that is put in a place of the kernel's choice, or is none
}

func call(name string, number uint32, args ...operand) step {
	return step{name: name, number: number, args: args, variable: none, area: none}
}

func act(name string, a action, args ...operand) step {
	return step{name: name, action: a, args: args, variable: none, area: none}
}

// writing says what the call writes, and at which of its arguments, counted from zero.
func (s step) writing(o output, arg uint32) step {
	s.output, s.outputArg = o, arg
	return s
}

func (s step) into(variable int) step {
	s.variable = variable
	return s
}

func (s step) placing(a area) step {
	s.area = int(a)
	return s
}

func (s step) String() string {
	line := s.name + "(" + list(s.args) + ")"
	switch {
	case s.variable != none:
		return variable(s.variable).name + " = " + line
	case s.area != none:
		return area(s.area).String() + " = " + line
	}
	return line
}

// program is what one run does after the prelude.
type program struct {
	input []byte
	steps []step
}

// session is what one snapshot process does.
type session struct {
	static     bool // which build of the interpreter it uses
	fixedClock bool
	noKeys     bool // as on a processor with no protection keys
	stdin      bool
	first      []byte // the input with which the snapshot is taken
	prelude    []step
	programs   []program
}
