package mutate

import "bytes"

// Span is a stretch of an input.
type Span struct{ Start, End int }

// Difference returns where an input differs from the one that it was made from. After a mere removal that is empty.
func Difference(from, to []byte) Span {
	s, shorter := Span{End: len(to)}, min(len(from), len(to))
	for s.Start < shorter && from[s.Start] == to[s.Start] {
		s.Start++
	}
	for tail := 1; tail <= shorter-s.Start && from[len(from)-tail] == to[len(to)-tail]; tail++ {
		s.End--
	}
	return s
}

// Words returns the words of a text that touch a span.
func Words(text []byte, within Span) []Span {
	var words []Span
	at := within.Start
	for at > 0 && inWord(text[at-1]) {
		at--
	}
	for ; at <= within.End && at < len(text); at++ {
		start := at
		for at < len(text) && inWord(text[at]) {
			at++
		}
		if at > start {
			words = append(words, Span{start, at})
		}
	}
	return words
}

// UsualOperators are those that most languages have.
var UsualOperators = bytes.Fields([]byte("< == > - * / % , = != <= >= && || & | ^ << >> += .. // ** ? : ; . ! ~ +"))

// Operators returns the first so many runs of marks, other than brackets and quotes, that start in a span.
func Operators(text []byte, within Span, most int) []Span {
	var operators []Span
	for at := within.Start; at < within.End && len(operators) < most; at++ {
		if isOperator(text[at]) {
			start, end := spanFrom(text, at, isOperator)
			operators, at = append(operators, Span{start, end}), end
		}
	}
	return operators
}

// Context returns the tokens on either side of a span.
func Context(text []byte, s Span) (before, after []byte) {
	next := skipSpace(text, s.End)
	return tokenBefore(text, s.Start), text[next:min(next+1, len(text))]
}

// Owner returns the word that a mark joins to a span, as a module's name is joined to a function's. It is empty if there is none.
func Owner(text []byte, s Span) []byte {
	if s.Start < 2 || !isOperator(text[s.Start-1]) || !inWord(text[s.Start-2]) {
		return nil
	}
	return tokenBefore(text, s.Start-1)
}
