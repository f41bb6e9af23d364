package program

import (
	"slices"
	"sort"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Field is a use of a function pointer at an offset in some structure.
type Field struct {
	Block  cfg.BlockID
	Offset int32
	Stored uint64 // the address that is stored there, or 0 if the pointer is called
}

// Fields guesses them all. It reads each function from top to bottom and
// ignores its branches, which is good enough for a hint and never decides a tripwire.
func (m *Module) Fields() []Field {
	var list []Instruction
	t := fieldTracker{m: m}
	for _, f := range m.Funcs {
		if !m.mayUseFields(f) {
			continue
		}
		t.registers, t.vectors = [16]origin{}, [16][2]uint64{}
		for t.block = f.Entry; t.block < f.End; t.block++ {
			list = m.Instructions(t.block, list)
			for i := range list {
				t.step(&list[i], isUnresolved(m.Blocks[t.block]))
			}
		}
	}
	return t.fields
}

// mayUseFields reports whether a function calls through a pointer, or names code or a pointer to it. Most do neither.
func (m *Module) mayUseFields(f cfg.Function) bool {
	namesCode := func(mention Mention) bool {
		first, _ := m.Image.Pointer(mention.Addr)
		second, _ := m.Image.Pointer(mention.Addr + 8)
		return m.Image.InText(mention.Addr) || m.Image.InText(first) || m.Image.InText(second)
	}
	all := m.Mentions()
	from := func(id cfg.BlockID) int { return sort.Search(len(all), func(i int) bool { return all[i].Block >= id }) }
	return slices.ContainsFunc(m.Blocks[f.Entry:f.End], isUnresolved) || slices.ContainsFunc(all[from(f.Entry):from(f.End)], namesCode)
}

// origin says what a register holds: a known address, or the word at an offset in a structure.
type origin struct {
	addr   uint64
	offset int32
	loaded bool
}

type fieldTracker struct {
	m         *Module
	block     cfg.BlockID
	registers [16]origin
	vectors   [16][2]uint64
	fields    []Field
}

func fieldOf(in *Instruction) origin {
	if m := in.Mem(); in.HasMem() && m.Base != x86.RSP && m.Base != x86.RIP && m.Base != x86.NoReg && m.Index == x86.NoReg {
		return origin{offset: m.Disp, loaded: true}
	}
	return origin{}
}

// source returns what the instruction's register or memory operand holds, from skip bytes on.
func (t *fieldTracker) source(in *Instruction, skip uint64) origin {
	if !in.HasMem() {
		return t.registers[in.RM()&15]
	}
	if !in.RIPRelative() {
		return fieldOf(in)
	}
	if addr, ok := t.m.exported(in.RIPTarget(in.Addr) + skip); ok {
		return origin{addr: addr}
	}
	addr, _ := t.m.Image.Pointer(in.RIPTarget(in.Addr) + skip)
	return origin{addr: addr}
}

func (t *fieldTracker) store(in *Instruction, words ...uint64) {
	for i, addr := range words {
		if to := fieldOf(in); to.loaded && addr != 0 && t.m.Image.InText(addr) {
			t.fields = append(t.fields, Field{t.block, to.offset + 8*int32(i), addr})
		}
	}
}

func (t *fieldTracker) step(in *Instruction, indirect bool) {
	to, value := x86.NoReg, origin{}
	named, names := t.m.Image.Named(in.Addr, &in.Inst)
	switch {
	case in.Flow() == x86.CallIndirect, in.Flow() == x86.JumpIndirect:
		if from := t.source(in, 0); indirect && from.loaded {
			t.fields = append(t.fields, Field{Block: t.block, Offset: from.offset})
		}
	case in.IsLea() && names:
		to, value = in.Reg(), origin{addr: named}
	case in.Map == 0 && in.Op&0xf8 == 0xb8 && names:
		to, value = in.OpReg(), origin{addr: named}
	case in.Is(0xc7) && names && !in.RIPRelative():
		t.store(in, named)
	case in.IsLoad() && in.Wide():
		to, value = in.Reg(), t.source(in, 0)
	case in.IsStore() && in.Wide() && in.HasMem():
		t.store(in, t.registers[in.Reg()].addr)
	case in.IsStore() && in.Wide():
		to, value = in.RM(), t.registers[in.Reg()]
	case in.Enc == x86.Legacy && in.Map == 1 && in.HasModRM:
		t.stepVector(in)
	}
	written := in.Writes()
	for r := range x86.Reg(len(t.registers)) {
		if r == to {
			t.registers[r] = value
		} else if written.Has(r) {
			t.registers[r] = origin{}
		}
	}
}

// stepVector follows the moves with which compilers store two pointers at once.
func (t *fieldTracker) stepVector(in *Instruction) {
	v := &t.vectors[in.Reg()&15]
	switch {
	case in.Op == 0x6e, in.Op == 0x7e && in.Prefix&x86.Rep != 0 && in.HasMem(): // movq
		*v = [2]uint64{t.source(in, 0).addr}
	case in.Op == 0x16 && in.HasMem(): // movhps
		v[1] = t.source(in, 0).addr
	case in.Op == 0x6c && !in.HasMem(): // punpcklqdq
		v[1] = t.vectors[in.RM()&15][0]
	case (in.Op == 0x10 || in.Op == 0x28 || in.Op == 0x6f) && in.HasMem():
		*v = [2]uint64{t.source(in, 0).addr, t.source(in, 8).addr}
	case in.Op == 0x11 || in.Op == 0x29 || in.Op == 0x7f:
		t.store(in, v[:]...)
	}
}
