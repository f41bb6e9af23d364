package mutate

import "bytes"

// A chunk is a length, a tag before or after that, the region, and perhaps a checksum of sumSize bytes.
const sumSize = 4

func (f Field) isOfChunk() bool { return f.Unit == 1 && f.Start >= f.At && f.Start > 0 }

// NewChunks returns the insertions that an edit of a chunk's tag stands for: before the chunk, a copy that has the edit.
// A reader that is to meet a chunk of another kind still needs the one that was there. Layout.Apply makes them.
func (l Layout) NewChunks(input []byte, e Edit) (insertions []Edit) {
	for _, f := range l {
		start, isTag := f.chunkStart(e)
		if !isTag {
			continue
		}
		for _, end := range []int{f.End(input), f.End(input) + sumSize} {
			if end <= len(input) && end-start <= maxRegrowth && e.At+e.Size <= end {
				chunk := bytes.Clone(input[start:end])
				copy(chunk[e.At-start:], e.With)
				insertions = append(insertions, Edit{At: start, With: chunk})
			}
		}
	}
	return insertions
}

// chunkStart returns where the chunk of a length begins, if an edit lies in its tag.
func (f Field) chunkStart(e Edit) (start int, isTag bool) {
	const markerSize = 2 // a tag of one byte often has an escape before it
	switch {
	case !f.isOfChunk() || e.Size != len(e.With):
		return 0, false
	case e.At >= f.At+f.Size && e.At+e.Size <= f.Start:
		return f.At, true
	case e.At+e.Size != f.At || e.Size > tagSize:
		return 0, false
	}
	return max(f.At-max(e.Size, min(markerSize, f.Size)), 0), true
}
