package rewriter

import (
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// checkHeap puts a probe before an instruction that may touch the heap. earlier is what its block has before it.
func (e *emitter) checkHeap(in *instruction, earlier []instruction) {
	if e.setsFramePointer(in) {
		e.framed = true
	}
	if isRepeated(in, opMoveString) || isRepeated(in, opStoreString) {
		e.insert(in.addr, func() { e.checkString(in) })
		return
	}
	if !in.HasMem() || !e.mayBeInHeap(in.Mem()) {
		return
	}
	size, access := accessOf(in)
	if size == 0 {
		return
	}
	m := in.Mem()
	e.insert(in.addr, func() {
		e.later(in.addr, e.p.CheckAccessFrom(partOf(m.Base, earlier), m, size, access, in.live))
	})
}

// setsFramePointer reports whether this is a prologue's "mov %rsp, %rbp", in a function that goes on using rbp so.
func (e *emitter) setsFramePointer(in *instruction) bool {
	const (
		prologueSize = 16
		columnRBP    = 6
	)
	to, from, ok := in.MovedRegister()
	if !ok || to != x86.RBP || from != x86.RSP || in.addr-uint64(e.f.Addr) >= prologueSize {
		return false
	}
	fde := e.d.Parts[0].FDE
	return fde == nil || fde.Row(in.Next(in.addr)).CFARegister == columnRBP
}

func (e *emitter) mayBeInHeap(m x86.Mem) bool {
	switch m.Base {
	case x86.RSP, x86.RIP, x86.NoReg:
		return false
	case x86.RBP:
		return m.Prefix == 0 && !e.framed
	}
	return m.Prefix == 0
}

// Opcodes. Those of the string instructions are for bytes, and the next is for wider units.
const (
	opLea         = 0x8d
	opMoveString  = 0xa4
	opStoreString = 0xaa
)

func isRepeated(in *instruction, op byte) bool {
	return in.Prefix&x86.Rep != 0 && (in.Is(op) || in.Is(op+1))
}

func (e *emitter) checkString(in *instruction) {
	shift := uint8(bits.TrailingZeros(uint(in.Size())))
	if isRepeated(in, opMoveString) {
		e.p.CheckString(x86.RSI, shift, abi.AccessRead)
	}
	e.p.CheckString(x86.RDI, shift, abi.AccessWrite)
}

// vectorSize is that of an SSE register. Wider legacy operands are saved states, which vary.
const vectorSize = 16

// accessOf returns how many bytes an instruction is sure to touch through its memory operand, and how.
func accessOf(in *instruction) (size int, access uint32) {
	if in.Enc == x86.VEX {
		return vectorAccessOf(in)
	}
	// EVEX accesses may be masked.
	if in.Enc != x86.Legacy || onlyNamesMemory(in) {
		return 0, 0
	}
	decoded, err := x86asm.Decode(in.code[:in.Len], 64)
	if err != nil || decoded.Len != int(in.Len) || decoded.MemBytes > vectorSize {
		return 0, 0
	}
	return classify(decoded.MemBytes, program.WritesMemory(decoded))
}

// onlyNamesMemory reports whether a legacy instruction may leave the bytes at its operand's address untouched.
func onlyNamesMemory(in *instruction) bool {
	if in.Map != 1 {
		return in.Is(opLea)
	}
	const prefetch, firstHint, lastHint, flushOrSave = 0x0d, 0x18, 0x1f, 0xae
	const bt, bts, btr, btc = 0xa3, 0xab, 0xb3, 0xbb // their register may select a bit far away
	switch in.Op {
	case prefetch, flushOrSave, bt, bts, btr, btc:
		return true
	}
	return firstHint <= in.Op && in.Op <= lastHint
}

// vectorAccessOf knows the plain AVX moves. Others may be masked or scattered.
func vectorAccessOf(in *instruction) (size int, access uint32) {
	const (
		loadUnaligned, storeUnaligned = 0x10, 0x11 // with a prefix, of one number
		loadAligned, storeAligned     = 0x28, 0x29
		loadIntegers, storeIntegers   = 0x6f, 0x7f
		singleSize, doubleSize        = 4, 8
	)
	if in.Map != 1 {
		return 0, 0
	}
	size = vectorSize << in.Vector
	switch in.Op {
	case loadUnaligned, storeUnaligned:
		if in.Prefix&x86.RepNE != 0 {
			size = doubleSize
		}
		if in.Prefix&x86.Rep != 0 {
			size = singleSize
		}
		return classify(size, in.Op == storeUnaligned)
	case loadAligned, storeAligned, loadIntegers, storeIntegers:
		return classify(size, in.Op == storeAligned || in.Op == storeIntegers)
	}
	return 0, 0
}

func classify(size int, writes bool) (int, uint32) {
	switch {
	case writes:
		return size, abi.AccessWrite
	case size >= vectorSize:
		return size, abi.AccessVector
	}
	return size, abi.AccessRead
}
