package diff

import (
	"hash/maphash"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// build holds fingerprints that leave out whatever depends on where things lie.
type build struct {
	*program.Module
	prints  []print        // by block
	shapes  []uint64       // by function: its blocks and their edges
	callees [][]cfg.FuncID // by function, in order
	partner []cfg.FuncID
}

type print struct {
	exact, loose uint64 // with its registers, and without
	callees      []cfg.FuncID
	ordinal      int32 // among the function's blocks that do something, or -1
}

func loose(b *build, id cfg.BlockID) uint64 { return b.prints[id].loose }

var seed = maphash.MakeSeed()

func mix(sum, value uint64) uint64 { return maphash.Comparable(seed, [2]uint64{sum, value}) }

func newBuild(m *program.Module) *build {
	b := &build{
		Module: m, prints: make([]print, len(m.Blocks)), shapes: make([]uint64, len(m.Funcs)),
		callees: make([][]cfg.FuncID, len(m.Funcs)), partner: slices.Repeat([]cfg.FuncID{unpaired}, len(m.Funcs)),
	}
	var list []program.Instruction
	for f := range cfg.FuncID(len(m.Funcs)) {
		ordinal := int32(0)
		for id := m.Funcs[f].Entry; id < m.Funcs[f].End; id++ {
			list = m.Instructions(id, list)
			b.prints[id] = b.printBlock(id, list)
			if b.prints[id].exact == 0 && id != m.Funcs[f].Entry {
				b.prints[id].ordinal = -1
			} else {
				b.prints[id].ordinal = ordinal
				ordinal++
			}
		}
		for _, id := range b.blocksOf(f) {
			b.shapes[f] = mix(mix(b.shapes[f], b.prints[id].exact), b.edges(id))
			b.callees[f] = append(b.callees[f], b.prints[id].callees...)
		}
	}
	return b
}

// blocksOf leaves out the blocks that are only padding.
func (b *build) blocksOf(f cfg.FuncID) []cfg.BlockID {
	var ids []cfg.BlockID
	for id := b.Funcs[f].Entry; id < b.Funcs[f].End; id++ {
		if b.prints[id].ordinal >= 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// edges sums up where a block leads inside its function.
func (b *build) edges(id cfg.BlockID) (sum uint64) {
	f := b.Blocks[id].Func
	for _, to := range b.Blocks[id].Succs {
		if to := b.pastPadding(f, to); b.Blocks[to].Func == f {
			sum = mix(sum, uint64(b.prints[to].ordinal))
		}
	}
	return sum
}

// pastPadding follows the blocks of f that only pad or jump.
func (b *build) pastPadding(f cfg.FuncID, id cfg.BlockID) cfg.BlockID {
	const maxHops = 8 // such blocks may form a loop
	for range maxHops {
		if b.Blocks[id].Func != f || b.prints[id].ordinal >= 0 || len(b.Blocks[id].Succs) != 1 {
			break
		}
		id = b.Blocks[id].Succs[0]
	}
	return id
}

func (b *build) printBlock(id cfg.BlockID, list []program.Instruction) print {
	var p print
	block := &b.Blocks[id]
	both := func(value uint64) {
		p.exact = mix(p.exact, value)
		p.loose = mix(p.loose, value)
	}
	for i := range list {
		switch in := &list[i]; {
		case in.IsPadding(), in.Flow() == x86.Jump:
		case in.Flow() == x86.Branch:
			p.exact = mix(p.exact, uint64(in.Cond()))
			p.loose = mix(p.loose, uint64(in.Cond()&^1))
		case in.Flow() == x86.Call || in.Flow() == x86.Loop:
			both(uint64(in.Op))
		default:
			opcode, operands := b.printInstruction(in, &p)
			both(opcode)
			p.exact = mix(p.exact, operands)
		}
	}
	switch block.Exit {
	case cfg.CallImport, cfg.JumpImport:
		both(maphash.String(seed, b.Imports[block.Callee].Name))
	case cfg.Call:
		p.callees = append(p.callees, b.Blocks[block.Callee].Func)
	}
	for _, to := range block.Succs {
		if other := b.Blocks[to].Func; other != block.Func {
			both(1)
			p.callees = append(p.callees, other)
		}
	}
	return p
}

// printInstruction returns what an instruction does, with its constants, and apart from that, its registers.
func (b *build) printInstruction(in *program.Instruction, p *print) (opcode, operands uint64) {
	op := in.Op
	imm := uint64(in.Imm)
	disp := uint64(in.Disp)
	if in.Map == 0 && (op&0xf0 == 0x50 || op&0xf0 == 0xb0) {
		op &^= 7
	}
	if span := b.Image.Span(); b.Image.Fixed() && in.ImmLen >= 4 && span.Contains(imm) {
		imm = b.printAddress(imm, p)
	} else if addr, ok := b.Image.FromGOT(in.Addr, &in.Inst); ok {
		imm = b.printAddress(addr, p)
	}
	if b.Image.FindsGOT(in.Addr, &in.Inst) {
		imm, disp = 0, 0
	} else if in.RIPRelative() {
		disp = b.printAddress(in.RIPTarget(in.Addr), p)
	} else if b.Image.Fixed() && in.DispLen == 4 && b.Image.Span().Contains(disp) {
		disp = b.printAddress(disp, p)
	}
	operands = mix(uint64(in.Op)<<32|uint64(in.Rex)<<24|uint64(in.ModRM)<<16|uint64(in.SIB)<<8|uint64(in.VVVV), disp)
	if in.HasMem() && in.Mem().Base == x86.RSP {
		disp = 0
	}
	if in.Map == 0 && (op&0xfc == 0x80 || op >= 0xc0) {
		op ^= in.Ext() << 2
	}
	return mix(mix(uint64(in.Map)<<24|uint64(op)<<16|uint64(in.Prefix)<<8|uint64(in.Rex&x86.RexW), imm), disp), operands
}

// printAddress stands for an address by what is there: a string, an import or a function. Other data is all alike.
func (b *build) printAddress(addr uint64, p *print) uint64 {
	if id := b.BlockAt(cfg.Addr(addr)); id != cfg.NoBlock && b.Funcs[b.Blocks[id].Func].Addr == cfg.Addr(addr) {
		p.callees = append(p.callees, b.Blocks[id].Func)
		return 0
	}
	if r := b.Image.RelocAt(addr); r != nil {
		return maphash.String(seed, b.Image.DynSyms[r.Sym].Name)
	}
	const minText = 4 // a jump table can pass for a shorter string
	isOdd := func(c byte) bool { return c > '~' }
	if s, ok := b.TextAt(addr); ok && len(s) >= minText && !slices.ContainsFunc([]byte(s), isOdd) {
		return maphash.String(seed, s)
	}
	return 0
}
