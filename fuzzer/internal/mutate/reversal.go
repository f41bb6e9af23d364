package mutate

import "bytes"

// Reversals returns up to about so many edits that each put back some bytes of an earlier input, at their old places.
func Reversals(data, earlier []byte, most int) []Edit {
	shared, differing := min(len(data), len(earlier)), 0
	for i := range shared {
		if data[i] != earlier[i] {
			differing++
		}
	}
	var edits []Edit
	for at, longest := 0, 1+2*differing/most; at < shared; at++ {
		if data[at] != earlier[at] {
			size := min(longest, shared-at)
			edits = append(edits, Edit{at, size, earlier[at : at+size]})
			at += size - 1
		}
	}
	if len(earlier) > shared {
		edits = append(edits, Edit{At: shared, With: earlier[shared:]})
	}
	return edits
}

const (
	// Two texts are in step again where they have leastInStep bytes in common. Fewer are alike by chance too often.
	leastInStep = 4
	// longestDetour bounds the bytes that are looked through for that, in either text.
	longestDetour = 512
)

// TextReversals is Reversals for a text, in which a change moves all that follows. Each edit undoes one stretch that differs.
func TextReversals(text, earlier []byte, most int) (edits []Edit) {
	for at, old := 0, 0; len(edits) < most; {
		for at < len(text) && old < len(earlier) && text[at] == earlier[old] {
			at++
			old++
		}
		if at == len(text) && old == len(earlier) {
			break
		}
		added, removed := nextInStep(text[at:], earlier[old:])
		edits = append(edits, Edit{at, added, earlier[old : old+removed]})
		at, old = at+added, old+removed
	}
	return edits
}

// nextInStep returns the fewest bytes to skip in two texts, for them to be in step. That may be all that they have.
func nextInStep(a, b []byte) (inA, inB int) {
	inA, inB = len(a), len(b)
	for i := 0; i+leastInStep <= len(a) && i < min(inA+inB, longestDetour); i++ {
		if k := bytes.Index(b[:min(len(b), longestDetour)], a[i:i+leastInStep]); k >= 0 && i+k < inA+inB {
			inA, inB = i, k
		}
	}
	return inA, inB
}

// Delays returns up to so many edits that each put a stretch of an earlier input back before the place where the two part.
// The change then comes later, once the program has read what it took the place of.
func Delays(data, earlier []byte, most int) (edits []Edit) {
	at := Difference(earlier, data).Start
	lost := earlier[at:]
	for size := 1; size < min(len(lost), most); size++ {
		edits = append(edits, Edit{At: at, With: lost[:size]})
	}
	if len(lost) > 0 {
		edits = append(edits, Edit{At: at, With: lost})
	}
	return edits
}
