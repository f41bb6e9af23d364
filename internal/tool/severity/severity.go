// Package severity ranks a crash by what an attacker might make of it. A rank is an estimate from one input and its variants:
// the same bug may give more on another.
package severity

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Rank is how bad a crash is.
type Rank string

// The ranks.
const (
	Low    Rank = "low"
	Medium Rank = "medium"
	High   Rank = "high"
)

// Ranks lists them from the lowest.
var Ranks = []Rank{Low, Medium, High}

// Compare is above zero if one rank is worse than another.
func Compare(a, b Rank) int { return slices.Index(Ranks, a) - slices.Index(Ranks, b) }

// Caveat goes with every list of ranks.
const Caveat = "A rank is an estimate from one input and its variants. A bug that ranks low may be worse on another."

// Evidence is what is known of a crash.
type Evidence struct {
	*trace.Crash
	// Steered says that a change of the input was seen to move the bad address, or the size of a bad access.
	Steered bool
	// Risk is that of the call of the C library in which it crashed, and Copies says whether that writes to a buffer.
	Risk   control.Risk
	Copies bool
}

// An address below nullPage is a null pointer and an offset. One within overrun of a page's start is where an overflow ends.
const nullPage, pageSize, overrun = 64 << 10, 4096, 256

func (e Evidence) isNearNull() bool { return e.Address < nullPage }

func (e Evidence) said(words *regexp.Regexp) bool { return words.MatchString(e.Message) }

var (
	smashedStack = regexp.MustCompile(`stack smashing detected`)
	fortified    = regexp.MustCompile(`\*\*\* .*(detected|%n|%N).* \*\*\*|longjmp causes uninitialized`)
	freedTwice   = regexp.MustCompile(`double free (detected|or corruption \((fasttop|top)\))`)
	spoiltHeap   = regexp.MustCompile(`^(Fatal glibc error: )?(malloc|free|realloc|munmap_chunk|mremap_chunk|malloc_consolidate|corrupted|_int_\w+)\b|corruption`)
)

func (e Evidence) calls(names ...string) bool {
	return slices.ContainsFunc(e.Stack, func(f trace.Frame) bool { return slices.Contains(names, f.Function) })
}

func (e Evidence) isInAllocator() bool {
	system := e.Stack[:len(e.Stack)-len(e.Culprits())]
	return e.Access != "" && Evidence{Crash: &trace.Crash{Stack: system}}.calls("malloc", "free", "calloc", "realloc")
}

// rules are asked in order, and the first that holds decides.
var rules = []struct {
	rank   Rank
	reason string
	holds  func(Evidence) bool
}{
	{High, "it jumps to an address that the input controls", func(e Evidence) bool { return e.Access == trace.Jump && e.Steered }},
	{High, "it jumps to a wild address", func(e Evidence) bool { return e.Access == trace.Jump && !e.isNearNull() }},
	{High, "it takes a call's destination from an address that the input controls", func(e Evidence) bool { return e.FeedsJump && e.Steered }},
	{High, "the input controls a format string", func(e Evidence) bool { return e.Risk == control.ControlledFormat }},
	{High, "it has written over a function's frame on the stack", func(e Evidence) bool { return e.said(smashedStack) || e.calls("__stack_chk_fail") }},
	{High, "it writes to freed memory", func(e Evidence) bool { return e.Access == trace.Write && strings.Contains(e.Kind, "use-after") }},
	{High, "it writes outside a block", func(e Evidence) bool { return e.Access == trace.Write && e.Heap != nil }},
	{Medium, "it runs out of stack by a size that the input controls", func(e Evidence) bool { return e.Kind == trace.StackOverflow && e.Steered }},
	{Low, "it runs out of stack", func(e Evidence) bool { return e.Kind == trace.StackOverflow }},
	{High, "it writes to an address that the input controls", func(e Evidence) bool { return e.Access == trace.Write && e.Steered }},
	{High, "it copies as much as the input says", func(e Evidence) bool {
		return e.Access != "" && e.Copies && e.Risk >= control.UnboundedCopy && !e.isNearNull()
	}},
	{High, "it writes on past the end of its memory", func(e Evidence) bool {
		return e.Access == trace.Write && !e.isNearNull() && e.Address%pageSize < overrun
	}},
	{Medium, "it frees a block twice", func(e Evidence) bool { return strings.Contains(e.Kind, "double-free") || e.said(freedTwice) }},
	{High, "the heap's own records are damaged", func(e Evidence) bool { return e.said(spoiltHeap) || e.isInAllocator() && e.Heap == nil }},
	{Medium, "it frees what is no block", func(e Evidence) bool { return strings.HasSuffix(e.Kind, "-free") && e.Access == "" }},
	{Medium, "it reads freed memory", func(e Evidence) bool { return strings.Contains(e.Kind, "use-after") }},
	{Medium, "it goes outside a block", func(e Evidence) bool { return e.Heap != nil || strings.HasSuffix(e.Kind, "flow") }},
	{Medium, "the C library has stopped an overflow or a bad format", func(e Evidence) bool { return e.said(fortified) || e.calls("__chk_fail") }},
	{Medium, "it calls a null pointer, which the input was not seen to change", func(e Evidence) bool { return e.Access == trace.Jump }},
	{Medium, "it reads from an address that the input controls", func(e Evidence) bool { return e.Access == trace.Read && e.Steered }},
	{Medium, "it writes to a wild address", func(e Evidence) bool { return e.Access == trace.Write && !e.isNearNull() }},
	{Medium, "it reads from a wild address", func(e Evidence) bool { return e.Access == trace.Read && !e.isNearNull() }},
	{Low, "it uses a null pointer, and the input was not seen to move the address", func(e Evidence) bool { return e.Access != "" }},
	{Medium, "it has a bad access of which nothing more is known", func(e Evidence) bool { return e.Kind == "SIGSEGV" || e.Kind == "SIGBUS" || e.Kind == "SEGV" }},
	{Low, "it divides by zero, or overflows a division", func(e Evidence) bool { return e.Kind == "SIGFPE" }},
	{Medium, "it runs bytes that are no instruction", func(e Evidence) bool { return e.Kind == "SIGILL" && !strings.Contains(e.Instruction, "  ud") }},
}

// Of returns a crash's rank, and the reason for it.
func Of(e Evidence) (Rank, string) {
	for _, rule := range rules {
		if rule.holds(e) {
			return rule.rank, rule.reason
		}
	}
	return Low, "the program ends itself, on a check of its own"
}
