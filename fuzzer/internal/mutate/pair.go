package mutate

import (
	"bytes"
	"slices"
)

// Pair is a key and its value in a text, as in a="b", "a": 1 or /A 1. A reader that looks for another key still needs this one.
type Pair struct {
	Start      int // of the key's quote or slash
	Key, Value Span
}

const (
	maxPairs = 256
	// maxValues is how many of a text's values are tried for a new key.
	maxValues = 10
)

// Pairs returns those of a text, in the order of their keys.
func Pairs(text []byte) (pairs []Pair) {
	for at := 0; at < len(text) && len(pairs) < maxPairs; at++ {
		if !isLetter(text[at]) || at > 0 && inWord(text[at-1]) {
			continue
		}
		if p, ok := pairAt(text, Span{at, tokenEnd(text, at)}); ok {
			pairs = append(pairs, p)
			if first := text[p.Value.Start]; !isOpening(first) && first != '<' { // or else it may hold pairs of its own
				at = p.Value.End - 1
			}
		}
	}
	return pairs
}

func pairAt(text []byte, key Span) (p Pair, ok bool) {
	p, at := Pair{Start: key.Start, Key: key}, key.End
	isBetween := func(before, after string) bool {
		return bytes.HasSuffix(text[:key.Start], []byte(before)) && bytes.HasPrefix(text[key.End:], []byte(after))
	}
	isEndTag := isBetween("</", " ") && !isBetween("<</", " ")
	isName := isBetween("/", " ") && !isEndTag
	if isName || isBetween(`"`, `"`) {
		p.Start--
		at++
	}
	at = skipBlanks(text, at)
	switch {
	case isName:
	case at+1 < len(text) && (text[at] == '=' || text[at] == ':') && !isOperator(text[at+1]):
		at = skipBlanks(text, at+1)
	default:
		return p, false
	}
	p.Value = Span{at, valueEnd(text, at, isName)}
	return p, p.Value.End > at
}

func skipBlanks(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' {
		at++
	}
	return at
}

// valueEnd takes one token or group. After a name it takes all up to the next, or to the end of the line.
func valueEnd(text []byte, at int, afterName bool) int {
	switch {
	case at == len(text) || isSpace(text[at]):
		return at
	case bytes.HasPrefix(text[at:], []byte("<<")):
		return at + dictionarySize(text[at:])
	case text[at] == '/' && at+1 < len(text):
		return tokenEnd(text, at+1)
	case afterName && inWord(text[at]):
		size := bytes.IndexAny(text[at:], "/>]\r\n")
		return at + len(bytes.TrimRight(text[at:at+max(size, 0)], " "))
	}
	return fragmentEnd(text, at, 1, 0)
}

// dictionarySize returns that of the group in double angle brackets that a text starts with, or 0 if it does not end soon.
func dictionarySize(text []byte) int {
	for at, depth := 0, 0; at+1 < min(len(text), longestFragment); at++ {
		switch string(text[at : at+2]) {
		case "<<":
			depth++
			at++
		case ">>":
			depth--
			at++
		}
		if depth == 0 {
			return at + 1
		}
	}
	return 0
}

// IsRenamedBy reports whether an edit puts another word in the place of the key.
func (p Pair) IsRenamedBy(e Edit) bool {
	return (e.At == p.Start || e.At == p.Key.Start) && e.At+e.Size == p.Key.End && len(e.With) > 1 && inWord(e.With[len(e.With)-1])
}

// Sibling returns the edit that puts another pair of the same form before this one.
func (p Pair) Sibling(text, key, value []byte) Edit {
	opening, separator := text[p.Start:p.Key.Start], []byte(" ")
	if end := p.Value.End; end < len(text) && bytes.IndexByte([]byte(",;&\n"), text[end]) >= 0 {
		separator = text[end : end+1]
	} else if bytes.HasSuffix(bytes.TrimRight(text[:p.Start], " "), []byte(",")) || bytes.HasSuffix(text[:p.Start], []byte("{")) {
		separator = []byte(",")
	}
	return Edit{At: p.Start, With: slices.Concat(opening, bytes.TrimPrefix(key, opening), text[p.Key.End:p.Value.Start], value, separator)}
}

// Firsts returns the first of each list of pairs.
func Firsts(text []byte, pairs []Pair) (firsts []Pair) {
	for i, p := range pairs {
		if i == 0 || pairs[i-1].Value.End > p.Start || len(bytes.Trim(text[pairs[i-1].Value.End:p.Start], " \t\r\n,;&")) > 0 {
			firsts = append(firsts, p)
		}
	}
	return firsts
}

// Values returns some different values of a text's pairs: first one of each kind, such as a name, a number and a list.
func Values(text []byte, pairs []Pair) [][]byte {
	var firsts, others [][]byte
	for _, p := range pairs {
		value := text[p.Value.Start:p.Value.End]
		isAlike := func(other []byte) bool { return kindOf(other) == kindOf(value) }
		isSame := func(other []byte) bool { return bytes.Equal(other, value) }
		switch {
		case !slices.ContainsFunc(firsts, isAlike):
			firsts = append(firsts, value)
		case kindOf(value) == reference && !slices.ContainsFunc(firsts, isSame) && !slices.ContainsFunc(others, isSame):
			others = append(others, value)
		}
	}
	all := slices.Concat(firsts, others)
	return all[:min(len(all), maxValues)]
}

// reference is the kind of a value that has several words, and may stand for anything.
const reference = ' '

func kindOf(value []byte) byte {
	switch first := value[0]; {
	case !inWord(first):
		return first
	case bytes.IndexByte(value, ' ') > 0:
		return reference
	case isDigit(first):
		return '0'
	}
	return 'a'
}
