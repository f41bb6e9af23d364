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
			e.computed = true
			h = in.height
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
		e.computed = true
		e.u.labels = append(e.u.labels, label)
		e.addLanding(label)
		e.arrive(start{label, h}, e.jumps[0], guess)
	}
	return len(labels) > 0
}

func (e *explorer) isLabel(addr uint64) bool { return addr == e.u.entry || e.landings[addr] }

func (e *explorer) addLanding(addr uint64) {
	if e.landings == nil {
		e.landings = map[uint64]bool{}
	}
	e.landings[addr] = true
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
	if !e.charge(len(e.u.pointers) + len(e.u.reads) + int(r.Size())) {
		return nil
	}
	reads := newAddrSet(e.u.reads)
	own := slices.DeleteFunc(slices.Clone(e.u.pointers), func(addr uint64) bool {
		return !r.Contains(addr) || reads.has(addr)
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
		end := e.mentioned.after(array)
		for at := array; e.charge(1) && at < end; at += wordSize {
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
		const bytesPerStep = 4
		if !e.charge(int(r.Size()) * len(e.u.parts) / bytesPerStep) {
			return nil
		}
		inHole := false
		for addr := r.Start; addr < r.End; {
			if at := e.at(addr); at >= 0 {
				addr = e.insts[at].Next(addr)
				inHole = false
				continue
			}
			if !inHole {
				addr = e.skipPadding(addr, r.End)
				if addr == r.End || e.at(addr) >= 0 {
					continue
				}
				holes = append(holes, addr)
				inHole = true
			}
			addr++
		}
	}
	return holes
}

// looksLikeCode reports whether the bytes at addr are ordinary instructions up to the first transfer.
func (e *explorer) looksLikeCode(addr uint64) bool {
	if !e.charge(len(e.u.reads)) || slices.Contains(e.u.reads, addr) {
		return false
	}
	var in x86.Inst
	for ; e.at(addr) < 0 && e.charge(len(e.u.parts)); addr = in.Next(addr) {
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
