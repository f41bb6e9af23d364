package kernel

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The limits of testdata/interpreter.h.
const (
	maxSteps = 128
	maxArgs  = 6
	maxWords = 8
	maxText  = 512
	details  = 6
)

// How far a step got.
const (
	notReached = iota
	begun
	done
	skipped // what it would do depends on where mappings happen to lie
)

// channel is the memory through which the interpreter gets its steps and gives their records.
type channel struct {
	count   uint64
	records [maxSteps]record
	steps   [maxSteps]rawStep
}

const channelSize = int(unsafe.Sizeof(channel{}))

type rawOperand struct {
	kind          operandKind
	index         uint32
	value, extent int64
}

type rawStep struct {
	action         action
	number         uint32
	output         output
	outputArg      uint32
	variable, area int32
	args           [maxArgs]rawOperand
	words          [maxWords]rawOperand
	text           [maxText]byte
}

// record is what came of a step.
type record struct {
	progress uint64
	result   int64
	signals  uint64
	details  [details]uint64
}

func channelAt(memory []byte) *channel { return (*channel)(unsafe.Pointer(&memory[:channelSize][0])) }

// load puts in the steps that follow the first few. paths expands the names in texts.
func (c *channel) load(kept int, steps []step, paths *strings.Replacer) {
	c.count = uint64(kept + len(steps))
	for i, s := range steps {
		c.steps[kept+i] = s.raw(paths)
	}
}

// reached returns a copy of the records of the steps that were begun.
func (c *channel) reached() []record {
	count := slices.IndexFunc(c.records[:], func(r record) bool { return r.progress == notReached })
	return slices.Clone(c.records[:count])
}

func (s step) raw(paths *strings.Replacer) rawStep {
	r := rawStep{
		action: s.action, number: s.number, output: s.output, outputArg: s.outputArg,
		variable: int32(s.variable), area: int32(s.area),
	}
	used := 0
	for i, o := range s.args {
		r.args[i] = o.raw()
		if o.kind == isText {
			r.args[i].value = int64(used)
			used += copy(r.text[used:maxText-1], paths.Replace(o.name)) + 1
		}
		for k, word := range o.words {
			r.words[k] = word.raw()
		}
	}
	return r
}

func (o operand) raw() rawOperand { return rawOperand{o.kind, o.index, o.value, o.extent} }

// brief gives the kind of a record's result.
func (r record) brief() string {
	switch {
	case r.progress == begun:
		return "never returns"
	case r.progress == skipped:
		return "skipped"
	case r.result < 0 && r.result > -page:
		return unix.ErrnoName(syscall.Errno(-r.result))
	}
	return "succeeds"
}

// describe gives a record in full. testdata/outputs.c says what the details of each kind of output are.
func (r record) describe(s step) string {
	words := r.brief()
	if words == "succeeds" {
		words = numeral(r.result)
		if s.area != none {
			words = [...]string{"in the place asked for", "in another place", "in any place", "misaligned"}[r.result]
		}
	}
	shown := r.details[:]
	for len(shown) > 0 && shown[len(shown)-1] == 0 {
		shown = shown[:len(shown)-1]
	}
	if len(shown) > 0 {
		words += fmt.Sprintf(" %#x", shown)
	}
	if r.signals != 0 {
		words += fmt.Sprintf(", after handlers for %#x", r.signals)
	}
	return words
}
