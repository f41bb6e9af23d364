package mutate

import (
	"bytes"
	"slices"
)

// Field is a number in an input that says where something ends: a length, an offset or a count.
// Its region is so many units from Start on. That of an offset starts at 0, and ends at what it points to.
type Field struct {
	At, Size    int
	Big         bool
	Start, Unit int
}

// Value reads it.
func (f Field) Value(data []byte) int { return int(load(data[f.At:][:f.Size], f.Big)) }

// End returns where its region ends.
func (f Field) End(data []byte) int { return f.Start + f.Value(data)*f.Unit }

// Plus returns the edit that adds to its value, and changes nothing else.
func (f Field) Plus(data []byte, units int) Edit {
	return Edit{f.At, f.Size, encode(uint64(f.Value(data)+units), f.Size, f.Big)}
}

// Layout lists the fields of one input.
type Layout []Field

// resize is a change of an input's size. It counts for the regions that begin at or before inside, and hold all of it.
type resize struct{ at, removed, added, inside int }

// follow brings the fields up to date with data that has just been changed, and drops those that the change has hit.
func (l Layout) follow(data []byte, r resize) Layout {
	by, end, kept := r.added-r.removed, r.at+r.removed, l[:0]
	for _, f := range l {
		if f.At >= end {
			f.At += by
		} else if f.At+f.Size > r.at {
			continue
		}
		switch {
		case f.Start > r.at || f.Start == r.at && f.Start > r.inside:
			f.Start = max(f.Start+by, r.at)
		case f.Start <= max(r.inside, 0) && end <= f.End(data) && by%f.Unit == 0:
			store(data[f.At:][:f.Size], f.Big, uint64(f.Value(data)+by/f.Unit))
		}
		kept = append(kept, f)
	}
	return kept
}

// Apply is Edit.Apply, with the fields following a change of size.
func (l Layout) Apply(buffer, input []byte, e Edit) []byte {
	e.Size = min(e.Size, len(input)-e.At)
	data := e.Apply(buffer, input)
	if len(data) == len(input)-e.Size+len(e.With) { // it had room
		slices.Clone(l).follow(data, resize{e.At, e.Size, len(e.With), e.At})
	}
	return data
}

// maxRegrowth is the most bytes that are added to a region, to make it fit its field.
const maxRegrowth = 16 << 10

// Meaning returns the change of size that an edit stands for, if it gives a field another value, or is a change of size.
// Apply makes that.
func (l Layout) Meaning(input []byte, e Edit) (Edit, bool) {
	if e.Size != len(e.With) {
		return e, len(l) > 0
	}
	for _, f := range l {
		if e.At < f.At || e.At+e.Size > f.At+f.Size {
			continue
		}
		changed := bytes.Clone(input[f.At:][:f.Size])
		copy(changed[e.At-f.At:], e.With)
		return f.Growth(input, int(load(changed, f.Big))-f.Value(input))
	}
	return e, false
}

// Growth returns the edit that makes a region some units longer or shorter, at its end.
// A new record is a copy of the last, and new bytes are zeros.
func (f Field) Growth(data []byte, units int) (Edit, bool) {
	end, by := f.End(data), units*f.Unit
	switch {
	case end > len(data) || by > maxRegrowth:
		return Edit{}, false
	case by < 0:
		return Edit{At: end + by, Size: -by}, end+by >= f.Start
	case f.Unit > 1 && end-f.Unit >= f.Start:
		return Edit{At: end, With: bytes.Repeat(data[end-f.Unit:end], units)}, true
	}
	return Edit{At: end, With: make([]byte, by)}, true
}

// region draws a field whose region lies in the input.
func (m *Mutator) region() (f Field, end int, ok bool) {
	if len(m.layout) == 0 {
		return f, 0, false
	}
	f = m.layout[m.Below(len(m.layout))]
	end = f.End(m.data)
	return f, end, end <= len(m.data) && end > f.Start
}

// growRegion adds a record, or some bytes, to what a field counts.
func (m *Mutator) growRegion() {
	f, end, ok := m.region()
	switch {
	case !ok:
		m.insertBytes()
	case f.Unit > 1:
		at := f.Start + f.Unit*m.Below(f.Value(m.data))
		m.scratch = append(m.scratch[:0], m.data[at:at+f.Unit]...)
		m.replace(at+f.Unit, 0, m.scratch)
		m.near = at + f.Unit
		m.setSmall(m.data[min(m.near, len(m.data)):]) // a record's kind comes first
	default:
		m.replace(end, 0, m.run(len(m.data)+shortInput))
	}
}

// shrinkRegion removes a record, or the last bytes, of what a field counts.
func (m *Mutator) shrinkRegion() {
	f, end, ok := m.region()
	switch {
	case !ok:
		m.remove()
	case f.Unit > 1:
		m.replace(f.Start+f.Unit*m.Below(f.Value(m.data)), f.Unit, nil)
	default:
		size := m.size(end - f.Start)
		m.replace(end-size, size, nil)
	}
}

// What may come before a chunk's length, and after its region.
var tagSizes, sumSizes = [...]int{0, 1, 2, tagSize}, [...]int{0, 0, sumSize}

// repeatChunk puts a copy of a length and its region after them.
func (m *Mutator) repeatChunk() {
	f, end, ok := m.region()
	start := f.At - tagSizes[m.Below(len(tagSizes))]
	end += sumSizes[m.Below(len(sumSizes))]
	if !ok || f.Start < f.At || start < 0 || end > len(m.data) {
		m.insertOwn()
		return
	}
	m.scratch = append(m.scratch[:0], m.data[start:end]...)
	m.splice(resize{at: end, added: len(m.scratch), inside: start - 1}, m.scratch)
	m.near = end
}

// setSmall changes one of the first two bytes of some data a little.
func (m *Mutator) setSmall(data []byte) {
	if len(data) >= 2 {
		data[m.Below(2)] += byte(m.Below(2*maxStep) - maxStep)
	}
}

// Reframings returns edits of an input that was made from a valid one with this layout, and has had a length changed.
// Each gives that region one more of the input's bytes, and then goes on as the valid input does after it.
func (l Layout) Reframings(data, valid []byte) []Edit {
	const mostGrowth = 64
	var edits []Edit
	for _, f := range l {
		if f.Unit != 1 || f.Start < f.At+f.Size || f.Start > len(data) || f.End(valid) >= len(valid) || f.Value(data) == f.Value(valid) {
			continue
		}
		for size := f.Value(valid) + 1; size <= f.Value(valid)+mostGrowth && f.Start+size <= len(data); size++ {
			framed := slices.Concat(encode(uint64(size), f.Size, f.Big), data[f.At+f.Size:f.Start+size], valid[f.End(valid):])
			edits = append(edits, Edit{f.At, len(data) - f.At, framed})
		}
	}
	return edits
}

// Roomier returns edits that each give one region of bytes more room. A check that wants more fields is then passed with
// the rest of the input in its place.
func (l Layout) Roomier(data []byte) []Edit {
	const room = 32
	var edits []Edit
	for _, f := range l {
		if edit, ok := f.Growth(data, room); ok && f.Unit == 1 && f.Start > 0 {
			edits = append(edits, edit)
		}
	}
	return edits
}
