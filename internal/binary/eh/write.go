package eh

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// Copy describes code that was copied from the range of an FDE.
type Copy struct {
	image.Range
	// Map gives the address in the copy from which the state at an original address holds. It never decreases.
	Map func(uint64) uint64
	// LSDA, if set, is translated too, with Pad giving the copy of each landing pad.
	LSDA *LSDA
	Pad  func(uint64) uint64
}

// Table builds a new .eh_frame, its LSDAs and an index.
type Table struct {
	w     writer
	cies  map[*CIE]int
	index [][2]uint64 // code address, FDE address
}

// NewTable starts a table that will be loaded at base. Its index keeps the original FDEs.
func NewTable(base uint64, original []FDE) *Table {
	t := &Table{w: writer{base: base}, cies: map[*CIE]int{}}
	for i := range original {
		t.index = append(t.index, [2]uint64{original[i].Start, original[i].Addr})
	}
	return t
}

// Add writes an FDE for a copy of f's code.
func (t *Table) Add(f *FDE, c Copy) {
	w := &t.w
	cie := t.cie(f.CIE)
	t.index = append(t.index, [2]uint64{c.Start, w.here()})
	t.entry(func() {
		w.u32(uint32(len(w.data) - cie))
		w.pointer(c.Start)
		w.u32(uint32(c.Size()))
		// The LSDA lies inside the augmentation data, so that the table stays a plain run of entries.
		var lsda writer
		if c.LSDA != nil {
			lsda.base = w.here() + paddedULEB + 4
			lsda.lsda(c)
			w.paddedULEB(4 + len(lsda.data))
			w.pointer(lsda.base)
			w.bytes(lsda.data...)
		} else {
			w.bytes(4, 0, 0, 0, 0)
		}
		at := c.Start
		walk(f.program, f.Start, f.CIE.codeAlign, func(from uint64, s step) bool {
			if from > f.Start {
				to := max(c.Map(from), at)
				w.advance(to - at)
				at = to
			}
			w.bytes(s.raw...)
			return at < c.End
		})
	})
}

// entry writes a length, the body, and padding.
func (t *Table) entry(body func()) {
	start := len(t.w.data)
	t.w.u32(0)
	body()
	for len(t.w.data)%4 != 0 {
		t.w.bytes(0)
	}
	t.w.set(start, len(t.w.data)-start-4)
}

func (t *Table) cie(c *CIE) int {
	if offset, ok := t.cies[c]; ok {
		return offset
	}
	w := &t.w
	t.cies[c] = len(w.data)
	t.entry(func() {
		augmentation, size := "zLR\x00", byte(2)
		if c.personalityEnc != encOmit {
			augmentation, size = "zPLR\x00", 7
		}
		w.u32(0)
		w.bytes(1)
		w.bytes([]byte(augmentation)...)
		w.uleb(1)
		w.sleb(c.dataAlign)
		w.bytes(byte(c.returnColumn), size)
		if c.personalityEnc != encOmit {
			w.bytes(c.personalityEnc&encIndirect | encRelative)
			w.pointer(c.personality)
		}
		w.bytes(encRelative, encRelative)
		w.bytes(c.program...)
	})
	return t.cies[c]
}

func (w *writer) advance(delta uint64) {
	switch {
	case delta == 0:
	case delta < 64:
		w.bytes(opAdvance | byte(delta))
	case delta < 256:
		w.bytes(opAdvance1, byte(delta))
	default:
		w.bytes(opAdvance4)
		w.u32(uint32(delta))
	}
}

// paddedULEB is the size of a number that is written at a fixed width, so that addresses after it are known.
const paddedULEB = 4

func (w *writer) paddedULEB(v int) {
	w.bytes(byte(v)|0x80, byte(v>>7)|0x80, byte(v>>14)|0x80, byte(v>>21))
}

func (w *writer) lsda(c Copy) {
	l := c.LSDA
	padBase := c.Start - 1 // no pad may have the offset zero
	for _, site := range l.Sites {
		if site.Pad != 0 {
			padBase = min(padBase, c.Pad(site.Pad)-1)
		}
	}
	var sites writer
	for _, site := range l.Sites {
		start, pad := c.Map(site.Start), uint64(0)
		if site.Pad != 0 {
			pad = c.Pad(site.Pad) - padBase
		}
		sites.uleb(start - c.Start)
		sites.uleb(c.Map(site.End) - start)
		sites.uleb(pad)
		sites.uleb(site.action)
	}
	w.bytes(encRelative)
	w.pointer(padBase)
	if l.typeEnc == encOmit {
		w.bytes(encOmit)
	} else {
		w.bytes(l.typeEnc&encIndirect | encRelative)
		w.paddedULEB(1 + paddedULEB + len(sites.data) + len(l.actions) + 4*len(l.types))
	}
	w.bytes(encULEB)
	w.paddedULEB(len(sites.data))
	w.bytes(sites.data...)
	w.bytes(l.actions...)
	for _, addr := range slices.Backward(l.types) {
		w.pointer(addr)
	}
	w.bytes(l.specs...)
}

// Finish returns the table followed by its index, and where the index lies.
func (t *Table) Finish() ([]byte, image.Range) {
	w := &t.w
	w.u32(0)
	start := w.here()
	slices.SortFunc(t.index, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	w.bytes(1, encRelative, encU32, encDataRel|encS32)
	w.pointer(w.base)
	w.u32(uint32(len(t.index)))
	for _, entry := range t.index {
		w.u32(uint32(entry[0] - start))
		w.u32(uint32(entry[1] - start))
	}
	return w.data, image.Range{Start: start, End: w.here()}
}
