package trampolines

import (
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

const (
	wordSize = 8
	// accessSizeShift is where a probe's tag holds the size of its access. heap/heap.h has the same number.
	accessSizeShift = 8
)

// CheckAccess is CheckAccessFrom for an address that was computed from its base register.
func (p Probes) CheckAccess(m x86.Mem, size int, access uint32, live x86.Flags) SlowPath {
	return p.CheckAccessFrom(x86.Mem{Base: m.Base, Index: x86.NoReg}, m, size, access, live)
}

// CheckAccessFrom tests the shadow of size bytes at m, which gs and a 32-bit address select with no spare register.
// Memory outside the heap may share a shadow byte with it; the slow path tells them apart.
//
//	addr32 cmp $0, %gs:m;  jne slow
//
// Where flags are live, the shadow is loaded into rcx and tested with jrcxz.
// The address is the sum of a pointer and an offset, and part is either of the two. A report blames the pointer's block.
func (p Probes) CheckAccessFrom(part, m x86.Mem, size int, access uint32, live x86.Flags) SlowPath {
	width := wordSize
	for width > size {
		width /= 2
	}
	// No access is wider than a red zone and two tests, so its first and last bytes decide.
	offsets := []int{0}
	if size > width {
		offsets = append(offsets, size-width)
	}
	slow := p.NewLabel()
	for _, offset := range offsets {
		shadow := m
		shadow.Disp += int32(offset)
		shadow.Prefix = x86.SegGS | x86.AddrSize
		p.testShadow(asm.Mem(shadow), width, live, slow)
	}
	back := p.Here()
	return func() {
		p.Bind(slow)
		if live != 0 {
			p.restoreRCX()
		}
		p.askAllocator(uint32(size)<<accessSizeShift|access, addressOf(m), addressOf(part), back)
	}
}

// testShadow goes to slow if any of the bytes is set. If flags are live, it gets there with rcx still saved.
func (p Probes) testShadow(shadow asm.Operand, width int, live x86.Flags, slow asm.Label) {
	if live == 0 {
		p.CompareZero(width, shadow)
		p.Branch(x86.NotEqual, slow, false)
		return
	}
	p.skipRedZone()
	p.Push(asm.Reg(x86.RCX))
	p.Load(width, x86.RCX, shadow)
	p.BranchIfRCX(slow)
	p.restoreRCX()
}

func (p Probes) restoreRCX() {
	p.Pop(x86.RCX)
	p.MoveStack(abi.RedZone)
}

func addressOf(m x86.Mem) Argument {
	return Argument{Operand: asm.Mem(m), Size: wordSize, Address: true}
}

// CheckString checks the bytes that a repeated string instruction will touch through reg.
func (p Probes) CheckString(reg x86.Reg, shift uint8, access uint32) {
	back := p.NewLabel()
	size := addressOf(x86.Mem{Base: x86.NoReg, Index: x86.RCX, Shift: shift})
	p.askAllocator(access, Argument{Operand: asm.Reg(reg), Size: wordSize}, size, back)
	p.Bind(back)
}

// askAllocator has an access checked to the byte. On an error the runtime returns past the jump, to the trap.
func (p Probes) askAllocator(tag uint32, addr, value Argument, back asm.Label) {
	p.pushArguments(tag, addr, value)
	p.callRuntime(p.Header.HeapHook)
	p.Branch(asm.Always, back, true)
	p.Trap()
}
