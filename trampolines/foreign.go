package trampolines

import (
	"unsafe"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// ForeignEntrySize is the usual size of ForeignEntry.
const ForeignEntrySize = 25

// ForeignEntry logs who entered a function through its original address, unless that was also its last caller.
// With conforms set, the red zone is known to be dead, and the stack pointer stays where unwinders expect it.
//
//	mov %rax, -8(%rsp);  mov (%rsp), %eax;  cmp cache(%rip), %eax;  jne slow;  mov -8(%rsp), %rax
func (p Probes) ForeignEntry(function uint32, live x86.Flags, conforms bool) SlowPath {
	switch {
	case live != 0:
		p.Hook(abi.HookEnter, function)
		return nil
	case conforms:
		return p.conformingEntry(function, func(asm.Label) {})
	}
	p.compareWithCache(asm.Stack(0), int(function), false)
	return p.unless(x86.NotEqual, func(back asm.Label) {
		p.CompareZero(1, at(p.Header.State+idleOffset))
		p.Branch(x86.NotEqual, back, false)
		p.hookAt(p.Header.EnterHook, abi.HookEnter, function)
	})
}

// BusyEntry is ForeignEntry for a function that conforms, has its flags dead, and may well be entered so.
// Its slow path is longer, and knows a callback, or any of many callers, with no call of the stub.
func (p Probes) BusyEntry(function uint32) SlowPath {
	return p.conformingEntry(function, func(known asm.Label) {
		p.findCallback(function, known)
		p.findCaller(function, known)
	})
}

// conformingEntry gives search the low half of the return address in eax. It may spoil rax.
func (p Probes) conformingEntry(function uint32, search func(known asm.Label)) SlowPath {
	slow, cache := p.NewLabel(), p.cache(int(function))
	p.Store(8, asm.Stack(-8), x86.RAX)
	p.Load(4, x86.RAX, asm.Stack(0))
	p.Compare(4, x86.RAX, cache)
	p.Branch(x86.NotEqual, slow, true)
	known := p.Here()
	p.Load(8, x86.RAX, asm.Stack(-8))
	back := p.Here()
	return func() {
		idle := p.NewLabel()
		p.Bind(slow)
		p.CompareZero(1, at(p.Header.State+idleOffset))
		p.Branch(x86.NotEqual, idle, false)
		search(known)
		p.Load(8, x86.RAX, asm.Stack(-8))
		p.hookAt(p.Header.EnterHook, abi.HookEnter, function)
		p.Branch(asm.Always, back, false)
		p.Bind(idle)
		p.Store(4, cache, x86.RAX) // in a campaign the runtime does so, once it has logged the call
		p.Branch(asm.Always, known, false)
	}
}

// findCallback goes to known if the function's abi.Callback holds. A function that qsort calls needs this.
//
//	cmp caller(%rip), %eax;  jne 1f;  cmp $function, function(%rip);  jne 1f
//	mov word(%rip), %rax;  cmp %rsp, %rax;  jb 1f;  mov (%rax), %rax;  cmp value(%rip), %rax;  je known;  1:
func (p Probes) findCallback(function uint32, known asm.Label) {
	var c abi.Callback
	table := p.Header.Addr - uint64(p.Header.Variables) + uint64(unsafe.Offsetof(abi.Stub{}.Callbacks))
	field := func(offset uintptr) asm.Operand {
		return at(table + uint64(uintptr(function%abi.MaxCallbacks)*unsafe.Sizeof(c)+offset))
	}
	other := p.NewLabel()
	p.Compare(4, x86.RAX, field(unsafe.Offsetof(c.Caller)))
	p.Branch(x86.NotEqual, other, false)
	p.CompareConstant(field(unsafe.Offsetof(c.Function)), int32(function))
	p.Branch(x86.NotEqual, other, false)
	p.Load(8, x86.RAX, field(unsafe.Offsetof(c.Word)))
	p.Compare(8, x86.RAX, asm.Reg(x86.RSP))
	p.Branch(x86.AboveEqual.Not(), other, false)
	p.Load(8, x86.RAX, asm.Offset(x86.RAX, 0))
	p.Compare(8, x86.RAX, field(unsafe.Offsetof(c.Value)))
	p.Branch(x86.Equal, known, false)
	p.Bind(other)
}

// findCaller goes to known if the return address is in the table that abi.CallerWays describes.
// An allocator that is called through a pointer has hundreds of callers.
//
//	mov %rcx, -16(%rsp);  lea callers(%rip), %rcx;  mov (%rsp), %eax;  and $ways-1, %eax
//	mov (%rcx,%rax,4), %eax;  mov -16(%rsp), %rcx;  cmp (%rsp), %eax;  je known
func (p Probes) findCaller(function uint32, known asm.Label) {
	p.Store(8, asm.Stack(-16), x86.RCX)
	p.Lea(x86.RCX, p.cache(-abi.CallerWays-int(function)))
	p.Load(4, x86.RAX, asm.Stack(0))
	p.Mask(x86.RAX, abi.CallerWays-1)
	p.Load(4, x86.RAX, asm.Mem(x86.Mem{Base: x86.RCX, Index: x86.RAX, Shift: 2}))
	p.Load(8, x86.RCX, asm.Stack(-16))
	p.Compare(4, x86.RAX, asm.Stack(0))
	p.Branch(x86.Equal, known, false)
}
