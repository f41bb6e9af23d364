package pointers

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// The kinds of pool. A pool's id has its kind in the top byte.
const (
	ownPool      = iota // of one site, by its node: the functions in the slots that it may read
	constantPool        // by module: all functions in its constant data
	plainPool           // all whose address may lie anywhere
	virtualPool         // by offset: those that only virtual tables hold, at that offset
)

func pool(kind, key uint64) cfg.Pool { return cfg.Pool(kind<<56 | key) }

const (
	maxSlots = 4096 // of one table
	// maxRead, in blocks, leaves the virtual tables of a larger module alone: all of its code would have to be read at once.
	maxRead = 400_000
)

// Graph returns a program's graph with no observed edges, whose sound view knows what calls through pointers can go to.
func Graph(p *program.Program) *cfg.Graph { return ReadSites(p).Graph() }

// Graph is the function of that name, for sites that are read already.
func (all *Sites) Graph() *cfg.Graph {
	p := all.program
	modules := make([]*cfg.Module, len(p.Modules))
	for i, m := range p.Modules {
		bounded := m.Module.Module
		bounded.Bounds = boundsOf(p, m, all.byModule[i])
		modules[i] = &bounded
	}
	return cfg.Link(modules...)
}

type bounder struct {
	*cfg.Bounds
	program *program.Program
	module  *program.Module
	// hasOwnTables says that every function in its constant data is its own.
	hasOwnTables bool
}

func boundsOf(p *program.Program, m *program.Module, sites []site) *cfg.Bounds {
	b := bounder{&cfg.Bounds{Sites: map[cfg.BlockID][]cfg.Pool{}, Members: map[cfg.Pool][]cfg.BlockID{}}, p, m, false}
	b.NoExitHandlers = !m.Static && !slices.ContainsFunc(m.Imports, b.mayInstallHandler)
	b.hasOwnTables = !slices.ContainsFunc(m.Image.Relocs, func(r image.Reloc) bool {
		isSymbolic := r.Type == elf.R_X86_64_64 && m.Image.DynSyms[r.Sym].Type != elf.STT_OBJECT
		return (isSymbolic || r.Type == elf.R_X86_64_IRELATIVE) && m.Image.Constant(r.Addr)
	}) && (!m.Image.Fixed() || m.Static || !slices.ContainsFunc(m.Image.DynSyms, hasStubAsAddress))
	b.fillPools()
	for _, s := range sites {
		if pools, ok := b.poolsOf(s); ok {
			b.Sites[s.block] = pools
		}
	}
	return b.Bounds
}

// hasStubAsAddress reports whether a symbol is an import whose address a fixed program has taken.
func hasStubAsAddress(s image.Symbol) bool { return !s.Defined && s.Addr != 0 }

// mayInstallHandler reports whether a call of an import may give code that was not rewritten a function to run at the exit.
func (b bounder) mayInstallHandler(i cfg.Import) bool {
	isRewritten := slices.ContainsFunc(b.program.Modules, func(m *program.Module) bool {
		_, exports := m.Exports[i.Name]
		return exports
	})
	callsBack := i.Role == cfg.MayCallBack && i.Name != "__cxa_finalize" && !isOptional(i.Name) || i.Role == cfg.StartsUnordered
	return strings.HasSuffix(i.Name, "atexit") || callsBack && !isRewritten
}

// isOptional reports whether a name is one that every program's start-up code calls if it is there, as it is only for profiling.
func isOptional(name string) bool {
	return name == "__gmon_start__" || name == "_Jv_RegisterClasses" || strings.HasPrefix(name, "_ITM_") && strings.HasSuffix(name, "TMCloneTable")
}

func (b bounder) entryAt(addr uint64) (cfg.BlockID, bool) {
	n, ok := b.program.EntryAt(b.module, addr)
	_, id := b.program.Graph.Locate(n)
	return id, ok
}

func (b bounder) fillPools() {
	offsets := b.virtualOnly()
	for _, f := range b.module.Funcs {
		if f.Taken && offsets[f.Entry] == nil {
			b.add(pool(plainPool, 0), f.Entry)
		}
		for _, offset := range offsets[f.Entry] {
			b.add(pool(virtualPool, offset), f.Entry)
		}
	}
	for _, slot := range b.module.Slots() {
		if id, ok := b.entryAt(slot.Addr); ok && b.module.Image.Constant(slot.At) {
			b.add(pool(constantPool, uint64(b.module.Index)), id)
		}
	}
}

func (b bounder) add(p cfg.Pool, entry cfg.BlockID) { b.Members[p] = append(b.Members[p], entry) }

// virtualOnly returns the offsets of the functions whose address is nowhere but in the virtual tables of the program's own classes.
func (b bounder) virtualOnly() map[cfg.BlockID][]uint64 {
	offsets, inTable := map[cfg.BlockID][]uint64{}, map[uint64]bool{}
	if len(b.module.Blocks) > maxRead {
		return nil
	}
	for _, t := range virtualTables(b.module) {
		for at := t.start; at < t.end && !t.foreign; at += wordSize {
			to, _ := b.module.Image.Pointer(at)
			if id, ok := b.entryAt(to); ok {
				inTable[at] = true
				if !slices.Contains(offsets[id], at-t.start) {
					offsets[id] = append(offsets[id], at-t.start)
				}
			}
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	escapes := func(addr uint64) {
		if id, ok := b.entryAt(addr); ok {
			delete(offsets, id)
		}
	}
	for _, slot := range b.module.Slots() {
		if !inTable[slot.At] {
			escapes(slot.Addr)
		}
	}
	for _, mention := range b.module.Mentions() {
		escapes(mention.Addr)
	}
	for _, id := range b.module.Exports { // another file may take its address, or put it in a table of its own
		delete(offsets, id)
	}
	return offsets
}

// poolsOf reports false if a site may go to any function whose address is taken.
func (b bounder) poolsOf(s site) ([]cfg.Pool, bool) {
	from := s.to.from
	switch {
	case s.to.isExact() && s.to.low == 0: // start-up code tests an absent function first
		return nil, true
	case from == nil || s.to.open || s.to.low != 0 || s.to.high != 0:
		return nil, false
	case from.isAddress && from.from == nil && b.module.Image.Constant(from.low):
		if callees, ok := b.calleesIn(*from); ok {
			own := pool(ownPool, uint64(b.program.Graph.Node(b.module.Index, s.block)))
			b.Members[own] = callees
			return []cfg.Pool{own}, true
		}
		return []cfg.Pool{pool(constantPool, uint64(b.module.Index))}, b.hasOwnTables && !from.isExact()
	case from.from != nil && !from.open && !from.from.onStack && from.low == from.high && from.low < maxSlots*wordSize:
		return []cfg.Pool{pool(plainPool, 0), pool(virtualPool, from.low)}, true
	}
	return nil, false
}

// calleesIn returns the functions in some slots, if those are few and constant.
func (b bounder) calleesIn(slots value) (callees []cfg.BlockID, ok bool) {
	im, step := b.module.Image, max(slots.step, 1)
	if slots.open || (slots.high-slots.low)/step >= maxSlots {
		return nil, false
	}
	for at := slots.low; at <= slots.high; at += step {
		to, isOwn := im.Pointer(at)
		name, _ := im.ImportThrough(at)
		id, isEntry := b.entryAt(to)
		switch r := im.RelocAt(at); {
		case isOptional(name):
		case !im.Constant(at), r != nil && r.Type != elf.R_X86_64_RELATIVE, isOwn && im.Executable(to) && !isEntry:
			return nil, false
		case isEntry:
			callees = append(callees, id)
		}
	}
	return callees, true
}
