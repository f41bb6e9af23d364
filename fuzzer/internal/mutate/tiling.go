package mutate

import "slices"

// A strict reader refuses a chunk that has any byte to spare, so growing one shows nothing. But the chunks of such a format
// fill their file, or the region around them, exactly.

const (
	leastTiles = 3
	// The first length of a file's list is within longestFileHead of its start.
	longestFileHead = 32
	// leastNested is the shortest region that is taken to lie in another, since shorter ones fit by chance.
	leastNested = 3
)

// Tilings returns the lists of chunks that end just where an input does, the longest first.
func Tilings(data []byte) (lists []Layout) {
	for _, shape := range []Field{{Size: 1}, {Size: 2}, {Size: 2, Big: true}, {Size: 4}, {Size: 4, Big: true}} {
		for _, tag := range []int{1, 2, tagSize} {
			for at := tag; at < longestFileHead; at++ {
				list := chainFrom(data, Field{at, shape.Size, shape.Big, at + shape.Size, 1}, tag)
				if len(list) >= leastTiles && list[len(list)-1].End(data) == len(data) {
					lists = append(lists, list)
				}
			}
		}
	}
	slices.SortStableFunc(lists, func(a, b Layout) int { return len(b) - len(a) })
	return lists
}

// WithNested returns a list of chunks with the lengths inside them whose regions end where a chunk's does.
func (l Layout) WithNested(data []byte) Layout {
	all := l
	for _, outer := range l {
		end := outer.End(data)
		for inner := outer.moved(outer.Size); inner.Start+leastNested <= end; inner = inner.moved(1) {
			if inner.End(data) == end && len(all) < len(l)+maxNumbers {
				all = all.With(Layout{inner})
			}
		}
	}
	return all
}
