package rewriter

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// A library calls the functions that it exports through its PLT, so that another module can replace them.
// Such a function's copy gets a gate, which these calls go to directly. It lets them in unless that has happened.

// findGates finds the functions that need a gate, and the slot that says whether each was replaced.
func (j *job) findGates() {
	j.gates = map[cfg.FuncID]uint64{}
	for i := range j.Blocks {
		b := &j.Blocks[i]
		own, isOwn := j.ownCallee(b)
		if !isOwn || j.gates[own] != 0 || b.Size == 0 {
			continue
		}
		last, addr := j.lastInstruction(b)
		if flow := last.Flow(); flow != x86.Call && flow != x86.Jump {
			continue
		}
		if slot, jumpsOn := j.slotOfStub(last.Target(addr)); jumpsOn {
			j.gates[own] = slot
		}
	}
}

// ownCallee returns the copied function of this module that has the name of the import that a block goes to.
func (j *job) ownCallee(b *cfg.Block) (cfg.FuncID, bool) {
	if b.Exit != cfg.CallImport && b.Exit != cfg.JumpImport {
		return 0, false
	}
	entry, defined := j.Exports[j.Imports[b.Callee].Name]
	if !defined {
		return 0, false
	}
	f := j.Blocks[entry].Func
	return f, j.Funcs[f].Entry == entry && j.isCopied(f) && j.LiveIn[entry] == 0
}

func (j *job) lastInstruction(b *cfg.Block) (in x86.Inst, addr uint64) {
	addr = uint64(b.Addr)
	for in.Decode(j.Image.At(addr)) && in.Next(addr) < uint64(b.Addr)+uint64(b.Size) {
		addr = in.Next(addr)
	}
	return in, addr
}

// slotOfStub returns the slot that the code at addr jumps through, if that is all it does.
func (j *job) slotOfStub(addr uint64) (slot uint64, jumpsOn bool) {
	var stub x86.Inst
	if stub.Decode(j.Image.At(addr)) && stub.IsEndbr() {
		addr = stub.Next(addr)
	}
	if stub.Decode(j.Image.At(addr)) && stub.Flow() == x86.JumpIndirect && stub.RIPRelative() {
		return stub.RIPTarget(addr), true
	}
	return 0, false
}

// emitGate writes the gate of the function in hand. It spoils r11 and the flags, as the PLT may.
//
//	lea original(%rip), %r11;  cmp slot(%rip), %r11;  jne replaced
func (e *emitter) emitGate(slot uint64) {
	through, replaced := asm.At(asm.Symbol(slot)), e.p.NewLabel()
	e.p.Lea(x86.R11, asm.At(asm.Symbol(e.f.Addr)))
	e.openFence()
	e.p.Compare(pointerSize, x86.R11, through)
	e.branch(x86.NotEqual, replaced, false)
	e.later(uint64(e.f.Addr), func() {
		e.p.Bind(replaced)
		e.p.JumpThrough(through)
	})
}
