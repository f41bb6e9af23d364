package mutate

import (
	"slices"
)

const (
	maxNumbers = 128
	// Records are guessed to have from leastRecord to mostRecord bytes. At least one byte in alikeOneIn must be as in the last.
	leastRecord, mostRecord, alikeOneIn = 3, 64, 3
	// tagSize is that of a name which may stand between a length and its region.
	tagSize = 4
)

// SmallNumbers returns the fields whose values are no more than the input's size, the likeliest first. They have no region yet.
// In each byte order, a byte is the lowest of only one of them.
func SmallNumbers(data []byte) []Field {
	var numbers []Field
	for _, big := range likelyOrders(data) {
		taken := make([]bool, len(data))
		for _, size := range []int{4, 2} {
			for at := 0; at+size <= len(data) && len(numbers) < maxNumbers; at++ {
				f, lowest := Field{At: at, Size: size, Big: big, Unit: 1}, at
				if big {
					lowest += size - 1
				}
				if value := f.Value(data); data[lowest] != 0 && value <= len(data) && !taken[lowest] {
					taken[lowest] = true
					numbers = append(numbers, f)
				}
			}
		}
	}
	for at := 0; at < len(data) && len(numbers) < maxNumbers; at++ {
		isInWider := slices.ContainsFunc(numbers, func(f Field) bool { return f.At <= at && at < f.At+f.Size })
		if data[at] != 0 && int(data[at]) <= len(data) && !isInWider {
			numbers = append(numbers, Field{At: at, Size: 1, Unit: 1})
		}
	}
	return numbers
}

// likelyOrders returns whether numbers are big-endian, and then the other guess. A small one is followed or preceded by zeros,
// and which it is shows best where it borders on other bytes.
func likelyOrders(data []byte) []bool {
	votes := 0
	for at := 0; at+3 <= len(data); at++ {
		switch a, b, c := data[at], data[at+1], data[at+2]; {
		case a == 0 && b != 0 && c != 0 && b < ' ':
			votes++
		case a != 0 && b != 0 && c == 0 && b < ' ':
			votes--
		}
	}
	return []bool{votes > 0, votes <= 0}
}

// Readings returns the regions that a number may stand for, as a length, an offset or a count.
func (f Field) Readings(data []byte) []Field {
	var readings []Field
	after := f.At + f.Size
	for _, start := range slices.Compact([]int{after, after + tagSize, f.At, 0}) {
		f.Start, f.Unit = start, 1
		readings = append(readings, f)
	}
	if unit := recordSize(data[after:], f.Value(data)); unit > 0 {
		f.Start, f.Unit = after, unit
		readings = append(readings, f)
	}
	return slices.DeleteFunc(readings, func(r Field) bool { return r.End(data) > len(data) })
}

// recordSize returns the size at which so many records at the start of some data are most alike, or 0.
func recordSize(data []byte, count int) int {
	const compared = 8 // records
	best, bestShare := 0, 1.0/alikeOneIn
	for size := leastRecord; count > 1 && size <= mostRecord && size*count <= len(data); size++ {
		alike, filled := 0, 1
		for at := size; at < size*min(count, compared); at++ {
			if data[at]|data[at-size] != 0 { // zeros are alike at any size
				filled++
				if data[at] == data[at-size] {
					alike++
				}
			}
		}
		if share := float64(alike) / float64(filled); share > bestShare {
			best, bestShare = size, share
		}
	}
	return best
}

// With returns a layout that has some more fields at its end, but none that overlaps another.
func (l Layout) With(fields Layout) Layout {
	all := slices.Clone(l)
	for _, f := range fields {
		if !slices.ContainsFunc(all, func(old Field) bool { return old.At < f.At+f.Size && f.At < old.At+old.Size }) {
			all = append(all, f)
		}
	}
	return all
}
