package mutate

import (
	"bytes"
	"fmt"
)

// This file knows of a language only what most have in common: words, marks, quotes and brackets.
// A fragment is some whole tokens and bracketed groups. Two that follow the same token can often replace each other.

const (
	longestFragment = 160 // bytes
	longestQuote    = 64
	maxItems        = 8 // tokens and groups in a fragment
	// One donor in sampleOneIn is a text from the program's own files, if it has any.
	sampleOneIn = 3
	marks       = "!#$%&*+,-./:;<=>?@^|~\\"
)

func isSpace(b byte) bool   { return b == ' ' || b == '\n' || b == '\t' || b == '\r' }
func isOpening(b byte) bool { return b == '(' || b == '[' || b == '{' }
func isClosing(b byte) bool { return b == ')' || b == ']' || b == '}' }
func isMark(b byte) bool    { return !inWord(b) && !isSpace(b) }

func skipSpace(text []byte, at int) int {
	for at < len(text) && isSpace(text[at]) {
		at++
	}
	return at
}

// tokenEnd returns the end of the word, the quote or the mark at a place.
func tokenEnd(text []byte, at int) int {
	first, end := text[at], at+1
	if first == '"' || first == '\'' {
		return end + bytes.IndexByte(text[end:min(end+longestQuote, len(text))], first) + 1
	}
	for inWord(first) && end < len(text) && inWord(text[end]) {
		end++
	}
	return end
}

// tokenBefore returns the word or the mark that ends before a place. It is empty at the start.
func tokenBefore(text []byte, at int) []byte {
	for at > 0 && isSpace(text[at-1]) {
		at--
	}
	start := max(at-1, 0)
	for start > 0 && inWord(text[start]) && inWord(text[start-1]) {
		start--
	}
	return text[start:at]
}

// fragmentEnd returns the end of up to so many items. It stops before a mark, or a bracket that it has not opened.
func fragmentEnd(text []byte, start, items int, until byte) int {
	end, depth := start, 0
	for at := skipSpace(text, start); at < len(text) && at-start < longestFragment && items > 0; at = skipSpace(text, at) {
		switch b := text[at]; {
		case depth == 0 && (isClosing(b) || b == until && end > start):
			return end
		case isOpening(b):
			depth++
		case isClosing(b):
			depth--
		}
		at = tokenEnd(text, at)
		if depth == 0 {
			end = at
			items--
		}
	}
	return end
}

// boundary draws a place between two tokens.
func (m *Mutator) boundary() int {
	at := m.gap()
	for at > 0 && at < len(m.data) && inWord(m.data[at]) && inWord(m.data[at-1]) {
		at--
	}
	return at
}

// ownFragment draws one, which may be empty.
func (m *Mutator) ownFragment() Span {
	start := skipSpace(m.data, m.boundary())
	return Span{start, fragmentEnd(m.data, start, 1+m.Below(1+m.Below(maxItems)), 0)}
}

func (m *Mutator) donor() []byte {
	if len(m.Samples) > 0 && m.OneIn(sampleOneIn) {
		return m.Samples[m.Below(len(m.Samples))]
	}
	return m.other()
}

// fragmentAfter draws from another text a fragment that follows a token, and if it can, one that a mark ends.
func (m *Mutator) fragmentAfter(token []byte, until byte) []byte {
	const tries = 3
	for range tries {
		donor := m.donor()
		start := 0
		if len(token) > 0 {
			from := m.Below(len(donor) + 1)
			start = bytes.Index(donor[from:], token)
			if start < 0 {
				from, start = 0, bytes.Index(donor, token)
			}
			if start < 0 {
				continue
			}
			start += from + len(token)
		}
		items := longestFragment
		if !isMark(until) || m.OneIn(3) {
			items = 1 + m.Below(maxItems)
		}
		if end := fragmentEnd(donor, start, items, until); end > start {
			return donor[start:end]
		}
	}
	return m.token()
}

// replaceFragment takes another that has stood between the same tokens.
func (m *Mutator) replaceFragment() {
	own := m.ownFragment()
	before, after := Context(m.data, own)
	until := byte(0)
	if len(after) > 0 {
		until = after[0]
	}
	m.replaceWords(own, m.fragmentAfter(before, until))
}

// extendList puts a fragment and a mark after the same mark, as in a list of arguments or of statements.
// Half of the time one of its words is a token.
func (m *Mutator) extendList() {
	at := m.position()
	for at < len(m.data)-1 && (!isMark(m.data[at]) || isOpening(m.data[at]) || isClosing(m.data[at])) {
		at++
	}
	mark := m.data[at]
	m.scratch = append(append(m.scratch[:0], m.fragmentAfter(m.data[at:at+1], mark)...), mark)
	m.replace(at+1, 0, m.scratch)
	if m.OneIn(2) {
		start, end := spanFrom(m.data, min(at+1+m.Below(len(m.scratch)), len(m.data)), inWord)
		m.replace(start, end-start, m.token())
	}
}

func (m *Mutator) removeFragment() {
	own := m.ownFragment()
	m.replace(own.Start, own.End-own.Start, nil)
}

// frames says how a token, \x01, is joined to a fragment, \x02, with a mark, \x03.
var frames = [...]string{
	"\x01(\x02)", "\x01(\x02)", "\x01(\x02,\x02)", "\x01()", "\x01", "\x01 \x02", "\x02 \x01", "\x02 \x01 \x02",
	"\x02\x03\x01", "\x02\x03\x01", "\x02\x03\x01(\x02)", "\x02\x03\x01()", "\x03\x01 \x02", "\x02\x03\x02", "\x03\x02",
	"(\x02)", "[\x02]", "{\x02}", "\"\x02\"",
}

// frameFragment makes a fragment an operand or an argument.
func (m *Mutator) frameFragment() {
	own := m.ownFragment()
	m.scratch = m.scratch[:0]
	for _, b := range []byte(frames[m.Below(len(frames))]) {
		switch b {
		case 1:
			m.scratch = append(m.scratch, m.token()...)
		case 2:
			m.scratch = append(m.scratch, m.data[own.Start:own.End]...)
		case 3:
			m.scratch = m.appendOperator(m.scratch)
		default:
			m.scratch = append(m.scratch, b)
		}
	}
	m.replaceWords(own, m.scratch)
}

// Calls returns the usual ways in which a language applies a function to a word.
func Calls(name, word []byte) [][]byte {
	var calls [][]byte
	for _, frame := range []string{
		"%[1]s(%[2]s)", "%[2]s.%[1]s(%[2]s)", "%[2]s|%[1]s", "%[1]s(%[2]s,%[2]s)", "%[1]s(%[2]s;%[2]s)", "%[1]s(%[2]s;%[2]s;%[2]s)",
	} {
		calls = append(calls, fmt.Appendf(nil, frame, name, word))
	}
	return calls
}

// appendOperator appends a mark that other inputs have, or one or two of any.
func (m *Mutator) appendOperator(to []byte) []byte {
	if other := m.other(); m.OneIn(2) {
		if start, end := spanFrom(other, m.Below(len(other)), isOperator); end > start {
			return append(to, other[start:min(end, start+2)]...)
		}
	}
	first := marks[m.Below(len(marks))]
	switch m.Below(6) {
	case 0:
		return append(to, first, first)
	case 1:
		return append(to, first, '=')
	}
	return append(to, first)
}

func isOperator(b byte) bool {
	return isMark(b) && !isOpening(b) && !isClosing(b) && b != '"' && b != '\''
}

func (m *Mutator) replaceOperator() {
	start, end := spanFrom(m.data, m.position(), isOperator)
	m.scratch = m.appendOperator(m.scratch[:0])
	m.replace(start, end-start, m.scratch)
}

// insertWord puts a token between two others.
func (m *Mutator) insertWord() {
	at := m.boundary()
	m.replaceWords(Span{at, at}, m.token())
}

// replaceWords is replace, with a space wherever two words would run together.
func (m *Mutator) replaceWords(s Span, with []byte) {
	joins := func(at int) bool { return at > 0 && at < len(m.data) && inWord(m.data[at-1]) && inWord(m.data[at]) }
	m.replace(s.Start, s.End-s.Start, with)
	for _, at := range [...]int{s.Start + len(with), s.Start} {
		if joins(at) {
			m.replace(at, 0, space[:])
		}
	}
}

var space = [...]byte{' '}
