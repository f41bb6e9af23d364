package diff

import (
	"github.com/sieverw/sieverw/cfg"
)

// tie is something about a function's surroundings that is likely to hold for its partner too.
type tie struct {
	kind     tieKind
	distance int64  // in a table, in bytes
	to       uint64 // a string's print, or a function's index in the old build
}

type tieKind uint8

const (
	calledBy tieKind = iota
	calls
	usesText
	besideText // in a table
	besideFunction
)

// tableReach is how many pointers on either side of a function's count as beside it.
const tableReach = 2

func (p pairing) tiesOf(b *build, f cfg.FuncID) (ties []tie) {
	toFunction := func(kind tieKind, distance int64, other cfg.FuncID) {
		if old := b.partner[other]; old != unpaired {
			if b == p.before {
				old = other
			}
			ties = append(ties, tie{kind, distance, uint64(old)})
		}
	}
	for _, caller := range b.callers[f] {
		toFunction(calledBy, 0, caller)
	}
	for _, callee := range b.callees[f] {
		toFunction(calls, 0, callee)
	}
	for _, id := range b.blocksOf(f) {
		for _, text := range b.prints[id].texts {
			ties = append(ties, tie{usesText, 0, text})
		}
	}
	slots := b.Slots()
	for _, own := range b.slotsOf[f] {
		for _, slot := range slots[max(own-tableReach, 0):min(own+tableReach+1, len(slots))] {
			distance := int64(slot.At - slots[own].At)
			if other, ok := b.functionAt(slot.Addr); ok {
				toFunction(besideFunction, distance, other)
			} else if text, ok := b.TextAt(slot.Addr); ok {
				ties = append(ties, tie{besideText, distance, printText(text)})
			}
		}
	}
	return ties
}

// relate notes who calls each function, and which tables hold it.
func (b *build) relate() {
	b.callers, b.slotsOf = make([][]cfg.FuncID, len(b.Funcs)), map[cfg.FuncID][]int{}
	for f, callees := range b.callees {
		for _, callee := range callees {
			b.callers[callee] = append(b.callers[callee], cfg.FuncID(f))
		}
	}
	for i, slot := range b.Slots() {
		if f, ok := b.functionAt(slot.Addr); ok {
			b.slotsOf[f] = append(b.slotsOf[f], i)
		}
	}
}
