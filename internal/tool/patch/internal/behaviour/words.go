package behaviour

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/internal/binary/diff"
)

// pattern is the words of a line, with nil for each that varies between runs.
type pattern struct {
	words [][]byte
	// If even their number varies, words is those at the start that do not, and tail those at the end, last first.
	tail   [][]byte
	isOpen bool
}

// differs takes a line as each run of each build has given it.
func differs(old, current [][]byte) bool {
	was, is := patternOf(old), patternOf(current)
	if !was.isOpen && !is.isOpen && len(was.words) != len(is.words) {
		return true
	}
	return clash(was.words, is.words) || clash(was.tail, is.tail)
}

func clash(a, b [][]byte) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != nil && b[i] != nil && !bytes.Equal(a[i], b[i]) {
			return true
		}
	}
	return false
}

func patternOf(versions [][]byte) pattern {
	first := wordsOf(versions[0])
	p := pattern{words: first, tail: reversed(first)}
	for _, version := range versions[1:] {
		words := wordsOf(version)
		p.isOpen = p.isOpen || len(words) != len(first)
		p.words, p.tail = p.common(p.words, words), p.common(p.tail, reversed(words))
	}
	return p
}

func (p pattern) common(known, words [][]byte) [][]byte {
	for i := range known {
		if i < len(words) && bytes.Equal(known[i], words[i]) {
			continue
		}
		if p.isOpen {
			return known[:i]
		}
		known[i] = nil
	}
	return known
}

func reversed(words [][]byte) [][]byte {
	words = slices.Clone(words)
	slices.Reverse(words)
	return words
}

// wordsOf gives each run of letters, digits and points, and each other byte. A source's line numbers are left out.
func wordsOf(line []byte) (words [][]byte) {
	line = diff.WithoutLines(line)
	for len(line) > 0 {
		size := 1
		for isWordByte(line[0]) && size < len(line) && isWordByte(line[size]) {
			size++
		}
		words, line = append(words, line[:size]), line[size:]
	}
	return words
}

func isWordByte(b byte) bool {
	return b == '.' || b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}
