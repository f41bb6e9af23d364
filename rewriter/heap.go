package rewriter

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// checkHeap puts a probe before an instruction that may touch the heap.
func (e *emitter) checkHeap(in *instruction) {
	if to, from, ok := in.MovedRegister(); ok && to == x86.RBP && from == x86.RSP && in.addr-uint64(e.f.Addr) < 16 && e.keepsFrame(in) {
		e.framed = true
	}
	if in.Map == 0 && in.Prefix&x86.Rep != 0 && (in.Op&0xfe == 0xa4 || in.Op&0xfe == 0xaa) { // rep movs, rep stos
		shift := [9]uint8{2: 1, 4: 2, 8: 3}[in.Size()]
		e.insert(in.addr, func() {
			if in.Op&0xfe == 0xa4 {
				e.p.CheckString(x86.RSI, shift, abi.AccessRead)
			}
			e.p.CheckString(x86.RDI, shift, abi.AccessWrite)
		})
		return
	}
	m := in.Mem()
	if !in.HasMem() || m.Prefix != 0 || m.Base == x86.RSP || m.Base == x86.RIP || m.Base == x86.NoReg || m.Base == x86.RBP && e.framed {
		return
	}
	if size, access := accessOf(in); size > 0 {
		e.insert(in.addr, func() { e.later(in.addr, e.p.CheckAccess(m, size, access, in.live)) })
	}
}

// keepsFrame reports whether the function goes on using rbp as its frame pointer after the move that set it.
func (e *emitter) keepsFrame(move *instruction) bool {
	fde := e.d.Parts[0].FDE
	const columnRBP = 6
	return fde == nil || fde.Row(move.Next(move.addr)).CFARegister == columnRBP
}

// accessOf returns how many bytes an instruction is sure to touch through its memory operand, and how.
func accessOf(in *instruction) (size int, access uint32) {
	if in.Enc == x86.VEX {
		return vectorAccessOf(in)
	}
	// EVEX accesses may be masked; hints and bit tests do not touch their operand's address.
	if in.Enc != x86.Legacy || in.Is(0x8d) || in.Map == 1 && (in.Op == 0x0d || in.Op&0xf8 == 0x18 || in.Op == 0xae || in.Op&0xe7 == 0xa3) {
		return 0, 0
	}
	decoded, err := x86asm.Decode(in.code[:in.Len], 64)
	if err != nil || decoded.Len != int(in.Len) || decoded.MemBytes > 16 {
		return 0, 0
	}
	_, writes := decoded.Args[0].(x86asm.Mem)
	switch decoded.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.PUSH, x86asm.CALL, x86asm.JMP, x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.BT,
		x86asm.FLD, x86asm.FILD, x86asm.FADD, x86asm.FSUB, x86asm.FMUL, x86asm.FDIV:
		writes = false
	}
	return classify(decoded.MemBytes, writes)
}

// vectorAccessOf knows the plain AVX moves. Others may be masked or scattered.
func vectorAccessOf(in *instruction) (int, uint32) {
	if in.Map != 1 {
		return 0, 0
	}
	size := 16 << in.Vector
	switch in.Op {
	case 0x10, 0x11:
		if in.Prefix&x86.Rep != 0 {
			size = 4
		} else if in.Prefix&x86.RepNE != 0 {
			size = 8
		}
		return classify(size, in.Op == 0x11)
	case 0x28, 0x29, 0x6f, 0x7f:
		return classify(size, in.Op == 0x29 || in.Op == 0x7f)
	}
	return 0, 0
}

func classify(size int, writes bool) (int, uint32) {
	switch {
	case writes:
		return size, abi.AccessWrite
	case size >= 16:
		return size, abi.AccessVector
	}
	return size, abi.AccessRead
}
