package lift

import "github.com/sieverw/sieverw/internal/amd64/x86"

// Code that is built with -mcmodel=large makes every call through a register, which it has set in one of these ways:
//
//	movabs $f, %rax
//	movabs $f@GOTOFF, %rax;  add %rbx, %rax          rbx holds the address of the GOT
//	movabs $f@GOT, %rax;     mov (%rbx,%rax), %rax
//
// The copy still makes the call through the register, so a mistake here changes nothing that the program does.

// held is what a register or a slot on the stack is found to hold.
type held struct {
	kind heldKind
	addr uint64
}

type heldKind uint8

const (
	heldUnknown heldKind = iota
	heldAddress          // addr
	heldOffset           // the distance from the GOT to addr
	heldEntry            // the word at addr, in the GOT
)

// maxSteps is how many instructions back, not counting moves, a value is followed: sum, load, spill, reload, constant.
const maxSteps = 6

// farDestination says where a call or a jump through such a register goes.
func (e *explorer) farDestination(in *inst) destination {
	if !e.large {
		return destination{}
	}
	switch h := e.operand(e.at(in.addr), maxSteps); {
	case h.kind == heldEntry:
		return e.through(h.addr)
	case h.kind != heldAddress:
	case e.inPLT(h.addr):
		return destination{kind: toImport, name: e.im.ImportAt(h.addr)}
	case e.im.InText(h.addr) && (h.addr == e.u.entry || !e.isOwnLabel(in, h.addr)):
		return destination{kind: toCode, addr: h.addr}
	}
	return destination{}
}

// isOwnLabel tells a jump inside the function from a call or a tail call.
func (e *explorer) isOwnLabel(in *inst, addr uint64) bool {
	return in.Flow() == x86.JumpIndirect && e.u.partAt(addr) >= 0
}

// operand returns what the ModRM operand of instruction i holds.
func (e *explorer) operand(i int32, steps int) held {
	in := &e.insts[i]
	if !in.HasMem() {
		return e.register(i, in.RM(), steps)
	}
	m := in.Mem()
	if slot, ok := e.stackOffset(in); ok && m.Index == x86.NoReg {
		return e.spilled(i, slot, steps)
	}
	if m.Disp != 0 || m.Shift != 0 || m.Prefix != 0 || !isRegister(m.Base) {
		return held{}
	}
	at := e.register(i, m.Base, steps)
	if m.Index != x86.NoReg {
		at = sum(at, e.register(i, m.Index, steps))
	}
	if at.kind != heldAddress {
		return held{}
	}
	return held{heldEntry, at.addr}
}

// sum takes whatever is added to a distance from the GOT for the address of the GOT.
func sum(a, b held) held {
	switch {
	case a.kind == heldOffset && b.kind == heldUnknown:
		return held{heldAddress, a.addr}
	case b.kind == heldOffset && a.kind == heldUnknown:
		return held{heldAddress, b.addr}
	}
	return held{}
}

// agreed returns the value that all the instructions give, if there is one.
func agreed(instructions []int32, valueOf func(int32) held) held {
	var all held
	for n, i := range instructions {
		h := valueOf(i)
		if h.kind == heldUnknown || n > 0 && h != all {
			return held{}
		}
		all = h
	}
	return all
}

// register returns what a register holds when instruction i starts.
func (e *explorer) register(i int32, reg x86.Reg, steps int) held {
	if steps == 0 {
		return held{}
	}
	definitions, complete := e.reaching(i, reg)
	if !complete {
		return held{}
	}
	return agreed(definitions, func(def int32) held { return e.result(def, steps-1) })
}

// result returns what instruction i computes.
func (e *explorer) result(i int32, steps int) held {
	in := &e.insts[i]
	if addr, ok := e.im.FromGOT(in.addr, &in.Inst); ok {
		return held{heldOffset, addr}
	}
	if a, b, ok := sumOperands(&in.Inst); ok {
		return sum(e.register(i, a, steps), e.register(i, b, steps))
	}
	switch {
	case in.IsMoveAbsolute() && e.im.Fixed():
		return held{heldAddress, uint64(in.Imm)}
	case in.IsAddToRegister() && in.Wide():
		return sum(e.register(i, in.Reg(), steps), e.operand(i, steps))
	case in.IsLoad() && in.Wide():
		return e.operand(i, steps)
	}
	return held{}
}

// stackOffset returns where in the frame a memory operand lies, counted from the return address.
func (e *explorer) stackOffset(in *inst) (int32, bool) {
	switch base := in.Mem().Base; {
	case !in.HasMem():
	case base == x86.RSP && in.height != unknownHeight:
		return in.Disp - int32(in.height), true
	case base == x86.RBP && e.frame == wordSize: // as the usual prologue leaves it
		return in.Disp - wordSize, true
	}
	return 0, false
}

// spilled returns what a slot on the stack holds when instruction i starts.
func (e *explorer) spilled(i, slot int32, steps int) held {
	if steps == 0 {
		return held{}
	}
	h := agreed(e.storesTo(i, slot), func(store int32) held {
		if in := &e.insts[store]; in.IsStore() && in.Wide() {
			return e.register(store, in.Reg(), steps-1)
		}
		return held{}
	})
	// Compilers spill the addresses of imports, but programs seldom keep those in variables.
	if h.kind == heldAddress && e.im.InText(h.addr) && !e.inPLT(h.addr) && e.mayBeVariable(slot) {
		return held{}
	}
	return h
}

// storesTo returns the stores whose value can be in a slot when instruction i starts.
func (e *explorer) storesTo(i, slot int32) []int32 {
	var stores []int32
	seen := map[int32]bool{}
	for work := []int32{i}; len(work) > 0; {
		last := work[len(work)-1]
		work = work[:len(work)-1]
		if e.insts[last].addr == e.u.entry || len(seen) >= maxSearch || !e.charge(1) {
			return nil
		}
		for p := e.insts[last].preds; p >= 0 && e.charge(1); p = e.preds[p].next {
			before := e.preds[p].inst
			if seen[before] {
				continue
			}
			seen[before] = true
			in := &e.insts[before]
			if offset, onStack := e.stackOffset(in); onStack && offset == slot && in.StoresToOperand() {
				stores = append(stores, before)
			} else {
				work = append(work, before)
			}
		}
	}
	return stores
}

// mayBeVariable reports whether others may change a slot: the function takes its address, or that of one below it.
func (e *explorer) mayBeVariable(slot int32) bool {
	e.charge(len(e.insts))
	for i := range e.insts {
		in := &e.insts[i]
		if _, from, ok := in.MovedRegister(); ok && from == x86.RSP && -int32(in.height) <= slot {
			return true
		}
		if offset, onStack := e.stackOffset(in); onStack && in.IsLea() && offset <= slot && in.Reg() != x86.RSP {
			return true
		}
	}
	return false
}
