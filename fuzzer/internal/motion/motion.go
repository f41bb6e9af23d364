// Package motion knows which branches the input can move. It finds out by trying: the operands of the others never vary.
package motion

import (
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/internal/abi"
)

// Verdict is what is known of a branch.
type Verdict uint8

// The verdicts.
const (
	Unknown Verdict = iota
	Moves           // two inputs have given it different operands
	Fixed           // many have given it the same
)

const (
	// A branch is fixed once leastRuns runs have got there, or the mutants of leastTurns turns have.
	leastRuns, leastTurns = 300, 12
	// It is looked at again when the campaign has grown older by one part in recheckParts.
	recheckParts = 8
	// maxDoubts is how many are watched at once.
	maxDoubts = 64
)

// Doubt is a branch to watch, and a counter that the runs hit which get there.
type Doubt struct {
	Branch  cfg.Node
	Counter abi.Counter
}

type visit struct {
	site   uint32
	number uint16
}

type operands [2][8]byte

type branch struct {
	first       map[visit]operands // nil once it moves
	runs, turns int
	due         time.Duration
}

// Record is one worker's.
type Record struct {
	clock    clock.Clock
	branches map[cfg.Node]*branch
	doubts   []Doubt // the latest last
}

// New returns a record that knows nothing.
func New(c clock.Clock) *Record { return &Record{clock: c, branches: map[cfg.Node]*branch{}} }

func (r *Record) of(n cfg.Node) *branch {
	if r.branches[n] == nil {
		r.branches[n] = &branch{first: map[visit]operands{}}
	}
	return r.branches[n]
}

// Verdict returns that on a branch.
func (r *Record) Verdict(n cfg.Node) Verdict {
	switch b := r.branches[n]; {
	case b == nil:
		return Unknown
	case b.first == nil:
		return Moves
	case b.runs >= leastRuns || b.runs > 0 && b.turns >= leastTurns:
		return Fixed
	}
	return Unknown
}

// Doubt asks for a branch to be watched, unless that is not due.
func (r *Record) Doubt(d Doubt) {
	if r.isDue(d.Branch) && !slices.Contains(r.doubts, d) {
		r.doubts = append(r.doubts[max(len(r.doubts)+1-maxDoubts, 0):], d)
	}
}

func (r *Record) isDue(n cfg.Node) bool {
	b := r.branches[n]
	return b == nil || b.first != nil && r.clock.Now() >= b.due
}

// Doubts returns the branches that are to be watched now.
func (r *Record) Doubts() []Doubt {
	r.doubts = slices.DeleteFunc(r.doubts, func(d Doubt) bool { return !r.isDue(d.Branch) })
	return r.doubts
}

// NoteRun takes in what a branch's comparisons logged in one run. Each visit is set against the same one of other runs,
// as a counter that goes through a loop is no more the input's than a constant is. It reports whether this is the first run to move it.
func (r *Record) NoteRun(n cfg.Node, log []abi.Compare) bool {
	b := r.of(n)
	if len(log) > 0 {
		b.runs++
	}
	for i := 0; i < len(log) && b.first != nil; i++ {
		key, seen := visit{log[i].Site, log[i].Visit}, operands{}
		copy(seen[0][:], log[i].A[:log[i].Size])
		copy(seen[1][:], log[i].B[:log[i].Size])
		if first, known := b.first[key]; !known {
			b.first[key] = seen
		} else if first != seen {
			b.first = nil
			return true
		}
	}
	return false
}

// NoteTurn says that a turn's worth of mutants was watched.
func (r *Record) NoteTurn(n cfg.Node) {
	b, now := r.of(n), r.clock.Now()
	b.turns++
	if b.runs >= leastRuns || b.turns >= leastTurns {
		b.due = now + now/recheckParts
	}
}

// NoteMoved says that a change of the input was seen to change a branch's operands.
func (r *Record) NoteMoved(n cfg.Node) { r.of(n).first = nil }
