package diff

import (
	"github.com/sieverw/sieverw/internal/binary/program"
)

// AreRelated reports whether two files may be builds of one source. It goes by their strings and symbols, which no compiler's option changes.
func AreRelated(a, b *program.Module) bool {
	const (
		fewest     = 24 // words; of less, nothing can be said
		leastOneIn = 3
	)
	first, second := wordsOf(a), wordsOf(b)
	common, most := 0, max(len(first), len(second))
	for word := range first {
		if second[word] {
			common++
		}
	}
	return most < fewest || leastOneIn*common >= most
}

func wordsOf(m *program.Module) map[string]bool {
	words := map[string]bool{}
	for _, symbol := range m.Image.DynSyms {
		words[symbol.Name] = true
	}
	for _, mention := range m.Mentions() {
		if text, ok := textAt(m, mention.Addr); ok {
			words[text] = true
		}
	}
	return words
}
