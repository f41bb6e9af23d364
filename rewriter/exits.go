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
		e.moveTransfer(in)
		return
	case b.Exit == cfg.Switch:
		e.moveTransfer(in)
		e.emitCases(id, in)
		return
	case flow == x86.Return, b.Exit == cfg.Jump && in.goesThroughRegister():
		e.moveTransfer(in)
		return
	case b.Exit == cfg.Jump && (flow == x86.Jump || flow == x86.JumpIndirect):
		e.jump(asm.Always, b.Succs[0], following)
		return
	case flow == x86.Next:
		e.emitPlain(id, in)
	default:
		e.move(in)
		if flow != x86.Halt {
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
		e.branch(cond, e.label(to), false)
	default:
		e.openFence()
		e.p.BranchOut(cond, blockSymbol|asm.Symbol(to))
		e.closeFence()
	}
}

func (e *emitter) branch(cond x86.Cond, to asm.Label, long bool) {
	e.openFence()
	e.p.Branch(cond, to, long)
	e.closeFence()
}

// takeEdge counts one of a branch's edges, if it has a counter, and goes to its destination.
func (e *emitter) takeEdge(id cfg.BlockID, edge int, following cfg.BlockID) {
	to := e.Blocks[id].Succs[edge]
	e.count(e.counters[id].edges[edge], e.LiveIn[to])
	e.jump(asm.Always, to, following)
}

func (e *emitter) emitBranch(id, following cfg.BlockID, in *instruction) {
	// A long branch leaves room for a hook at less cost than a nop.
	long := e.p.Since(e.body(id)) < e.roomBefore(id)
	taken, counter := e.Blocks[id].Succs[0], e.counters[id].edges[0]
	switch lead, hasLead := e.leadInOf(edge{id, taken}); {
	case counter == none && e.Blocks[taken].Func == e.id:
		e.branch(in.Cond(), e.label(taken), long)
	case counter == none:
		e.jump(in.Cond(), taken, following)
	case hasLead:
		e.branch(in.Cond(), lead, long)
	case taken <= id && taken >= e.f.Entry: // a branch back is likely taken, and so keeps to one jump
		otherwise := e.p.NewLabel()
		e.branch(in.Cond().Not(), otherwise, false)
		e.takeEdge(id, 0, cfg.NoBlock)
		e.p.Bind(otherwise)
	default:
		e.branch(in.Cond(), e.detour(in.addr, counter, taken), long)
	}
	e.takeEdge(id, 1, following)
}

// emitCases gives each counted edge of a switch a place for its table to lead to.
func (e *emitter) emitCases(id cfg.BlockID, in *instruction) {
	for _, to := range e.Blocks[id].Succs {
		counter, counted := e.cases[edge{id, to}]
		if !counted {
			continue
		}
		label, hasLead := e.leadInOf(edge{id, to})
		if !hasLead {
			label = e.detour(in.addr, counter, to)
		}
		e.caseLabels = append(e.caseLabels, caseLabel{edge{id, to}, label})
	}
}

// detour returns a way to a block by a counter that lies among the slow paths.
func (e *emitter) detour(from uint64, counter int32, to cfg.BlockID) asm.Label {
	label := e.p.NewLabel()
	e.later(from, func() {
		e.pad.Gap()
		e.p.Bind(label)
		e.count(counter, e.LiveIn[to])
		e.jump(asm.Always, to, cfg.NoBlock)
	})
	return label
}

func (e *emitter) emitCall(id cfg.BlockID, in *instruction) {
	b := &e.Blocks[id]
	e.clearStart(id, in)
	switch {
	case b.Exit != cfg.Call:
		e.beforeImport(id, in)
		e.transfer(id, in, e.p.CallThrough, e.p.Call)
	case in.goesThroughRegister():
		e.moveTransfer(in)
	default:
		e.openFenceAt(in.addr)
		e.p.Call(blockSymbol | asm.Symbol(b.Callee))
		e.closeFence()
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
		e.moveTransfer(in)
		return
	}
	target := in.Target(in.addr)
	slot, jumpsOn := e.slotOfStub(target)
	own, isOwn := e.ownCallee(&e.Blocks[id])
	e.openFenceAt(in.addr)
	switch {
	case !jumpsOn:
		direct(asm.Symbol(target))
	case isOwn && e.gates[own] == slot:
		direct(gateSymbol | asm.Symbol(own))
	default:
		through(asm.At(asm.Symbol(slot)))
	}
	e.closeFence()
}

// pushAddress stands in for a call that is made to learn an address, which must stay the original's.
func (e *emitter) pushAddress(addr uint64) {
	e.p.MoveStack(-8)
	e.p.Store(8, asm.Stack(-8), x86.RAX)
	e.p.Lea(x86.RAX, asm.At(asm.Symbol(addr)))
	e.p.Store(8, asm.Stack(0), x86.RAX)
	e.p.Load(8, x86.RAX, asm.Stack(-8))
}
