package trampolines

import (
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// CheckAccess tests the shadow of size bytes at m, which gs and a 32-bit address select with no spare register.
// Memory outside the heap may share a shadow byte with it; the slow path tells them apart.
//
//	addr32 cmp $0, %gs:m;  jne slow
//
// Where flags are live, the shadow is loaded into rcx and tested with jrcxz.
func (p Probes) CheckAccess(m x86.Mem, size int, access uint32, live x86.Flags) SlowPath {
	width := 8
	for width > size {
		width /= 2
	}
	slow := p.NewLabel()
	var unwinds []asm.Label
	// No access is wider than a red zone and two tests, so its first and last bytes decide.
	for offset := 0; ; offset = size - width {
		shadow := m
		shadow.Disp, shadow.Prefix = m.Disp+int32(offset), x86.SegGS|x86.AddrSize
		if live == 0 {
			p.CompareZero(width, asm.Mem(shadow))
			p.Branch(x86.NotEqual, slow, false)
		} else {
			unwinds = append(unwinds, p.NewLabel())
			p.skipRedZone()
			p.Push(asm.Reg(x86.RCX))
			p.Load(width, x86.RCX, asm.Mem(shadow))
			p.BranchIfRCX(unwinds[len(unwinds)-1])
			p.Pop(x86.RCX)
			p.MoveStack(abi.RedZone)
		}
		if offset == size-width {
			break
		}
	}
	back := p.Here()
	return func() {
		for _, label := range unwinds {
			p.Bind(label)
		}
		if live != 0 {
			p.Pop(x86.RCX)
			p.MoveStack(abi.RedZone)
		}
		p.Bind(slow)
		p.checkRange(access, Argument{Operand: asm.Mem(m), Size: 8, Address: true}, Argument{Constant: int32(size)}, back)
	}
}

// CheckString checks the bytes that a repeated string instruction will touch through reg.
func (p Probes) CheckString(reg x86.Reg, shift uint8, access uint32) {
	back := p.NewLabel()
	size := Argument{Operand: asm.Mem(x86.Mem{Base: x86.NoReg, Index: x86.RCX, Shift: shift}), Size: 8, Address: true}
	p.checkRange(access, Argument{Operand: asm.Reg(reg), Size: 8}, size, back)
	p.Bind(back)
}

// checkRange asks the allocator. On an error the runtime returns past the jump, to the trap.
func (p Probes) checkRange(access uint32, addr, size Argument, back asm.Label) {
	p.pushArguments(access, addr, size)
	p.callRuntime(p.Header.HeapHook)
	p.Branch(asm.Always, back, true)
	p.Trap()
}
