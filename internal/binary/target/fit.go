package target

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// This file finds where a module lay when a stack was printed. A report may come from another build, and need not say
// where anything was loaded, so no address is believed until the module's code bears the stack out.

// Where a position-independent program lies when addresses are not random.
const (
	gdbBase         = 0x555555554000 // since Linux 5.10, rounded down to the file's alignment
	oldValgrindBase = 0x108000
	valgrindBase    = 0x4000000 // since 3.25
	pageSize        = 4096
)

// How many different addresses of a stack must fit the code. A wrong one looks like an instruction about one time in
// four, and like a return address about one time in thirty.
const (
	enoughWithBase      = 1 // the tool loads at a known base, or gives offsets
	enoughFromSanitizer = 2 // the same, but its report usually comes from another build
	enoughWithoutBase   = 3 // every page is tried as the base
	enoughToExcuse      = 4 // after so many, a frame that does not fit is a failure of the unwinder
)

func gdbBases(m *program.Module) []uint64 {
	alignment := uint64(pageSize)
	for _, load := range m.Image.Loads() {
		if load.Align&(load.Align-1) == 0 {
			alignment = max(alignment, load.Align)
		}
	}
	return slices.Compact([]uint64{gdbBase, gdbBase &^ (alignment - 1)})
}

// usualBases lists where a module is loaded by the tools that do not leave it to chance.
func usualBases(m *program.Module) []uint64 {
	switch {
	case m.Image.Fixed():
		return []uint64{0}
	case m.Index > 0:
		return nil
	}
	return append(gdbBases(m), oldValgrindBase, valgrindBase)
}

// placement gives the block and the address of each frame that fits, by the frame's index in its stack.
type placement map[int]site

type site struct {
	block cfg.BlockID
	addr  cfg.Addr
}

// support counts the different addresses, as recursion shows one many times.
func (p placement) support() int {
	seen := map[site]bool{}
	for _, s := range p {
		seen[s] = true
	}
	return len(seen)
}

// fitter fits a stack to one module.
type fitter struct {
	*program.Module
	stack       []frame
	candidates  []int // the frames that have an address and name no other module
	bySanitizer bool
}

// place returns the frames' places, or nil if no one base fits well enough.
func (f fitter) place() placement {
	enough := enoughWithBase
	if f.bySanitizer && !bytes.Contains(f.Image.Data, []byte("san_init")) {
		enough = enoughFromSanitizer
	}
	hasOffsets := false
	for _, i := range f.candidates {
		given, own := f.stack[i].buildID, hex.EncodeToString(f.Image.BuildID())
		if given != "" && given != own {
			return nil
		}
		if given != "" {
			enough = enoughWithBase
		}
		hasOffsets = hasOffsets || f.stack[i].offset != 0
	}
	if hasOffsets {
		return f.best([]uint64{f.baseFromOffsets()}, enough)
	}
	if found := f.best(usualBases(f.Module), enough); found != nil || f.Image.Fixed() {
		return found
	}
	return f.best(f.possibleBases(), enoughWithoutBase)
}

func (f fitter) baseFromOffsets() uint64 {
	first := f.stack[f.candidates[slices.IndexFunc(f.candidates, func(i int) bool { return f.stack[i].offset != 0 })]]
	return first.pc - first.offset
}

// possibleBases lists the bases at which the first call that has no source line would be one of the module's calls.
// A frame with a source line names no module, and is usually the C library's.
func (f fitter) possibleBases() (bases []uint64) {
	first := slices.IndexFunc(f.candidates, func(i int) bool { return !f.stack[i].stopped && f.stack[i].source == "" })
	if first < 0 {
		return nil
	}
	pc := f.stack[f.candidates[first]].pc
	for _, b := range f.Blocks {
		after := uint64(b.Addr) + uint64(b.Size)
		for _, base := range []uint64{pc - after, pc + 1 - after} {
			if b.Exit.IsCall() && base%pageSize == 0 {
				bases = append(bases, base)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(bases)))
}

// best returns the placement with the most support, if that is enough and no other has as much.
func (f fitter) best(bases []uint64, enough int) placement {
	var best placement
	most := enough - 1
	for _, base := range bases {
		p := f.at(base)
		switch support := p.support(); {
		case support > most:
			best, most = p, support
		case support == most:
			best = nil
		}
	}
	return best
}

// at places the frames that lie in the module if it is at base. It returns nil if the code says otherwise.
func (f fitter) at(base uint64) placement {
	p := placement{}
	for _, i := range f.candidates {
		fr := f.stack[i]
		addr := fr.pc - base
		if fr.offset != 0 {
			addr = fr.offset
		}
		if fr.module == "" && !f.Image.Span().Contains(addr) || fr.stopped && f.isStub(addr) {
			continue
		}
		s, ok := f.siteOf(cfg.Addr(addr), fr)
		inner, hasInner := p[i-1]
		if ok && hasInner && inner != s && !fr.stopped {
			ok = f.mayLeadTo(s.block, f.Blocks[inner.block].Func)
		}
		if !ok && p.support() < enoughToExcuse {
			return nil
		}
		if !ok {
			break
		}
		p[i] = s
	}
	return p
}

// isStub reports whether an address is in the PLT, where a stack can overflow as anywhere else.
func (f fitter) isStub(addr uint64) bool {
	return slices.Contains([]string{".plt", ".plt.sec", ".plt.got"}, f.Image.SectionAt(addr))
}

// siteOf finds the instruction that a frame stands for.
// A sanitizer's innermost frame is the access itself if that faulted, and else the call that reports it.
func (f fitter) siteOf(addr cfg.Addr, fr frame) (site, bool) {
	if id := f.BlockAt(addr); fr.stopped && id != cfg.NoBlock {
		if slices.ContainsFunc(f.Instructions(id, nil), func(in program.Instruction) bool { return cfg.Addr(in.Addr) == addr }) {
			return site{id, addr}, true
		}
	}
	if fr.stopped && !f.bySanitizer {
		return site{}, false
	}
	for _, last := range []cfg.Addr{addr - 1, addr} { // gdb gives the return address, and the others the byte before it
		id := f.BlockAt(last)
		if id == cfg.NoBlock || f.Blocks[id].Addr+cfg.Addr(f.Blocks[id].Size) != last+1 {
			continue
		}
		// From debug data, gdb also works out frames for tail calls.
		if f.Blocks[id].Exit.IsCall() || fr.source != "" && f.isTailCall(id) {
			return site{id, last}, true
		}
	}
	return site{}, false
}

func (f fitter) isTailCall(id cfg.BlockID) bool {
	b := f.Blocks[id]
	leaves := slices.ContainsFunc(b.Succs, func(to cfg.BlockID) bool { return f.Blocks[to].Func != b.Func })
	return leaves || b.Exit == cfg.JumpImport || b.Exit == cfg.JumpIndirect
}

// mayLeadTo reports whether a call can be the next frame out from a function: it calls that, or something that jumps there.
func (f fitter) mayLeadTo(call cfg.BlockID, function cfg.FuncID) bool {
	if f.Blocks[call].Exit != cfg.Call {
		return true
	}
	callee := f.Blocks[f.Blocks[call].Callee].Func
	seen := map[cfg.FuncID]bool{callee: true}
	for work := []cfg.FuncID{callee}; len(work) > 0 && !seen[function]; work = work[1:] {
		for _, b := range f.Blocks[f.Funcs[work[0]].Entry:f.Funcs[work[0]].End] {
			if slices.Contains([]cfg.Exit{cfg.JumpImport, cfg.JumpIndirect, cfg.JumpComputed, cfg.Escape}, b.Exit) {
				return true
			}
			for _, to := range b.Succs {
				if next := f.Blocks[to].Func; !seen[next] {
					seen[next] = true
					work = append(work, next)
				}
			}
		}
	}
	return seen[function]
}
