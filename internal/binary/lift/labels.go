package lift

import (
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// findLabels finds where the jumps that have no table may land, and reports whether it found a new place.
func (e *explorer) findLabels() bool {
	if len(e.jumps) == 0 {
		return false
	}
	h := height(0)
	for _, i := range e.jumps {
		if in := &e.insts[i]; in.height != 0 && in.height != unknownHeight || e.isSum(i) {
			e.computed, h = true, in.height
		}
	}
	var labels []uint64
	for i := range e.u.parts {
		if p := &e.u.parts[i]; p.FDE != nil {
			labels = append(labels, e.pointersInto(p.Range)...)
		} else if e.computed {
			labels = append(labels, e.labelArrays(p)...)
		}
	}
	guess := false
	labels = slices.DeleteFunc(labels, e.isLabel)
	if len(labels) == 0 {
		labels = slices.DeleteFunc(e.holes(), func(addr uint64) bool { return e.isLabel(addr) || !e.looksLikeCode(addr) })
		guess = true
	}
	for _, label := range newAddrSet(labels) {
		e.computed, e.u.labels = true, append(e.u.labels, label)
		e.arrive(start{label, h}, e.jumps[0], guess)
	}
	return len(labels) > 0
}

func (e *explorer) isLabel(addr uint64) bool {
	return addr == e.u.entry || slices.Contains(e.u.labels, addr) ||
		slices.ContainsFunc(e.u.tables, func(t *Table) bool { return slices.Contains(t.Targets[:t.cases], addr) })
}

// isSum reports whether a jump goes to a sum, which a tail call never does.
func (e *explorer) isSum(jump int32) bool {
	reg := e.insts[jump].RM()
	return reg != x86.NoReg && slices.ContainsFunc(e.definitions(jump, reg), func(def int32) bool {
		_, _, ok := sumOperands(&e.insts[def].Inst)
		return ok
	})
}

// pointersInto returns the pointers into r that name an instruction and are not read as data.
func (e *explorer) pointersInto(r image.Range) []uint64 {
	own := slices.DeleteFunc(slices.Clone(e.u.pointers), func(addr uint64) bool {
		return !r.Contains(addr) || slices.Contains(e.u.reads, addr)
	})
	candidates := newAddrSet(e.stored.within(r.Start, r.End), own)
	var labels []uint64
	if len(candidates) > 0 {
		e.sweep(r, func(addr uint64, _ *x86.Inst) {
			if candidates.has(addr) {
				labels = append(labels, addr)
			}
		})
	}
	return labels
}

// labelArrays finds labels where no FDE says how far the function goes: in the arrays that it names.
func (e *explorer) labelArrays(p *part) []uint64 {
	var labels []uint64
	for _, array := range newAddrSet(e.data) {
		for at, end := array, e.mentioned.after(array); at < end; at += 8 {
			label, ok := e.im.Pointer(at)
			if !ok || !p.Contains(label) {
				break
			}
			labels = append(labels, label)
		}
	}
	return append(labels, e.pointersInto(p.extent())...)
}

// holes returns the start of each stretch of the unit that control did not reach and that is not padding.
func (e *explorer) holes() []uint64 {
	var holes []uint64
	for i := range e.u.parts {
		r := e.u.parts[i].extent()
		for addr, inHole := r.Start, false; addr < r.End; {
			if at := e.at(addr); at >= 0 {
				addr, inHole = e.insts[at].Next(addr), false
				continue
			}
			if !inHole {
				addr = e.skipPadding(addr, r.End)
				if addr == r.End || e.at(addr) >= 0 {
					continue
				}
				holes, inHole = append(holes, addr), true
			}
			addr++
		}
	}
	return holes
}

// looksLikeCode reports whether the bytes at addr are ordinary instructions up to the first transfer.
func (e *explorer) looksLikeCode(addr uint64) bool {
	if slices.Contains(e.u.reads, addr) {
		return false
	}
	var in x86.Inst
	for ; e.at(addr) < 0; addr = in.Next(addr) {
		if e.u.partAt(addr) < 0 || !in.Decode(e.im.At(addr)) || in.Implausible() {
			return false
		}
		if in.Flow() != x86.Next {
			break
		}
	}
	return true
}

func (e *explorer) findUnexplained() {
	e.u.open = e.u.open || e.computed || len(e.holes()) > 0
}
