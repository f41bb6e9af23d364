package tokens

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// This file takes tokens and samples out of the texts that a program holds.

// tokensOf returns a string if it could be part of an input, and its last word if it is a dotted name.
func tokensOf(s string) []string {
	isMessage := strings.Count(s, " ") > 1 || strings.Contains(s, "%")
	if len(s) > MaxSize || isMessage || typeName.MatchString(s) {
		return nil
	}
	if at := strings.LastIndexAny(s, ".:"); at > 0 && at < len(s)-2 {
		return []string{s[at+1:], s}
	}
	return []string{s}
}

var (
	typeName   = regexp.MustCompile(`^(N|\*?N?St?)?[0-9]+[A-Za-z_]{4}`) // as C++ writes them
	word       = regexp.MustCompile(`[A-Za-z][A-Za-z0-9_]+`)
	conversion = regexp.MustCompile(`%[-+#.*0-9]*(?:ll|l|z)?[A-Za-z]|\{[0-9]:[^}]*\}`)
	namePart   = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z][a-z0-9]*`)
)

// wordsOf returns those of a text that is no token. A message often names the keyword that it is about.
func wordsOf(s string) []string {
	if tokensOf(s) != nil && !strings.Contains(s, " ") {
		return nil
	}
	return slices.DeleteFunc(word.FindAllString(conversion.ReplaceAllString(s, " "), -1), func(w string) bool { return len(w) > MaxSize })
}

// sampleOf returns a text that looks like code, with a name wherever it has a conversion; or "".
func sampleOf(s string) string {
	const shortest, marksOneIn = 12, 24
	if len(s) < shortest || !strings.Contains(s, " ") {
		return ""
	}
	s = conversion.ReplaceAllString(s, "a")
	marks := 0
	for _, b := range []byte(s) {
		if strings.IndexByte("(){}[]<>=;|*", b) >= 0 {
			marks++
		}
	}
	if marks < 2 || marks*marksOneIn < len(s) {
		return ""
	}
	return s
}

// partsOf returns the words of a function's name, such as XObject of lookupXObject. One may be the keyword that it serves.
func partsOf(name string) []string {
	const shortest = 3
	name, _, _ = strings.Cut(name, "(")
	var parts []string
	for _, part := range slices.Backward(namePart.FindAllString(name, -1)) { // the last says most
		if len(part) >= shortest && len(part) <= MaxSize {
			parts = append(parts, slices.Compact([]string{part, strings.ToLower(part)})...)
		}
	}
	return parts
}

var heapWord = regexp.MustCompile(`^[A-Za-z_][a-z][A-Za-z_]*$`)

// wordsIn returns the names in a program's memory. Some interpreters unpack their keywords at the start.
func wordsIn(memory []byte) []string {
	var words []string
	for text := range bytes.SplitSeq(memory, []byte{0}) {
		if len(text) > 1 && len(words) < maxLearned && heapWord.Match(text) {
			words = append(words, tokensOf(string(text))...)
		}
	}
	return words
}
