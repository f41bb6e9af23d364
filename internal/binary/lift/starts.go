package lift

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// Start-up code is short, and no C library's is more than two calls from where it names main.
const (
	startUpDepth        = 3
	startUpInstructions = 256  // of one function
	startUpBytes        = 1024 // of one function
)

// findMain follows the start-up code to the first function that it passes as a first argument.
func (l *lifter) findMain() {
	level := []uint64{l.im.Header.Entry}
	for depth := 0; depth < startUpDepth && l.im.IsProgram(); depth++ {
		var next []uint64
		for _, start := range level {
			next = append(next, l.scanStartUp(start)...)
			if l.main != 0 {
				return
			}
		}
		level = next
	}
}

// scanStartUp looks for main in one function and returns the functions that it goes on to.
func (l *lifter) scanStartUp(addr uint64) (callees []uint64) {
	var held [16]uint64
	var in x86.Inst
	start, furthest := addr, addr
	for n := 0; n < startUpInstructions && in.Decode(l.im.At(addr)); n, addr = n+1, in.Next(addr) {
		if reg, value, ok := l.loadedAddress(addr, &in); ok {
			held[reg] = value
			continue
		}
		flow := in.Flow()
		local := (flow == x86.Jump || flow == x86.Branch) && in.Target(addr)-start < startUpBytes && !l.inPLT(in.Target(addr))
		if flow != x86.Next && flow != x86.Branch && l.im.InText(held[x86.RDI]) && !l.inPLT(held[x86.RDI]) {
			l.main = held[x86.RDI]
			if l.im.InText(held[x86.RCX]) {
				l.startHooks = []uint64{held[x86.RCX]}
			}
			return nil
		}
		if flow == x86.Call || flow == x86.Jump && !l.inPLT(in.Target(addr)) {
			callees = append(callees, in.Target(addr))
		} else if (flow == x86.CallIndirect || flow == x86.JumpIndirect) && in.RM() != x86.NoReg {
			callees = append(callees, held[in.RM()])
		}
		if local && flow == x86.Branch {
			furthest = max(furthest, in.Target(addr))
		}
		ends := flow == x86.Jump || flow == x86.JumpIndirect || flow == x86.Return || flow == x86.Halt
		if ends && addr >= furthest {
			break
		}
	}
	return callees
}

// loadedAddress returns the register that an instruction sets to a fixed address.
func (l *lifter) loadedAddress(addr uint64, in *x86.Inst) (x86.Reg, uint64, bool) {
	switch {
	case in.IsLea() && in.RIPRelative():
		return in.Reg(), in.RIPTarget(addr), true
	case in.IsLoad() && in.RIPRelative():
		if r := l.im.RelocAt(in.RIPTarget(addr)); r != nil && r.Type == elf.R_X86_64_GLOB_DAT {
			return in.Reg(), l.im.DynSyms[r.Sym].Addr, true
		}
		value, ok := l.im.Pointer(in.RIPTarget(addr))
		return in.Reg(), value, ok
	}
	reg, value, ok := in.MovedConstant()
	return reg, value, ok && l.im.Fixed()
}

func isColdName(name string) bool {
	return strings.HasSuffix(name, ".cold") || strings.Contains(name, ".cold.")
}

// knownStarts lists the functions that headers and symbols name.
func (l *lifter) knownStarts() addrSet {
	starts := slices.Concat(l.im.Constructors(), l.im.Destructors(), l.resolvers(), l.startHooks, []uint64{l.main})
	if l.im.IsProgram() {
		starts = append(starts, l.im.Header.Entry)
	}
	for _, s := range slices.Concat(l.im.DynSyms, l.im.Symbols) {
		if s.Defined && s.Type == elf.STT_FUNC && !isColdName(s.Name) {
			starts = append(starts, s.Addr)
		}
	}
	return newAddrSet(starts)
}

func (l *lifter) resolvers() []uint64 {
	var resolvers []uint64
	for _, r := range l.im.Relocs {
		if r.Type == elf.R_X86_64_IRELATIVE {
			resolvers = append(resolvers, uint64(r.Addend))
		}
	}
	for _, s := range l.im.DynSyms {
		if s.Defined && s.Type == elf.STT_GNU_IFUNC {
			resolvers = append(resolvers, s.Addr)
		}
	}
	return resolvers
}

// groupFrames makes a unit of each FDE, but joins a cold fragment to its function.
func (l *lifter) groupFrames() {
	var usable []*eh.FDE
	for i := range l.frames {
		f := &l.frames[i]
		if text, ok := l.im.TextRange(f.Start); ok && f.End <= text.End && !l.inPLT(f.Start) {
			usable = append(usable, f)
		}
	}
	sorted := slices.SortedStableFunc(slices.Values(usable), func(a, b *eh.FDE) int { return cmp.Compare(a.Start, b.Start) })
	overlapping := map[*eh.FDE]bool{}
	for i, end := 0, uint64(0); i < len(sorted); i++ {
		if sorted[i].Start < end {
			overlapping[sorted[i]] = true
		} else {
			end = sorted[i].End
		}
	}
	named := l.knownStarts()
	var previous *unit
	for _, f := range usable {
		if overlapping[f] || l.effort.exhausted() {
			continue
		}
		p := part{Part: Part{Range: f.Range, FDE: f}}
		p.Start = l.firstInstruction(f, named)
		if previous != nil && !named.has(f.Start) && l.isFragment(f, previous) {
			p.height = unknownHeight
			previous.parts = append(previous.parts, p)
			l.bounds = append(l.bounds, bound{p.Start, previous, len(previous.parts) - 1})
		} else {
			previous = l.addUnit(p, certain)
		}
	}
	l.sortBounds()
}

// firstInstruction returns where the code of an FDE really starts.
func (l *lifter) firstInstruction(f *eh.FDE, named addrSet) uint64 {
	const nop = 0x90
	if f.CIE.Signal && f.Size() > 1 && (l.im.At(f.Start)[0] == nop || (f.Start+1)%functionAlignment == 0) {
		return f.Start + 1 // the range starts a byte early, for unwinders that look before a return address
	}
	// Hand-written code may open its range before it aligns.
	code := l.skipPadding(f.Start, f.End)
	aligns := f.Start%functionAlignment != 0 && code%functionAlignment == 0 && code < f.End
	if aligns && f.LSDA == 0 && !named.has(f.Start) && !l.isReferredTo(f.Start) {
		return code
	}
	return f.Start
}

// crossingsFrom returns the crossings that go to addr or further.
func (l *lifter) crossingsFrom(addr uint64) []crossing {
	return l.crossings[sort.Search(len(l.crossings), func(i int) bool { return l.crossings[i].to >= addr }):]
}

func (l *lifter) isReferredTo(addr uint64) bool {
	crossings := l.crossingsFrom(addr)
	jumpedTo := len(crossings) > 0 && crossings[0].to == addr
	return jumpedTo || l.called.has(addr) || l.mentioned.has(addr) || l.stored.has(addr)
}

// isFragment decides whether f is a cold part of the function whose FDE comes just before it.
func (l *lifter) isFragment(f *eh.FDE, parent *unit) bool {
	if f.CIE.Signal || l.called.has(f.Start) {
		return false
	}
	var own, foreign, inside bool // whether the parent jumps to it, another does, or the parent jumps past its start
	for _, c := range l.crossingsFrom(f.Start) {
		if c.to >= f.End || !l.effort.spend(len(parent.parts)) {
			break
		}
		from := parent.partAt(c.from) >= 0
		own = own || from
		foreign = foreign || !from
		inside = inside || from && c.to != f.Start
	}
	row := f.Row(f.Start)
	if !f.StartsFrame() {
		// A cold part that starts with a landing pad has a nop before it, which is where the frame is described.
		return own || !l.mentioned.has(f.Start) && !l.stored.has(f.Start) && !foreign
	}
	if l.mentioned.has(f.Start) || l.stored.has(f.Start) && !own || foreign {
		return false
	}
	return own && (inside || f.Start < parent.entry || row.Rules[eh.ColumnReturn].Kind == eh.Undefined) ||
		f.Start < parent.entry && f.LSDA != 0 && f.Row(f.Start+1).CFAOffset > 2*wordSize
}

func (l *lifter) addKnownStarts() {
	for _, addr := range l.knownStarts() {
		if l.effort.exhausted() {
			break
		}
		l.place(nil, start{addr: addr}, asFunction)
	}
	l.sortBounds()
}

func (l *lifter) addUnit(p part, origin origin) *unit {
	u := &unit{entry: p.Start, parts: []part{p}, origin: origin}
	l.units = append(l.units, u)
	l.bounds = append(l.bounds, bound{p.Start, u, 0})
	l.enqueue(u)
	return u
}

// openPart is a part with no FDE. It is taken to last until the next part starts.
func (l *lifter) openPart(s start) part {
	text, _ := l.im.TextRange(s.addr)
	return part{Part: Part{Range: image.Range{Start: s.addr, End: text.End}}, height: s.height}
}
