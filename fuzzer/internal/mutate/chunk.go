package mutate

import (
	"bytes"
	"slices"
)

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

// WithChains returns a layout that also has the lengths of the other chunks, where one is in a list of them.
// A survey finds only those whose regions may end in padding.
func (l Layout) WithChains(data []byte) Layout {
	const leastLinks, leastMean = 3, 24 // fewer and shorter chunks fit by chance
	for _, known := range l {
		var longest Layout
		for gap := 0; known.isOfChunk() && known.Size > 1 && known.Unit == 1 && gap <= tagSize+sumSize; gap++ {
			for first := max(known.At-longestHead, 0); first <= known.At; first++ {
				if chain := chainFrom(data, known.moved(first-known.At), gap); len(chain) > len(longest) && slices.Contains(chain, known) {
					longest = chain
				}
			}
		}
		if links := len(longest); links >= leastLinks && longest[links-1].End(data)-longest[0].At >= leastMean*links {
			l = l.With(longest)
		}
	}
	return l
}

// longestHead is how far before a known chunk the first of its list is looked for.
const longestHead = 256

// chainFrom returns a length and those that follow, each some bytes after the region of the last, for as long as they fit.
func chainFrom(data []byte, f Field, gap int) (chain Layout) {
	for f.Start > 0 && f.At+f.Size <= len(data) && f.Value(data) > 0 && f.End(data) <= len(data) && len(chain) < maxNumbers {
		chain = append(chain, f)
		f = f.moved(f.End(data) + gap - f.At)
	}
	return chain
}
