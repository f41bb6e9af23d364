package trampolines

import (
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// JumpMap gives, for each byte of a stretch of code, the 32-bit distance from Start to where a jump there should go.
type JumpMap struct {
	Start, Size uint64
	Table       uint64
}

// ComputedJump makes an indirect jump that may stay inside its function: to
// the copy of its destination if a map has one, and otherwise, logged, to the destination itself.
//
// An interpreter makes one for each of its instructions, so the usual case is short. That is a jump within the first
// map, with the flags dead, in a function that makes calls and so has no red zone to keep.
//
//	mov %rax, -16(%rsp);  mov %rcx, -24(%rsp);  mov destination, %rax
//	lea start(%rip), %rcx;  sub %rcx, %rax;  cmp $size, %rax;  jae slow
//	movslq table-start(%rcx,%rax,4), %rax;  add %rcx, %rax;  mov %rax, -8(%rsp)
//	mov -16(%rsp), %rax;  mov -24(%rsp), %rcx;  jmp *-8(%rsp)
func (p Probes) ComputedJump(block uint32, slot int, destination asm.Operand, maps []JumpMap, live x86.Flags, leaf bool) SlowPath {
	if leaf || live != 0 || len(maps) == 0 {
		return p.anyComputedJump(block, slot, destination, maps, live, leaf)
	}
	m, slow, pad := maps[0], p.NewLabel(), asm.Padding{Of: p.Assembler}
	mapped, savedRAX, savedRCX := asm.Stack(-wordSize), asm.Stack(-2*wordSize), asm.Stack(-3*wordSize)
	restore := func() {
		p.Load(8, x86.RAX, savedRAX)
		p.Load(8, x86.RCX, savedRCX)
	}
	p.Store(8, savedRAX, x86.RAX)
	p.Store(8, savedRCX, x86.RCX)
	if destination.Register() != x86.RAX {
		p.Load(8, x86.RAX, destination)
	}
	p.Lea(x86.RCX, at(m.Start))
	p.Sub(x86.RAX, asm.Reg(x86.RCX))
	end := pad.Fence()
	p.CompareConstant(asm.Reg(x86.RAX), int32(m.Size))
	p.Branch(x86.AboveEqual, slow, false)
	p.Bind(end)
	p.LoadSigned(x86.RAX, asm.Mem(x86.Mem{Base: x86.RCX, Index: x86.RAX, Shift: 2, Disp: int32(m.Table - m.Start)}))
	p.Add(x86.RAX, asm.Reg(x86.RCX))
	p.Store(8, mapped, x86.RAX)
	restore()
	end = pad.Fence()
	p.JumpThrough(mapped)
	p.Bind(end)
	return func() {
		p.Bind(slow)
		restore()
		p.anyComputedJump(block, slot, destination, maps[1:], live, leaf)()
	}
}

// anyComputedJump serves every case. Its last step needs a place for the address.
// In a function that makes no calls the red zone is in use, so a return does the jump, slowly.
func (p Probes) anyComputedJump(
	block uint32, slot int, destination asm.Operand, maps []JumpMap, live x86.Flags, leaf bool,
) SlowPath {
	pushed := int32(abi.RedZone + 24)
	p.MoveStack(-abi.RedZone - 8)
	p.Push(asm.Reg(x86.RAX))
	p.Push(asm.Reg(x86.RCX))
	if live != 0 {
		p.PushFlags()
		pushed += 8
	}
	p.Load(8, x86.RAX, destination.Pushed(pushed))
	found, rax, rcx := p.NewLabel(), asm.Reg(x86.RAX), asm.Reg(x86.RCX)
	for _, m := range maps {
		next := p.NewLabel()
		p.Lea(x86.RCX, at(m.Start))
		p.Sub(x86.RAX, rcx)
		p.CompareConstant(rax, int32(m.Size))
		p.Branch(x86.AboveEqual, next, false)
		p.Lea(x86.RCX, at(m.Table))
		p.LoadSigned(x86.RAX, asm.Mem(x86.Mem{Base: x86.RCX, Index: x86.RAX, Shift: 2}))
		p.Lea(x86.RCX, at(m.Start))
		p.Add(x86.RAX, rcx)
		p.Branch(asm.Always, found, false)
		p.Bind(next)
		p.Add(x86.RAX, rcx)
	}
	slow := p.LogJump(block, slot, rax)
	p.Bind(found)
	if live != 0 {
		p.PopFlags()
	}
	p.Pop(x86.RCX)
	if leaf {
		p.Store(8, asm.Stack(8), x86.RAX)
		p.Pop(x86.RAX)
		p.ReturnAndPop(abi.RedZone)
		return slow
	}
	p.Store(8, asm.Stack(abi.RedZone+8), x86.RAX)
	p.Pop(x86.RAX)
	p.MoveStack(abi.RedZone + 8)
	p.JumpThrough(asm.Stack(-8))
	return slow
}
