package mutate

import (
	"bytes"
	"slices"
)

// Inherited returns the fields that another input, which was made from this one, still has or has got.
func (l Layout) Inherited(from, to []byte) Layout {
	by := len(to) - len(from)
	if by == 0 || len(l) == 0 {
		return slices.DeleteFunc(slices.Clone(l), func(f Field) bool { return f.Value(from) != f.Value(to) })
	}
	var kept Layout
	changed := Difference(l.followed(from, to), to)
	for _, f := range l {
		if f.At+f.Size <= changed.Start && f.Start <= changed.Start {
			kept = append(kept, f)
		} else if f.At >= changed.End-by {
			kept = append(kept, f.moved(by))
		}
	}
	kept = slices.DeleteFunc(kept, func(f Field) bool { return f.Start < 0 })
	return kept.With(kept.copies(to, by))
}

func (f Field) moved(by int) Field {
	f.At += by
	if f.Start > 0 {
		f.Start += by
	}
	return f
}

// followed returns an input in which the fields that have followed another's change of size have its values.
func (l Layout) followed(from, to []byte) []byte {
	from = bytes.Clone(from)
	for _, f := range l {
		if f.At+f.Size <= len(to) && (f.Value(to)-f.Value(from))*f.Unit == len(to)-len(from) {
			copy(from[f.At:], to[f.At:][:f.Size])
		}
	}
	return from
}

// copies returns the lengths of the chunks of some size that lie beside one just as long.
func (l Layout) copies(data []byte, size int) (found Layout) {
	for _, f := range l {
		if frame := size - (f.End(data) - f.At); !f.isOfChunk() || frame < 0 || frame > tagSize+sumSize {
			continue
		}
		for _, twin := range []Field{f.moved(-size), f.moved(size)} {
			if twin.At >= 0 && twin.At+twin.Size <= len(data) && twin.Value(data) == f.Value(data) {
				found = append(found, twin)
			}
		}
	}
	return found
}
