package lift

import "github.com/sieverw/sieverw/internal/amd64/x86"

const leaveSignalReturn = "it returns from a signal handler, and unwinders know it by its bytes"

// heightAfter tracks the stack pointer through one instruction.
func (e *explorer) heightAfter(in *inst) height {
	moved := func(from height, by int64) height {
		if from == unknownHeight {
			return from
		}
		return from + height(by)
	}
	if in.Map != 0 {
		return in.height
	}
	to, from, isMove := in.MovedRegister()
	switch {
	case in.Op&0xf8 == 0x50, in.Op == 0x68, in.Op == 0x6a, in.Op == 0x9c, in.Op == 0xff && in.Ext() == 6, ReadsOwnAddress(&in.Inst):
		return moved(in.height, 8)
	case in.Op&0xf8 == 0x58, in.Op == 0x9d, in.Op == 0x8f:
		return moved(in.height, -8)
	case in.Op == 0xc9:
		return moved(e.frame, -8)
	case isMove && to == x86.RBP && from == x86.RSP:
		e.frame = in.height
	case !in.Writes().Has(x86.RSP) || !in.Wide():
	case isMove && from == x86.RBP:
		return e.frame
	case in.Op&0xfd == 0x81 && in.Ext() == 5:
		return moved(in.height, in.Imm)
	case in.Op&0xfd == 0x81 && in.Ext() == 0:
		return moved(in.height, -in.Imm)
	case in.Op == 0x8d && in.Mem().Base == x86.RSP && in.Mem().Index == x86.NoReg:
		return moved(in.height, -int64(in.Disp))
	case in.Op == 0x8d && in.Mem().Base == x86.RBP:
		return moved(e.frame, -int64(in.Disp))
	default:
		return unknownHeight
	}
	return in.height
}

// inspect notes what one instruction says about addresses, and about the unit as a whole.
func (e *explorer) inspect(in *inst) {
	u := e.u
	u.odd = u.odd || in.Implausible() || in.height < 0 && in.height != unknownHeight
	if addr, ok := e.im.Named(in.addr, &in.Inst); ok && !in.guess {
		switch {
		case !e.im.InText(addr):
			e.data = append(e.data, addr)
		case !in.Is(0x8d) && addr != uint64(in.Imm):
			u.reads = append(u.reads, addr)
		default:
			if e.dereferences(in.Next(in.addr), in.Writes()) {
				u.reads = append(u.reads, addr)
			}
			u.pointers = append(u.pointers, addr)
		}
	}
	if in.Is(0x8b) && in.Reg() == x86.RSP && in.HasMem() && in.Disp == contextStackOffset {
		u.switches = true
	}
	if in.height == 0 {
		e.inspectReturnAddress(in)
	}
}

// contextStackOffset is where a ucontext_t keeps the stack pointer.
const contextStackOffset = 0xa0

// inspectReturnAddress looks at an instruction that runs with the return address on top of the stack.
func (e *explorer) inspectReturnAddress(in *inst) {
	onTop := in.Map == 0 && in.HasMem() && in.Mem() == x86.Mem{Base: x86.RSP, Index: x86.NoReg}
	switch {
	case in.Map == 0 && in.Op&0xf8 == 0x58, onTop && (in.Op&0xfd == 0x81 && in.Ext() != 7 || in.Op == 0x01 || in.Op == 0x87):
		e.u.usesReturn = true
	case onTop && in.Op == 0x8b:
		e.u.savesFrame = e.u.savesFrame || e.takesCallersStack()
		e.u.usesReturn = e.u.usesReturn || e.dereferences(in.Next(in.addr), in.Writes())
	}
}

// takesCallersStack reports whether the unit has computed its caller's stack pointer, as setjmp does, or is about to.
func (e *explorer) takesCallersStack() bool {
	found := false
	last := e.insts[len(e.insts)-1].addr
	p := e.u.parts[e.u.partAt(last)].Range
	p.End = min(p.End, last+32)
	if p.Size() < 256 {
		e.sweep(p, func(_ uint64, in *x86.Inst) {
			found = found || in.Is(0x8d) && in.Mem() == x86.Mem{Base: x86.RSP, Index: x86.NoReg, Disp: 8}
		})
	}
	return found
}

// dereferences reports whether the code at addr soon reads memory through one of the registers.
func (e *explorer) dereferences(addr uint64, held x86.RegSet) bool {
	var in x86.Inst
	for n := 0; n < 32 && held != 0 && in.Decode(e.im.At(addr)); n++ {
		if m := in.Mem(); in.HasMem() && !in.Is(0x8d) && !in.IsPadding() && (held.Has(m.Base) || held.Has(m.Index)) {
			return true
		}
		if _, from, ok := in.MovedRegister(); ok && held.Has(from) {
			held |= in.Writes()
		} else if in.Map != 0 || in.Op&0xfd != 0x81 { // adding a constant keeps a pointer
			held &^= in.Writes()
		}
		switch in.Flow() {
		case x86.Next, x86.Branch:
			addr = in.Next(addr)
		case x86.Jump:
			addr = in.Target(addr)
		default:
			return false
		}
	}
	return false
}

// System calls that bear on the order in which code runs.
const (
	sysSigaction = 13
	sysSigreturn = 15
	sysClone     = 56
	sysFork      = 57
	sysVfork     = 58
	sysClone3    = 435
)

// inspectSyscall reports whether the system call at i may start a process.
func (e *explorer) inspectSyscall(i int32) (forks bool) {
	e.u.usesReturn = false // vfork keeps its return address in a register, and only returns to it
	for _, def := range e.definitions(i, x86.RAX) {
		switch _, number, _ := e.insts[def].MovedConstant(); number {
		case sysSigreturn:
			e.u.leave = leaveSignalReturn
		case sysSigaction:
			e.u.unordered = true
		case sysClone, sysClone3, sysFork, sysVfork:
			e.u.unordered, forks = true, true
		}
	}
	return forks
}
