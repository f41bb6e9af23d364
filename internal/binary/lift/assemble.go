package lift

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/base/parallel"
)

// assemble numbers the functions and blocks and turns addresses into edges.
//
// A jump to a PLT stub, or to bytes that are no known block, gets a block of
// size zero after its function's others, so that every edge has a destination.
func (l *lifter) assemble() *Program {
	units := slices.DeleteFunc(slices.Clone(l.units), func(u *unit) bool { return !u.hasBlock(u.entry) })
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Compare(a.entry, b.entry) })
	for _, u := range l.units {
		u.id = -1
	}
	for i, u := range units {
		u.id = cfg.FuncID(i)
	}
	l.functions = units
	outside := make([]addrSet, len(units))
	parallel.Each(len(units), func(_ *struct{}, i int) { outside[i] = l.outsideTargets(units[i]) })

	m := &cfg.Module{Name: l.name, Funcs: make([]cfg.Function, len(units))}
	total := cfg.BlockID(0)
	for i, u := range units {
		end := total + cfg.BlockID(len(u.blocks)+len(outside[i]))
		m.Funcs[i] = cfg.Function{Addr: cfg.Addr(u.entry), Size: uint32(u.parts[0].extent().Size()), Entry: total, End: end}
		total = end
	}
	m.Blocks = make([]cfg.Block, total)
	p := &Program{Module: m, Image: l.im, Frames: l.frames}
	p.LiveIn = make([]x86.Flags, total)
	p.LiveOut = make([]x86.Flags, total)
	imports := l.listImports(m, outside)
	parallel.Each(len(units), func(_ *struct{}, i int) { l.assembleFunction(p, units[i], outside[i], imports) })
	l.addRoots(m)
	return p
}

func (b *block) successors() []uint64 {
	switch {
	case b.exit == cfg.Branch:
		return []uint64{b.target, b.next}
	case b.exit == cfg.Switch:
		return newAddrSet(b.table.Targets[:b.table.cases])
	case b.next != 0 || b.exit == cfg.Jump: // a jump to a weak symbol that is absent goes to zero
		return []uint64{b.next}
	}
	return nil
}

// locate returns the function and the index of its block at addr, trying near first.
func (l *lifter) locate(near *unit, addr uint64) (*unit, int) {
	u := near
	if u == nil || u.partAt(addr) < 0 {
		u, _ = l.owner(addr)
	}
	if u != nil && u.id >= 0 {
		if i := u.blockIndex(addr); i >= 0 {
			return u, i
		}
	}
	return nil, 0
}

func (l *lifter) blockAt(m *cfg.Module, near *unit, addr uint64) cfg.BlockID {
	if u, i := l.locate(near, addr); u != nil {
		return m.Funcs[u.id].Entry + cfg.BlockID(i)
	}
	return cfg.NoBlock
}

func (l *lifter) outsideTargets(u *unit) addrSet {
	var outside []uint64
	for i := range u.blocks {
		if b := &u.blocks[i]; b.exit != cfg.Switch {
			for _, addr := range b.successors() {
				if owner, _ := l.locate(u, addr); owner == nil {
					outside = append(outside, addr)
				}
			}
		}
	}
	return newAddrSet(outside)
}

func (l *lifter) listImports(m *cfg.Module, outside []addrSet) map[string]int32 {
	index, hooked := map[string]int32{}, hooksStreams(l.im)
	add := func(name string) {
		if _, ok := index[name]; !ok {
			index[name] = int32(len(m.Imports))
			m.Imports = append(m.Imports, cfg.Import{Name: name, Role: importRole(name, hooked)})
			m.Unordered = m.Unordered || importRole(name, hooked) == cfg.StartsUnordered
			m.SwitchesStack = m.SwitchesStack || name == "makecontext"
		}
	}
	for i, u := range l.functions {
		m.Unordered = m.Unordered || u.unordered
		m.SwitchesStack = m.SwitchesStack || u.switches && u.savesFrame
		for j := range u.blocks {
			if b := &u.blocks[j]; b.exit == cfg.CallImport || b.exit == cfg.JumpImport {
				add(b.name)
			}
		}
		for _, addr := range outside[i] {
			if l.inPLT(addr) {
				add(l.im.ImportAt(addr))
			}
		}
	}
	return index
}

func (l *lifter) assembleFunction(p *Program, u *unit, outside addrSet, imports map[string]int32) {
	f := &p.Funcs[u.id]
	firstOutside := f.Entry + cfg.BlockID(len(u.blocks))
	edges := make([]cfg.BlockID, 0, 2*len(u.blocks))
	for i := range u.blocks {
		raw, id := &u.blocks[i], f.Entry+cfg.BlockID(i)
		b := cfg.Block{
			Addr: cfg.Addr(raw.addr), Size: raw.size, Func: u.id,
			Exit: raw.exit, Traits: raw.traits, Pad: cfg.NoBlock,
		}
		first := len(edges)
		for _, addr := range raw.successors() {
			if to := l.blockAt(p.Module, u, addr); to != cfg.NoBlock {
				edges = append(edges, to)
			} else if at, ok := slices.BinarySearch(outside, addr); ok {
				edges = append(edges, firstOutside+cfg.BlockID(at))
			}
		}
		b.Succs = edges[first:len(edges):len(edges)]
		switch raw.exit {
		case cfg.Call:
			b.Callee = int32(l.blockAt(p.Module, u, raw.target))
			if cfg.BlockID(b.Callee) == cfg.NoBlock {
				b.Exit, b.Callee = cfg.CallIndirect, 0
			}
		case cfg.CallImport, cfg.JumpImport:
			b.Callee = imports[raw.name]
		case cfg.Switch:
			raw.table.Jump = id
		}
		if lsda := u.parts[u.partAt(raw.addr)].LSDA; lsda != nil {
			// With -fnon-call-exceptions any instruction can throw, so a pad counts for every block that it covers.
			b.Pad = l.blockAt(p.Module, u, lsda.PadFor(raw.addr+uint64(raw.size)))
		}
		p.Blocks[id] = b
		p.LiveIn[id] = raw.reads
		p.LiveOut[id] = raw.kills
	}
	for i, addr := range outside {
		b := cfg.Block{Addr: cfg.Addr(addr), Func: u.id, Exit: cfg.Escape, Pad: cfg.NoBlock}
		if l.inPLT(addr) {
			b.Exit = cfg.JumpImport
			b.Callee = imports[l.im.ImportAt(addr)]
		}
		p.Blocks[firstOutside+cfg.BlockID(i)] = b
	}
}

func (l *lifter) addRoots(m *cfg.Module) {
	blocks := func(addrs ...uint64) []cfg.BlockID {
		var ids []cfg.BlockID
		for _, addr := range addrs {
			if id := l.blockAt(m, nil, addr); id != cfg.NoBlock {
				ids = append(ids, id)
			}
		}
		return ids
	}
	m.Entry = cfg.NoBlock
	m.Main = l.blockAt(m, nil, l.main)
	if l.im.IsProgram() {
		m.Entry = l.blockAt(m, nil, l.im.Header.Entry)
		m.Static = l.im.Interp == ""
	}
	m.Early = blocks(slices.Concat(l.resolvers(), l.im.Constructors(), l.startHooks)...)
	m.Late = blocks(l.im.Destructors()...)
	m.Exports = map[string]cfg.BlockID{}
	for _, s := range l.im.DynSyms {
		if id := l.blockAt(m, nil, s.Addr); s.Defined && !s.Local && s.Type != elf.STT_GNU_IFUNC && id != cfg.NoBlock {
			m.Exports[s.Name] = id
		}
	}
}
