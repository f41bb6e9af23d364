package trampolines

import (
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Probes writes the probes of one module. Unless its comment says otherwise, a
// probe keeps every register and the red zone, and keeps the flags that live names.
// Symbols are the module's link-time addresses.
type Probes struct {
	*asm.Assembler
	Header *abi.Header
}

// SlowPath writes the rare part of a probe, away from the code that it belongs to.
type SlowPath func()

const (
	lengthOffset = 0
	armedOffset  = 8
	idleOffset   = 12
	// BitmapOffset is where the activation bitmap lies in a module's state.
	BitmapOffset = 16
)

// incrementSize is the size of an inc of memory at a symbol.
const incrementSize = 6

func at(addr uint64) asm.Operand { return asm.At(asm.Symbol(addr)) }

func (p Probes) cache(slot int) asm.Operand { return at(p.Header.Caches + 4*uint64(slot)) }

func (p Probes) callRuntime(offset uint32) { p.Call(asm.Symbol(p.Header.Addr + uint64(offset))) }

func (p Probes) skipRedZone() { p.MoveStack(-abi.RedZone) }

// Hook calls the runtime.
//
//	lea -128(%rsp), %rsp;  push $tag;  call hook1
func (p Probes) Hook(kind, id uint32) { p.hookAt(p.Header.Hook1, kind, id) }

func (p Probes) hookAt(offset, kind, id uint32) {
	p.skipRedZone()
	p.PushConstant(int32(kind<<abi.HookShift | id))
	p.callRuntime(offset)
}

// Argument is a value for HookWith: a constant, or Size bytes of an operand, or the operand's address.
type Argument struct {
	Operand  asm.Operand
	Size     int // 0 for a constant
	Constant int32
	Address  bool
}

// HookWith calls the runtime with two values.
//
//	lea -128(%rsp), %rsp;  push b;  push a;  push $tag;  call hook3
func (p Probes) HookWith(kind, id uint32, a, b Argument) {
	p.pushArguments(kind<<abi.HookShift|id, a, b)
	p.callRuntime(p.Header.Hook3)
}

func (p Probes) pushArguments(tag uint32, a, b Argument) {
	p.skipRedZone()
	p.pushArgument(b, abi.RedZone)
	p.pushArgument(a, abi.RedZone+8)
	p.PushConstant(int32(tag))
}

func (p Probes) pushArgument(arg Argument, pushed int32) {
	switch {
	case arg.Size == 0:
		p.PushConstant(arg.Constant)
	case !arg.Address && (arg.Size == 8 || arg.Operand.Register() != x86.NoReg):
		p.Push(arg.Operand.Pushed(pushed))
	default:
		p.Push(asm.Reg(x86.RAX))
		p.Push(asm.Reg(x86.RAX))
		if arg.Address {
			p.Lea(x86.RAX, arg.Operand.Pushed(pushed+16))
		} else {
			p.Load(arg.Size, x86.RAX, arg.Operand.Pushed(pushed+16))
		}
		p.Store(8, asm.Stack(8), x86.RAX)
		p.Pop(x86.RAX)
	}
}

// unless branches to a slow path if cond holds, and returns it.
func (p Probes) unless(cond x86.Cond, body func(back asm.Label)) SlowPath {
	slow := p.NewLabel()
	p.Branch(cond, slow, false)
	back := p.Here()
	return func() {
		p.Bind(slow)
		body(back)
		p.Branch(asm.Always, back, false)
	}
}

// Count adds one to a counter.
//
//	incb counter(%rip)
//
// Where a flag other than carry is live, it goes through rax instead.
func (p Probes) Count(counter int32, live x86.Flags) {
	cell := at(p.Header.Counters + uint64(counter))
	if live&x86.Others == 0 {
		asm.Padding{Of: p.Assembler}.Stretch(incrementSize, 0)
		p.Inc(1, cell)
		return
	}
	p.skipRedZone()
	p.Push(asm.Reg(x86.RAX))
	p.Load(1, x86.RAX, cell)
	p.Lea(x86.RAX, asm.Offset(x86.RAX, 1))
	p.Store(1, cell, x86.RAX)
	p.Pop(x86.RAX)
	p.MoveStack(abi.RedZone)
}

// Entry checks a function's byte of the activation bitmap and adds to the trace length.
//
//	incl length(%rip);  cmpb $0, bitmap+function(%rip);  jne slow
func (p Probes) Entry(function uint32, live x86.Flags) SlowPath {
	if live != 0 {
		p.Hook(abi.HookTripwire, function)
		return nil
	}
	pad := asm.Padding{Of: p.Assembler}
	pad.Stretch(incrementSize, 0)
	p.Inc(4, at(p.Header.State+lengthOffset))
	p.CompareZero(1, at(p.Header.State+BitmapOffset+uint64(function)))
	defer p.Bind(pad.Fence())
	return p.unless(x86.NotEqual, func(back asm.Label) {
		p.CompareZero(1, at(p.Header.State+armedOffset))
		p.Branch(x86.Equal, back, false)
		p.Hook(abi.HookTripwire, function)
	})
}

// compareWithCache compares the low half of an operand with a cache, and may then store it there.
func (p Probes) compareWithCache(o asm.Operand, slot int, update bool) {
	reg := o.Register()
	if reg == x86.NoReg {
		p.skipRedZone()
		p.Push(asm.Reg(x86.RAX))
		reg = x86.RAX
		p.Load(4, reg, o.Pushed(abi.RedZone+8))
	}
	p.Compare(4, reg, p.cache(slot))
	if update {
		p.Store(4, p.cache(slot), reg)
	}
	if o.Register() == x86.NoReg {
		p.Pop(x86.RAX)
		p.MoveStack(abi.RedZone)
	}
}

// LogJump logs an indirect jump, unless it goes where it went last time. It spoils the flags.
//
//	cmp cache(%rip), destination;  mov destination, cache(%rip);  jne slow
func (p Probes) LogJump(block uint32, slot int, destination asm.Operand) SlowPath {
	p.compareWithCache(destination, slot, true)
	return p.unless(x86.NotEqual, func(back asm.Label) {
		p.CompareZero(1, at(p.Header.State+idleOffset))
		p.Branch(x86.NotEqual, back, false)
		p.HookWith(abi.HookJump, block, Argument{Operand: destination, Size: 8}, Argument{})
	})
}

// EndOpaqueCall follows a call that may leave rewritten code. It spoils the
// dead return address, so that a callback can find the innermost call that is still active.
//
//	movb $0xff, -1(%rsp)
func (p Probes) EndOpaqueCall() { p.StoreByte(asm.Stack(-1), 0xff) }

// BeforeSyscall leaves room for the snapshot executor to patch in a jump.
func (p Probes) BeforeSyscall() { p.MarkedNop(abi.SyscallMark) }

// BeforeDlopen points dlopen at a rewritten copy, if there is one. It may change rdi.
func (p Probes) BeforeDlopen() { p.callRuntime(p.Header.Dlopen) }
