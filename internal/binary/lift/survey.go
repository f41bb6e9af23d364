package lift

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// addrSet is a sorted list of distinct addresses.
type addrSet []uint64

func newAddrSet(lists ...[]uint64) addrSet {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s addrSet) has(addr uint64) bool {
	_, found := slices.BinarySearch(s, addr)
	return found
}

func (s addrSet) within(start, end uint64) []uint64 {
	low, _ := slices.BinarySearch(s, start)
	high, _ := slices.BinarySearch(s, end)
	return s[low:max(low, high)]
}

// after returns the first address above addr, or the highest there is.
func (s addrSet) after(addr uint64) uint64 {
	if i, _ := slices.BinarySearch(s, addr+1); i < len(s) {
		return s[i]
	}
	return ^uint64(0)
}

// surveyed holds hints from one linear pass over the file. Data in the code can make some of them wrong.
type surveyed struct {
	called    addrSet
	mentioned addrSet // every address that code or a relocation names
	stored    addrSet // the addresses in code that data holds
	crossings []crossing
}

// crossing is a jump out of the range of an FDE.
type crossing struct{ from, to uint64 }

func (l *lifter) survey() {
	pieces := l.surveyPieces()
	type found struct {
		called, mentioned []uint64
		crossings         []crossing
	}
	const group = 256 // pieces, to outweigh the cost of handing them out
	results := make([]found, (len(pieces)+group-1)/group)
	parallel.Each(len(results), func(_ *struct{}, i int) {
		r := &results[i]
		for _, piece := range pieces[i*group : min((i+1)*group, len(pieces))] {
			l.sweep(piece, func(addr uint64, in *x86.Inst) {
				switch flow := in.Flow(); {
				case flow == x86.Call:
					r.called = append(r.called, in.Target(addr))
				case (flow == x86.Jump || flow == x86.Branch) && !piece.Contains(in.Target(addr)):
					r.crossings = append(r.crossings, crossing{addr, in.Target(addr)})
				default:
					if named, ok := l.im.Named(addr, in); ok {
						r.mentioned = append(r.mentioned, named)
					}
				}
			})
		}
		r.called = newAddrSet(r.called)
		r.mentioned = newAddrSet(r.mentioned)
	})
	stored, mentioned := l.storedPointers()
	var called []uint64
	for _, r := range results {
		called = append(called, r.called...)
		mentioned = append(mentioned, r.mentioned...)
		l.crossings = append(l.crossings, r.crossings...)
	}
	l.called = newAddrSet(called)
	l.mentioned = newAddrSet(mentioned)
	l.stored = newAddrSet(stored)
	slices.SortFunc(l.crossings, func(a, b crossing) int { return cmp.Compare(a.to, b.to) })
}

// surveyPieces cuts the code at the edges of FDEs, where an instruction is sure to start.
func (l *lifter) surveyPieces() []image.Range {
	var cuts []uint64
	for i := range l.frames {
		cuts = append(cuts, l.frames[i].Start, l.frames[i].End)
	}
	edges := newAddrSet(cuts)
	var pieces []image.Range
	for _, text := range l.im.Text {
		for start := text.Start; start < text.End; {
			end := min(edges.after(start), text.End)
			pieces = append(pieces, image.Range{Start: start, End: end})
			start = end
		}
	}
	return pieces
}

// sweep decodes r from start to end, stepping over bytes that are no instruction.
func (l *lifter) sweep(r image.Range, visit func(uint64, *x86.Inst)) {
	var in x86.Inst
	code := l.im.At(r.Start)
	for at := uint64(0); at < min(r.Size(), uint64(len(code))); {
		if in.Decode(code[at:]) {
			visit(r.Start+at, &in)
			at += uint64(in.Len)
		} else {
			at++
		}
	}
}

// storedPointers returns the pointers that data holds: those into code, and all of them.
func (l *lifter) storedPointers() (code, all []uint64) {
	for i := range l.im.Relocs {
		r := &l.im.Relocs[i]
		value := uint64(r.Addend)
		if symbol := l.im.DynSyms[r.Sym]; r.Type == elf.R_X86_64_64 && symbol.Defined || r.Type == elf.R_X86_64_GLOB_DAT {
			value += symbol.Addr
		} else if r.Type != elf.R_X86_64_RELATIVE {
			continue
		}
		all = append(all, value)
		if l.im.InText(value) {
			code = append(code, value)
		}
	}
	if !l.im.Fixed() {
		return code, all
	}
	for _, load := range l.im.Loads() {
		for at, value := range l.im.Words(load) {
			if l.im.InText(value) && (len(l.im.Sections) == 0 || !l.im.InText(at)) && at >= l.im.Span().Start+l.headerSize() {
				code = append(code, value)
			}
		}
	}
	return code, all
}

func (l *lifter) headerSize() uint64 {
	return image.HeaderSize + image.ProgSize*uint64(len(l.im.Progs))
}
