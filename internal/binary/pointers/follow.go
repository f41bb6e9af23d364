package pointers

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const (
	maxFollowed = 96 // blocks, for one address
	maxCalls    = 2  // through which it is followed
)

// holders says where a function's address is. It is a guess, so it may err either way.
type holders struct {
	registers uint16
	halves    uint32 // two bits for each vector register
	spill     int32  // an offset from the stack pointer, plus one; or 0
}

func (h holders) has(r x86.Reg) bool { return r >= 0 && r < x86.RIP && h.registers>>r&1 != 0 }

func (h *holders) set(r x86.Reg, holds bool) {
	h.registers &^= 1 << r
	if holds {
		h.registers |= 1 << r
	}
}

func (h holders) vector(r x86.Reg) uint32 { return h.halves >> (2 * r) & 3 }

func (h *holders) setVector(r x86.Reg, halves uint32) {
	h.halves = h.halves&^(3<<(2*r)) | halves<<(2*r)
}

// follower finds the homes of an address that an instruction names, by following it through the code.
type follower struct {
	program *program.Program
	addr    uint64
	taker   program.Mention
	first   *program.Module
	seen    map[visit]bool
	homes   []home
}

type visit struct {
	block cfg.Node
	holders
}

func homesOf(p *program.Program, m *program.Module, taker program.Mention, addr uint64) []home {
	f := follower{program: p, addr: addr, taker: taker, first: m, seen: map[visit]bool{}}
	f.follow(visit{block: p.Graph.Node(m.Index, taker.Block)}, 0)
	return f.homes
}

func (f *follower) follow(v visit, calls int) {
	if f.seen[v] || len(f.seen) == maxFollowed {
		return
	}
	f.seen[v] = true
	m, id := f.program.Locate(v.block)
	code, h := m.Instructions(id, nil), v.holders
	for i := range code {
		in := &code[i]
		if isTaker := m == f.first && in.Addr == f.taker.At; isTaker || h != (holders{}) {
			f.step(m, v.block, code[i:], &h, isTaker)
		}
	}
	b := &m.Blocks[id]
	if b.Exit.IsCall() || b.Exit == cfg.JumpImport {
		f.pass(v.block, h, calls)
		for r := range x86.RIP {
			h.set(r, h.has(r) && isPreserved(r))
		}
		h.halves = 0
	}
	for _, to := range b.Succs {
		if h != (holders{}) {
			f.follow(visit{f.program.Graph.Node(m.Index, to), h}, calls)
		}
	}
}

// pass takes the arguments of a call.
func (f *follower) pass(call cfg.Node, h holders, calls int) {
	for _, r := range x86.Arguments {
		if !h.has(r) {
			continue
		}
		callees := f.program.Graph.Callees(call)
		if len(callees) == 0 && f.program.Graph.Block(call).Exit != cfg.CallIndirect { // qsort and its like
			f.homes = append(f.homes, home{kind: called, key: int64(call)})
		}
		for _, callee := range callees {
			f.homes = append(f.homes, home{argument, int64(callee), int64(r)})
			if calls < maxCalls {
				f.follow(visit{callee, holders{registers: 1 << r}}, calls+1)
			}
		}
	}
}

// source returns which halves of an instruction's ModRM operand hold the address.
func (f *follower) source(m *program.Module, in *program.Instruction, h holders, isTaker, isVector bool) (halves uint32) {
	switch {
	case isTaker && f.taker.Addr == f.addr:
		return 1
	case isTaker: // it loads one or two pointers from data
		for i := range uint64(2) {
			if to, _ := m.Image.Pointer(f.taker.Addr + i*wordSize); to == f.addr {
				halves |= 1 << i
			}
		}
	case in.HasMem() && in.Mem().Base == x86.RSP && in.Disp+1 == h.spill, !isVector && h.has(in.RM()):
		return 1
	case isVector && !in.HasMem():
		return h.vector(in.RM())
	}
	return halves
}

// step takes the first of a block's remaining instructions.
func (f *follower) step(m *program.Module, block cfg.Node, rest []program.Instruction, h *holders, isTaker bool) {
	in := &rest[0]
	holds := f.source(m, in, *h, isTaker, false)&1 != 0
	to, _, movesConstant := in.MovedConstant()
	switch {
	case in.Flow() == x86.CallIndirect || in.Flow() == x86.JumpIndirect:
		if holds {
			f.homes = append(f.homes, home{kind: called, key: int64(block)})
		}
	case in.IsPush() && (holds || !in.HasModRM && in.ImmLen == 0 && h.has(in.OpReg())):
		f.push(block, rest[1:])
	case movesConstant:
		h.set(to, isTaker)
	case in.IsLea():
		h.set(in.Reg(), isTaker)
	case in.IsLoad():
		h.set(in.Reg(), holds)
	case in.Is0F(0x40 | in.Op&15): // cmov
		h.set(in.Reg(), holds || h.has(in.Reg()))
	case in.IsStore() && !in.HasMem():
		h.set(in.RM(), h.has(in.Reg()))
	case in.IsStore() && h.has(in.Reg()), in.Is(0xc7) && isTaker:
		f.store(m, block, in, h, 1)
	case in.Enc == x86.Legacy && in.Map == 1 && in.HasModRM && f.stepVector(m, block, in, h, isTaker):
	default:
		h.registers &^= uint16(in.Writes())
	}
}

// stepVector follows the moves with which compilers store two pointers at once. It reports whether this is one.
func (f *follower) stepVector(m *program.Module, block cfg.Node, in *program.Instruction, h *holders, isTaker bool) bool {
	own, source := h.vector(in.Reg()), f.source(m, in, *h, isTaker, in.Op != 0x6e)
	switch {
	case in.Op == 0x6e, in.Op == 0x7e && in.Prefix&x86.Rep != 0: // movq
		h.setVector(in.Reg(), source&1)
	case in.Op == 0x16, in.Op == 0x6c: // movhps, punpcklqdq
		h.setVector(in.Reg(), own&1|source&1<<1)
	case in.Op == 0x10, in.Op == 0x28, in.Op == 0x6f:
		h.setVector(in.Reg(), source)
	case (in.Op == 0x11 || in.Op == 0x29 || in.Op == 0x7f) && in.HasMem():
		f.store(m, block, in, h, own)
	default:
		return false
	}
	return true
}

func (f *follower) store(m *program.Module, block cfg.Node, in *program.Instruction, h *holders, halves uint32) {
	for i := range int64(2) {
		offset := int64(in.Disp) + i*wordSize
		switch base := in.Mem().Base; {
		case halves>>i&1 == 0:
		case base == x86.RIP:
			f.homes = append(f.homes, home{global, int64(m.Index), int64(in.RIPTarget(in.Addr)) + i*wordSize})
		case base == x86.NoReg:
			f.homes = append(f.homes, home{global, int64(m.Index), offset})
		case base == x86.RSP:
			h.spill = int32(offset) + 1
		default:
			f.homes = append(f.homes, home{kind: field, key: offset}, home{kin, int64(f.program.Graph.Entry(block)), offset})
		}
	}
}

// push takes an argument on the stack. The pushes that follow say which one it is.
func (f *follower) push(block cfg.Node, rest []program.Instruction) {
	place := int64(x86.RIP)
	for i := range rest {
		if rest[i].IsPush() {
			place++
		}
	}
	for _, callee := range f.program.Graph.Callees(block) {
		f.homes = append(f.homes, home{argument, int64(callee), place})
	}
}
