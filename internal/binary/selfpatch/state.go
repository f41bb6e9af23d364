package selfpatch

import (
	"maps"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// taint is the set of addresses that a value may have been computed from.
type taint uint8

// The low six bits stand for the function's arguments.
const (
	fromCode      taint = 1 << 6 // an address in the file's code
	fromVariable  taint = 1 << 7 // what a variable held, which is not known to be such an address
	fromArguments taint = fromCode - 1
)

var arguments = [...]x86.Reg{x86.RDI, x86.RSI, x86.RDX, x86.RCX, x86.R8, x86.R9}

// value is what is known of a register or a slot on the stack.
type value struct {
	taint  taint
	known  bool // it is the number
	number int32
	pages  taint  // of the address that was divided to give it, and that a product gives back
	table  uint64 // the static data that it points into, give or take an index, or 0
}

func (v value) join(other value) value {
	if !other.known || other.number != v.number {
		v.known, v.number = false, 0
	}
	v.table = max(v.table, other.table)
	v.taint |= other.taint
	return v
}

// slot is a place on the stack, counted from the return address.
type slot int32

// maxSlots bounds what is copied for each block.
const maxSlots = 32

type state struct {
	registers [16]value
	slots     map[slot]taint // shared between states, and so replaced, never changed
	height    slot           // how far the stack has grown
	reached   bool
}

func entryState() state {
	s := state{reached: true, slots: map[slot]taint{0: fromCode}}
	for i, r := range arguments {
		s.registers[r].taint = 1 << i
	}
	return s
}

func (s *state) store(at slot, t taint) {
	if s.slots[at] == t || len(s.slots) >= maxSlots && s.slots[at] == 0 {
		return
	}
	slots := make(map[slot]taint, len(s.slots)+1)
	maps.Copy(slots, s.slots)
	slots[at] = t
	if t == 0 {
		delete(slots, at)
	}
	s.slots = slots
}

// join takes in another way to the same block.
func (s *state) join(other *state) {
	if !s.reached {
		*s = *other
		return
	}
	for r := range s.registers {
		s.registers[r] = s.registers[r].join(other.registers[r])
	}
	for at, t := range other.slots {
		s.store(at, s.slots[at]|t)
	}
}

// passed turns a callee's taint into its caller's.
func (s *state) passed(t taint) taint {
	own := t &^ fromArguments
	for i, r := range arguments {
		if t&(1<<i) != 0 {
			own |= s.registers[r].taint
		}
	}
	return own
}
