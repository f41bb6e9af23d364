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
	case in.IsPush(), ReadsOwnAddress(&in.Inst):
		return moved(in.height, wordSize)
	case in.IsPop():
		return moved(in.height, -wordSize)
	case in.IsLeave():
		return moved(e.frame, -wordSize)
	case isMove && to == x86.RBP && from == x86.RSP:
		e.frame = in.height
	case !in.Writes().Has(x86.RSP) || !in.Wide():
	case isMove && from == x86.RBP:
		return e.frame
	case in.IsSubConstant():
		return moved(in.height, in.Imm)
	case in.IsAddConstant():
		return moved(in.height, -in.Imm)
	case in.IsLea() && in.Mem().Base == x86.RSP && in.Mem().Index == x86.NoReg:
		return moved(in.height, -int64(in.Disp))
	case in.IsLea() && in.Mem().Base == x86.RBP:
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
		e.large = e.large || in.IsMoveAbsolute()
		switch {
		case !e.im.InText(addr):
			e.data = append(e.data, addr)
		case !in.IsLea() && !in.IsMoveAbsolute() && addr != uint64(in.Imm):
			u.reads = append(u.reads, addr)
		default:
			if e.dereferences(in.Next(in.addr), in.Writes()) {
				u.reads = append(u.reads, addr)
			}
			u.pointers = append(u.pointers, addr)
		}
	}
	if in.IsLoad() && in.Reg() == x86.RSP && in.HasMem() && in.Disp == contextStackOffset {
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
	_, compares := in.ComparedConstant()
	changes := in.IsArithmeticConstant() && !compares || in.IsAddToOperand() || in.IsExchange()
	switch {
	case in.IsPopRegister(), onTop && changes:
		e.u.usesReturn = true
	case onTop && in.IsLoad():
		e.u.savesFrame = e.u.savesFrame || e.takesCallersStack()
		e.u.usesReturn = e.u.usesReturn || e.dereferences(in.Next(in.addr), in.Writes())
	}
}

// takesCallersStack reports whether the unit has computed its caller's stack pointer, as setjmp does, or is about to.
func (e *explorer) takesCallersStack() bool {
	// setjmp is short, and does both within a few instructions.
	const ahead, longest = 32, 256 // bytes
	found := false
	last := e.insts[len(e.insts)-1].addr
	p := e.u.parts[e.u.partAt(last)].Range
	p.End = min(p.End, last+ahead)
	if p.Size() < longest {
		e.sweep(p, func(_ uint64, in *x86.Inst) {
			found = found || in.IsLea() && in.Mem() == x86.Mem{Base: x86.RSP, Index: x86.NoReg, Disp: wordSize}
		})
	}
	return found
}

// dereferences reports whether the code at addr soon reads memory through one of the registers.
func (e *explorer) dereferences(addr uint64, held x86.RegSet) bool {
	var in x86.Inst
	const soon = 32 // instructions
	for n := 0; n < soon && held != 0 && in.Decode(e.im.At(addr)); n++ {
		if m := in.Mem(); in.HasMem() && !in.IsLea() && !in.IsPadding() && (held.Has(m.Base) || held.Has(m.Index)) {
			return true
		}
		if _, from, ok := in.MovedRegister(); ok && held.Has(from) {
			held |= in.Writes()
		} else if !in.IsArithmeticConstant() { // adding a constant keeps a pointer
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
		_, number, _ := e.insts[def].MovedConstant()
		switch number {
		case sysSigreturn:
			e.u.leave = leaveSignalReturn
		case sysSigaction:
			e.u.unordered = true
		case sysClone, sysClone3, sysFork, sysVfork:
			e.u.unordered = true
			forks = true
		}
	}
	return forks
}
