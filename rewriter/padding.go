package rewriter

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// A copy needs padding to make room for hooks, and to keep jumps off the ends of the processor's windows.
// A prefix costs nothing to run, so nops are the last resort. The original's padding served other addresses, and is left out.

// stretchReach is how near its block's end an instruction must be to take prefixes. Those before are seldom needed.
const stretchReach = 24

// emitPlain copies an instruction after which control goes on.
func (e *emitter) emitPlain(id cfg.BlockID, in *instruction) {
	b, next := &e.Blocks[id], in.Next(in.addr)
	switch {
	case in.isNop() && in.addr != uint64(b.Addr):
		e.anchor(in.addr)
		e.anchor(next)
	case in.takesPrefixes() && uint64(b.Addr)+uint64(b.Size)-next < stretchReach && e.tables[in.addr] == nil:
		e.pad.Stretch(int(in.Len), e.missingRoom(id, in))
		e.move(in)
		e.looseAnchor(next)
	default:
		e.move(in)
	}
}

// emitCondition copies the instruction that a block's branch fuses with. The branch closes the fence.
func (e *emitter) emitCondition(in *instruction) {
	e.openFenceAt(in.addr)
	e.move(in)
}

// moveTransfer copies a return, or a call or jump that is not direct.
func (e *emitter) moveTransfer(in *instruction) {
	e.openFenceAt(in.addr)
	e.move(in)
	e.closeFence()
}

// missingRoom returns how many bytes a block lacks for a hook, counting on from one of its instructions.
func (e *emitter) missingRoom(id cfg.BlockID, from *instruction) int {
	size := e.p.Since(e.body(id))
	if size >= asm.JumpSize {
		return 0
	}
	for i := range e.insts {
		if in := &e.insts[i]; in.addr >= from.addr && in.Flow() == x86.Next && !in.isNop() {
			size += int(in.Len)
		}
	}
	return e.roomBefore(id) - size
}

// roomBefore returns how many bytes a block needs before its transfer, or in all if it has none.
func (e *emitter) roomBefore(id cfg.BlockID) int {
	switch flow := e.insts[len(e.insts)-1].Flow(); {
	case flow == x86.Branch && e.counters[id].edges[1] == none:
		return asm.JumpSize - asm.ShortJumpSize
	case flow == x86.Branch, flow == x86.Jump, flow == x86.Return, e.Blocks[id].Exit == cfg.Switch:
		return 0 // a counter follows, or bytes that are never run
	}
	return asm.JumpSize
}

// openFence starts to keep what follows within one window, unless that has begun.
func (e *emitter) openFence() {
	if !e.fenced {
		e.fenced = true
		e.fenceEnd = e.pad.Fence()
	}
}

// openFenceAt is openFence before an instruction whose place must be known, as it may fault or get a hook.
func (e *emitter) openFenceAt(addr uint64) {
	e.looseAnchor(addr)
	e.openFence()
	e.looseAnchor(addr)
}

func (e *emitter) closeFence() {
	if e.fenced {
		e.p.Bind(e.fenceEnd)
	}
	e.fenced = false
}

// isNop leaves out int3, which also serves as padding.
func (in *instruction) isNop() bool { return in.IsPadding() && !in.Is(trap) }

func (in *instruction) takesPrefixes() bool {
	const opInterrupt = 0xcd
	special := in.Prefix&^x86.OpSize != 0 && in.Map != 1 || in.Prefix&(x86.SegFS|x86.SegGS) != 0
	return !special && !in.IsPadding() && !in.IsEndbr() && !in.Is(opInterrupt)
}

// fusesWith reports whether a processor may decode the instruction and the next as one.
func (in *instruction) fusesWith(next *instruction) bool {
	_, kills := in.FlagEffects()
	return next.Flow() == x86.Branch && in.Map == 0 && kills != 0 && (!in.HasMem() || in.ImmLen == 0)
}
