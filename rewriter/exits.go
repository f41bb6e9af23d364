package rewriter

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/lift"
)

// emitExit writes a block's last instruction, and whatever takes control on from it.
func (e *emitter) emitExit(id, end cfg.BlockID, in *instruction) {
	b, flow := &e.Blocks[id], in.Flow()
	following := id + 1
	if following == end {
		following = cfg.NoBlock
	}
	next := in.Next(in.addr)
	switch {
	case flow == x86.Branch:
		e.emitBranch(id, following, in)
		return
	case flow == x86.Loop:
		otherwise := e.p.NewLabel()
		e.clearStart(id, in)
		e.p.MoveLoop(&in.Inst, in.code, otherwise)
		e.takeEdge(id, 0, cfg.NoBlock)
		e.p.Bind(otherwise)
		e.takeEdge(id, 1, following)
		return
	case lift.ReadsOwnAddress(&in.Inst):
		e.pushAddress(next)
	case b.Exit.IsCall():
		e.emitCall(id, in)
	case flow == x86.Syscall:
		e.clearStart(id, in)
		e.insert(in.addr, e.p.BeforeSyscall)
		e.move(in)
	case b.Exit == cfg.JumpImport:
		e.beforeImport(id, in)
		e.transfer(id, in, e.p.JumpThrough, func(to asm.Symbol) { e.p.BranchOut(asm.Always, to) })
		return
	case b.Exit == cfg.JumpComputed:
		e.clearStart(id, in)
		through := asm.OperandOf(&in.Inst, in.addr)
		e.later(in.addr, e.p.ComputedJump(uint32(id), e.jumpSlots[id], through, e.jumpMaps[e.id], in.live, !e.d.HasCalls))
		return
	case b.Exit == cfg.JumpIndirect:
		e.insert(in.addr, func() {
			e.p.Nop(asm.JumpSize - e.p.Since(e.body(id)))
			e.later(in.addr, e.p.LogJump(uint32(id), e.jumpSlots[id], asm.OperandOf(&in.Inst, in.addr)))
		})
		e.move(in)
		return
	case b.Exit == cfg.Jump && in.goesThroughRegister():
		e.move(in)
		return
	case b.Exit == cfg.Jump && (flow == x86.Jump || flow == x86.JumpIndirect):
		e.jump(asm.Always, b.Succs[0], following)
		return
	default:
		e.move(in)
		if flow != x86.Next && flow != x86.Halt {
			return
		}
	}
	switch {
	case len(b.Succs) > 0:
		e.jump(asm.Always, b.Succs[0], following)
	case following == cfg.NoBlock || uint64(e.Blocks[following].Addr) != next:
		// Control is not expected here. If it comes all the same, the original goes on.
		e.p.BranchOut(asm.Always, asm.Symbol(next))
	}
}

// goesThroughRegister reports whether a call or a jump depends on a register.
// The lifter may have worked out where it goes, but the copy does not rely on that.
func (in *instruction) goesThroughRegister() bool {
	flow := in.Flow()
	return (flow == x86.CallIndirect || flow == x86.JumpIndirect) && !in.RIPRelative()
}

// clearStart keeps an instruction out of the bytes that a campaign may patch.
func (e *emitter) clearStart(id cfg.BlockID, in *instruction) {
	if missing := asm.JumpSize - e.p.Since(e.body(id)); missing > 0 {
		e.insert(in.addr, func() { e.p.Nop(missing) })
	}
}

// jump goes to a block if cond holds. It writes nothing for a plain jump to the block that follows.
func (e *emitter) jump(cond x86.Cond, to, following cfg.BlockID) {
	switch {
	case cond == asm.Always && to == following:
	case e.Blocks[to].Func == e.id:
		e.p.Branch(cond, e.label(to), false)
	default:
		e.p.BranchOut(cond, blockSymbol|asm.Symbol(to))
	}
}

// takeEdge counts one of a branch's edges, if it has a counter, and goes to its destination.
func (e *emitter) takeEdge(id cfg.BlockID, edge int, following cfg.BlockID) {
	to := e.Blocks[id].Succs[edge]
	e.count(e.counters[id].edges[edge], e.LiveIn[to])
	e.jump(asm.Always, to, following)
}

func (e *emitter) emitBranch(id, following cfg.BlockID, in *instruction) {
	if missing := asm.JumpSize - asm.ShortJumpSize - e.p.Since(e.body(id)); missing > 0 {
		e.insert(in.addr, func() { e.p.Nop(missing) })
	}
	switch taken := e.Blocks[id].Succs[0]; {
	case e.counters[id].edges[0] == none:
		e.jump(in.Cond(), taken, following)
	case taken <= id && taken >= e.f.Entry: // a loop, whose edge is likely taken, keeps to one jump a turn
		otherwise := e.p.NewLabel()
		e.p.Branch(in.Cond().Not(), otherwise, false)
		e.takeEdge(id, 0, cfg.NoBlock)
		e.p.Bind(otherwise)
	case e.hasRoomBefore(taken):
		e.leadIns[taken] = leadIn{e.p.NewLabel(), e.counters[id].edges[0]}
		e.p.Branch(in.Cond(), e.leadIns[taken].label, false)
	default:
		edge := e.p.NewLabel()
		e.p.Branch(in.Cond(), edge, false)
		e.later(in.addr, func() {
			e.p.Bind(edge)
			e.takeEdge(id, 0, cfg.NoBlock)
		})
	}
	e.takeEdge(id, 1, following)
}

// leadIn is an edge's counter that lies just before its destination, which saves the edge a second jump.
type leadIn struct {
	label   asm.Label
	counter int32
}

// hasRoomBefore reports whether nothing falls into a later block of this function.
func (e *emitter) hasRoomBefore(id cfg.BlockID) bool {
	if _, taken := e.leadIns[id]; taken || id <= e.f.Entry || id >= e.f.End || e.Blocks[id].Size == 0 {
		return false
	}
	before := &e.Blocks[id-1]
	return before.Exit == cfg.Return || before.Exit == cfg.Switch || before.Exit == cfg.Jump && before.Succs[0] != id
}

func (e *emitter) emitCall(id cfg.BlockID, in *instruction) {
	b := &e.Blocks[id]
	e.clearStart(id, in)
	if b.Exit == cfg.Call && in.goesThroughRegister() {
		e.move(in)
	} else if b.Exit == cfg.Call {
		e.p.Call(blockSymbol | asm.Symbol(b.Callee))
	} else {
		e.beforeImport(id, in)
		e.transfer(id, in, e.p.CallThrough, e.p.Call)
	}
	if e.isOpaque(b) {
		e.insert(in.Next(in.addr), e.p.EndOpaqueCall)
	} else {
		e.anchor(in.Next(in.addr))
	}
}

func (e *emitter) beforeImport(id cfg.BlockID, in *instruction) {
	b := &e.Blocks[id]
	if b.Exit != cfg.CallIndirect && e.Imports[b.Callee].Name == "dlopen" && len(e.set.libraries) > 0 {
		e.clearStart(id, in)
		e.insert(in.addr, e.p.BeforeDlopen)
	}
}

// transfer repeats a call or jump that does not go to a known block. It skips a PLT stub that only jumps on.
func (e *emitter) transfer(id cfg.BlockID, in *instruction, through func(asm.Operand), direct func(asm.Symbol)) {
	if flow := in.Flow(); flow != x86.Call && flow != x86.Jump {
		e.move(in)
		return
	}
	target := in.Target(in.addr)
	var stub x86.Inst
	at := target
	if stub.Decode(e.Image.At(at)) && stub.IsEndbr() {
		at = stub.Next(at)
	}
	if stub.Decode(e.Image.At(at)) && stub.Flow() == x86.JumpIndirect && stub.RIPRelative() {
		through(e.shortCut(id, in, asm.OperandOf(&stub, at)))
	} else {
		direct(asm.Symbol(target))
	}
}

// shortCut serves a library that calls its own function through the PLT. Unless another
// module has replaced that function, the call goes straight to its copy. The PLT may spoil r11 and the flags too.
//
//	lea original(%rip), %r11;  cmp slot(%rip), %r11;  lea copy(%rip), %r11;  cmovne slot(%rip), %r11
func (e *emitter) shortCut(id cfg.BlockID, in *instruction, slot asm.Operand) asm.Operand {
	b := &e.Blocks[id]
	if b.Exit == cfg.CallIndirect {
		return slot
	}
	own, defined := e.Exports[e.Imports[b.Callee].Name]
	if !defined {
		return slot
	}
	e.insert(in.addr, func() {
		e.p.Lea(x86.R11, asm.At(asm.Symbol(e.Blocks[own].Addr)))
		e.p.Compare(8, x86.R11, slot)
		e.p.Lea(x86.R11, asm.At(blockSymbol|asm.Symbol(own)))
		e.p.LoadIf(x86.NotEqual, x86.R11, slot)
	})
	return asm.Reg(x86.R11)
}

// pushAddress stands in for a call that is made to learn an address, which must stay the original's.
func (e *emitter) pushAddress(addr uint64) {
	e.p.MoveStack(-8)
	e.p.Store(8, asm.Stack(-8), x86.RAX)
	e.p.Lea(x86.RAX, asm.At(asm.Symbol(addr)))
	e.p.Store(8, asm.Stack(0), x86.RAX)
	e.p.Load(8, x86.RAX, asm.Stack(-8))
}
