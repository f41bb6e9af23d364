package diff

import (
	"debug/elf"
	"hash/maphash"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// build holds fingerprints that leave out whatever depends on where things lie.
type build struct {
	*program.Module
	lines  map[uint64]bool // the instructions that load a line number
	prints []print         // by block

	// These are by function.
	shapes           []uint64 // its blocks and their edges
	deepShapes       []uint64 // and those of its callees, and of theirs
	callees, callers [][]cfg.FuncID
	slotsOf          map[cfg.FuncID][]int // indexes of Slots
	bags             map[cfg.FuncID]bag   // only those that were asked for
	partner          []cfg.FuncID
}

type print struct {
	exact, loose uint64 // with its registers, and without
	callees      []cfg.FuncID
	texts        []uint64 // the prints of the strings that it names
	data         []datum  // its other data
	ordinal      int32    // among the function's blocks that do something, or -1
}

// datum is an address that a block names. One that it only takes may be the end of another object.
type datum struct {
	addr       uint64
	isAccessed bool
}

func (p *print) add(value uint64) { p.exact, p.loose = mix(p.exact, value), mix(p.loose, value) }

// bag has the loose prints of a function's blocks and instructions, sorted.
type bag struct{ blocks, instructions []uint64 }

func loose(b *build, id cfg.BlockID) uint64 { return b.prints[id].loose }

var seed = maphash.MakeSeed()

func mix(sum, value uint64) uint64 { return maphash.Comparable(seed, [2]uint64{sum, value}) }

func printText(text string) uint64 { return maphash.Bytes(seed, WithoutLines([]byte(text))) }

func newBuild(m *program.Module) *build {
	b := &build{
		Module: m, lines: findLines(m), bags: map[cfg.FuncID]bag{}, prints: make([]print, len(m.Blocks)), shapes: make([]uint64, len(m.Funcs)),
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
	b.deepShapes = b.withCallees(b.withCallees(b.shapes))
	b.relate()
	return b
}

func (b *build) withCallees(shapes []uint64) []uint64 {
	deeper := slices.Clone(shapes)
	for f, callees := range b.callees {
		for _, callee := range callees {
			deeper[f] = mix(deeper[f], shapes[callee])
		}
	}
	return deeper
}

func (b *build) bagOf(f cfg.FuncID) bag {
	own, isKnown := b.bags[f]
	if isKnown {
		return own
	}
	for _, id := range b.blocksOf(f) {
		own.blocks = append(own.blocks, b.prints[id].loose)
		for _, in := range b.Instructions(id, nil) {
			own.instructions = append(own.instructions, b.printAlone(id, &in))
		}
	}
	slices.Sort(own.blocks)
	slices.Sort(own.instructions)
	b.bags[f] = own
	return own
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
	for i := range list {
		b.addInstruction(&p, &list[i])
	}
	switch block.Exit {
	case cfg.CallImport, cfg.JumpImport:
		p.add(maphash.String(seed, b.Imports[block.Callee].Name))
	case cfg.Call:
		p.callees = append(p.callees, b.Blocks[block.Callee].Func)
	}
	for _, to := range block.Succs {
		if other := b.Blocks[to].Func; other != block.Func {
			p.add(1)
			p.callees = append(p.callees, other)
		}
	}
	return p
}

func (b *build) addInstruction(p *print, in *program.Instruction) {
	switch {
	case in.IsPadding(), in.Flow() == x86.Jump:
	case in.Flow() == x86.Branch:
		p.exact = mix(p.exact, uint64(in.Cond()))
		p.loose = mix(p.loose, uint64(in.Cond()&^1))
	case in.Flow() == x86.Call || in.Flow() == x86.Loop:
		p.add(uint64(in.Op))
	default:
		opcode, operands := b.printInstruction(in, p)
		p.add(opcode)
		p.exact = mix(p.exact, operands)
	}
}

// printInstruction returns what an instruction does, with its constants, and apart from that, its registers.
func (b *build) printInstruction(in *program.Instruction, p *print) (opcode, operands uint64) {
	op := in.Op
	if in.Map == 0 && (op&0xf0 == 0x50 || op&0xf0 == 0xb0) {
		op &^= 7
	}
	imm, disp := b.constantsOf(in, p)
	operands = mix(uint64(in.Op)<<32|uint64(in.Rex)<<24|uint64(in.ModRM)<<16|uint64(in.SIB)<<8|uint64(in.VVVV), disp)
	if in.HasMem() && in.Mem().Base == x86.RSP {
		disp = 0
	}
	if in.Map == 0 && (op&0xfc == 0x80 || op >= 0xc0) {
		op ^= in.Ext() << 2
	}
	return mix(mix(uint64(in.Map)<<24|uint64(op)<<16|uint64(in.Prefix)<<8|uint64(in.Rex&x86.RexW), imm), disp), operands
}

// constantsOf returns an instruction's, with prints in the place of addresses. It adds what those name to p.
func (b *build) constantsOf(in *program.Instruction, p *print) (imm, disp uint64) {
	imm, disp = uint64(in.Imm), uint64(in.Disp)
	if span := b.Image.Span(); b.Image.Fixed() && in.ImmLen >= 4 && span.Contains(imm) {
		imm = b.printAddress(imm, p)
	} else if addr, ok := b.Image.FromGOT(in.Addr, &in.Inst); ok {
		imm = b.printAddress(addr, p)
	} else if b.lines[in.Addr] {
		imm &^= lineBits
	}
	if b.Image.FindsGOT(in.Addr, &in.Inst) || b.takesEndOfData(in) {
		imm, disp = 0, 0
	} else if in.RIPRelative() {
		before := len(p.data)
		disp = b.printAddress(in.RIPTarget(in.Addr), p)
		if len(p.data) > before && disp == 0 {
			p.data[before].isAccessed = !in.IsLea()
		}
	} else if b.Image.Fixed() && in.DispLen == 4 && b.Image.Span().Contains(disp) {
		disp = b.printAddress(disp, p)
	}
	return imm, disp
}

// takesEndOfData is for start-up code. Whether a variable begins at that address depends on padding.
func (b *build) takesEndOfData(in *program.Instruction) bool {
	if !in.IsLea() || !in.RIPRelative() {
		return false
	}
	addr := in.RIPTarget(in.Addr)
	r := b.Image.RelocAt(addr)
	return r != nil && r.Type == elf.R_X86_64_COPY && b.Image.SectionAt(addr) == ".bss" && b.Image.SectionAt(addr-1) != ".bss"
}

// printAddress stands for an address by what is there: a string, an import or a function. Other data is all alike, and only noted.
func (b *build) printAddress(addr uint64, p *print) uint64 {
	if f, ok := b.functionAt(addr); ok {
		p.callees = append(p.callees, f)
		return 0
	}
	if r := b.Image.RelocAt(addr); r != nil && r.Sym != 0 {
		if own, ok := b.Exported(addr); ok {
			p.data = append(p.data, datum{addr: own})
		}
		return maphash.String(seed, b.Image.DynSyms[r.Sym].Name)
	}
	if text, ok := textAt(b.Module, addr); ok {
		p.texts = append(p.texts, printText(text))
		return p.texts[len(p.texts)-1]
	}
	p.data = append(p.data, datum{addr: addr})
	return 0
}

func (b *build) functionAt(addr uint64) (cfg.FuncID, bool) {
	if id := b.BlockAt(cfg.Addr(addr)); id != cfg.NoBlock && b.Funcs[b.Blocks[id].Func].Addr == cfg.Addr(addr) {
		return b.Blocks[id].Func, true
	}
	return unpaired, false
}

// textAt is stricter than TextAt.
func textAt(m *program.Module, addr uint64) (string, bool) {
	const minText = 4 // a jump table can pass for a shorter string
	isOdd := func(c byte) bool { return c > '~' }
	s, ok := m.TextAt(addr)
	return s, ok && len(s) >= minText && !slices.ContainsFunc([]byte(s), isOdd) && m.Image.RelocAt(addr) == nil
}
