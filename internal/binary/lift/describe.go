package lift

import (
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
)

// describe names the functions, and works out what may be done to each.
func (l *lifter) describe(p *Program) {
	l.nameFunctions(p)
	pointers := l.codePointers()
	reads := l.reads()
	p.Details = make([]Detail, len(p.Funcs))
	for i, u := range l.functions {
		f, d := &p.Funcs[i], &p.Details[i]
		f.Taken = f.Taken || pointers.has(u.entry)
		*d = Detail{
			Tables: u.tables, Labels: newAddrSet(u.labels), Leave: u.leave, Guessed: u.origin != certain,
			Conforms:   u.framed() && u.parts[0].FDE.StartsFrame(),
			ReadAsData: len(reads.within(u.entry, u.entry+asm.JumpSize)) > 0,
		}
		for _, part := range u.parts {
			part.Range = part.extent()
			d.Parts = append(d.Parts, part.Part)
		}
		l.checkCalls(p, cfg.FuncID(i))
		d.Room = l.room(u, pointers, reads)
	}
}

// nameFunctions takes names from symbols, preferring the one that a user would know.
func (l *lifter) nameFunctions(p *Program) {
	for _, s := range slices.Concat(l.im.DynSyms, l.im.Symbols) {
		u, _ := l.owner(s.Addr)
		namesCode := s.Defined && s.Name != "" && (s.Type == elf.STT_FUNC || s.Type == elf.STT_NOTYPE)
		if !namesCode || u == nil || u.id < 0 || u.entry != s.Addr {
			continue
		}
		if f := &p.Funcs[u.id]; f.Name == "" || f.Name[0] == '_' && s.Name[0] != '_' && s.Type == elf.STT_FUNC {
			f.Name = s.Name
		}
	}
	for name, id := range p.Exports {
		if l.shared(name) {
			p.Funcs[p.Blocks[id].Func].Taken = true
		}
	}
	if p.Main != cfg.NoBlock && p.Funcs[p.Blocks[p.Main].Func].Name == "" {
		p.Funcs[p.Blocks[p.Main].Func].Name = "main"
	}
}

// codePointers returns every address in code that the program holds, apart from start-up code's pointer to main.
func (l *lifter) codePointers() addrSet {
	var computed []uint64
	mainHolders := 0
	for _, u := range l.functions {
		computed = append(computed, u.pointers...)
		if slices.Contains(u.pointers, l.main) {
			mainHolders++
		}
	}
	if l.stored.has(l.main) {
		mainHolders++
	}
	onlyAtStartUp := func(addr uint64) bool { return addr == l.main && mainHolders <= 1 }
	return slices.DeleteFunc(newAddrSet(computed, l.stored), onlyAtStartUp)
}

// checkCalls looks at what a function's callees do with their return address, and at its landing pads.
func (l *lifter) checkCalls(p *Program, id cfg.FuncID) {
	f, d := &p.Funcs[id], &p.Details[id]
	for i := f.Entry; i < f.End; i++ {
		b := &p.Blocks[i]
		d.HasCalls = d.HasCalls || b.Exit.IsCall()
		if b.Exit != cfg.Call {
			continue
		}
		callee := &p.Blocks[b.Callee]
		if l.savesFrame(p, cfg.BlockID(b.Callee), maxWrappers) {
			b.Traits |= cfg.ReturnsTwice
		} else if u := l.functions[callee.Func]; u.usesReturn && u.entry == uint64(callee.Addr) {
			d.Leave = "it calls code that takes the return address for a pointer to data"
		}
	}
	for _, part := range d.Parts {
		if part.LSDA == nil {
			continue
		}
		for _, site := range part.LSDA.Sites {
			if u, _ := l.locate(l.functions[id], site.Pad); site.Pad != 0 && (u == nil || u.id != id) {
				d.Leave = "a landing pad lies outside it"
			}
		}
	}
}

// maxWrappers is how many jumps may lie between a call and setjmp. glibc has two.
const maxWrappers = 4

// savesFrame reports whether a call of the block goes, by a few jumps at most, to setjmp or the like.
func (l *lifter) savesFrame(p *Program, id cfg.BlockID, jumps int) bool {
	b := &p.Blocks[id]
	return l.functions[b.Func].savesFrame || b.Traits&cfg.ReturnsTwice != 0 && b.Exit == cfg.JumpImport ||
		jumps > 0 && b.Exit == cfg.Jump && len(b.Succs) == 1 && l.savesFrame(p, b.Succs[0], jumps-1)
}

// room counts the bytes at u's entry that nothing runs or reads once the entry leads to a copy.
func (l *lifter) room(u *unit, pointers, reads addrSet) uint64 {
	r := u.parts[0].extent()
	text, _ := l.im.TextRange(r.Start)
	end := l.skipPadding(r.End, min(text.End, l.nextBound(r.End)))
	if end == text.End && !l.im.InText(end) {
		end = l.skipSectionGap(end)
	}
	entered := min(reads.after(r.Start), pointers.after(r.Start))
	for _, s := range u.side {
		if s.addr > r.Start {
			entered = min(entered, s.addr)
		}
	}
	if entered < end && !reads.has(entered) || u.open || !u.framed() && len(u.blocks) > 1 && u.origin != certain {
		// Some of the original runs, so any place that a branch names may be needed.
		for i := range u.blocks {
			for _, to := range u.blocks[i].branchTargets() {
				if to > r.Start {
					entered = min(entered, to)
				}
			}
		}
		for _, to := range u.labels {
			if to > r.Start {
				entered = min(entered, to)
			}
		}
		end = min(end, r.Start+asm.JumpSize)
	}
	return min(end, entered) - r.Start
}

// skipSectionGap passes the bytes that align the next section, which are loaded too.
func (l *lifter) skipSectionGap(addr uint64) uint64 {
	const leastAlignment = 4
	for addr%leastAlignment != 0 && l.im.Executable(addr) && l.im.SectionAt(addr) == "" && len(l.im.At(addr)) > 0 {
		addr++
	}
	return addr
}

func (b *block) branchTargets() []uint64 {
	if b.exit == cfg.Branch {
		return []uint64{b.target}
	}
	if b.exit.IsCall() || b.next == b.addr+uint64(b.size) {
		return nil
	}
	return b.successors()
}
