package mutate

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Blanked returns the edit that leaves only white space from a place on. A reader that stops before it cannot tell.
func Blanked(text []byte, from int) Edit {
	blank := bytes.Clone(text[from:])
	for i, b := range blank {
		if !isSpace(b) {
			blank[i] = ' '
		}
	}
	return Edit{At: from, Size: len(blank), With: blank}
}

// TokensAround returns the token that a place is in or after, and the one that follows. At an end of the text, one is empty.
func TokensAround(text []byte, at int) (last, next Span) {
	for at > 0 && at < len(text) && inWord(text[at-1]) && inWord(text[at]) {
		at++
	}
	for at > 0 && isSpace(text[at-1]) {
		at--
	}
	last, next = Span{at - len(tokenBefore(text, at)), at}, Span{at, at}
	if start := skipSpace(text, at); start < len(text) {
		next = Span{start, tokenEnd(text, start)}
	}
	return last, next
}

// Repairs returns edits that put each mark, and some short phrases, before a token and in its place.
func Repairs(token Span) (edits []Edit) {
	for _, size := range slices.Compact([]int{0, token.End - token.Start}) {
		for _, with := range slices.Concat(strings.Split(marks+brackets, ""), sequelTokens) {
			edits = append(edits, Edit{token.Start, size, []byte(with + " ")})
		}
	}
	return edits
}

// WordFor returns the edit that puts a word in the place of a span, apart from its neighbours.
func WordFor(s Span, word []byte) Edit {
	return Edit{s.Start, s.End - s.Start, fmt.Appendf(nil, " %s ", word)}
}

// Echoes returns edits that repeat a few tokens around one: once, for what may come only once, and often, for nests and long lists.
func Echoes(text []byte, token Span) (edits []Edit) {
	const reach, often = 4, 300
	starts, ends := []int{token.Start}, []int{token.End}
	for i := range reach - 1 {
		_, after := TokensAround(text, ends[i])
		ends = append(ends, after.End)
		before, _ := TokensAround(text, starts[i])
		starts = append(starts, before.Start)
	}
	starts, ends = slices.Compact(starts), slices.Compact(ends)
	for _, times := range []int{1, often} {
		for _, start := range starts {
			for _, end := range ends {
				if end-start <= longestFragment {
					edits = append(edits, Edit{At: start, With: bytes.Repeat(fmt.Appendf(nil, "%s ", text[start:end]), times)})
				}
			}
		}
	}
	return edits
}
