// Package text keeps what comes from a binary or an input as plain text, wherever it is shown.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Safe escapes whatever a terminal could take for a command, and bytes that are not text.
func Safe(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			for _, b := range []byte(s[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		} else {
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

// SafeLines is Safe for each line of a message.
func SafeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i := range lines {
		lines[i] = Safe(lines[i])
	}
	return strings.Join(lines, "\n")
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// Quote makes one word of a POSIX shell command.
func Quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case Safe(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(word) {
		fmt.Fprintf(&escaped, `\%03o`, b)
	}
	return `"$(printf '` + escaped.String() + `')"`
}

// Command makes a shell command of words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Shorten cuts s to at most width characters.
func Shorten(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return s
}

// Decode returns the text of a file however an editor saved it: with a byte-order mark, as UTF-16, or with any line ends.
func Decode(data []byte) string {
	s := string(data)
	if little := strings.HasPrefix(s, "\xff\xfe"); little || strings.HasPrefix(s, "\xfe\xff") {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = uint16(data[2*i])<<8 | uint16(data[2*i+1])
			if little {
				units[i] = units[i]>>8 | units[i]<<8
			}
		}
		s = string(utf16.Decode(units))
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(s, "\ufeff"))
}

// Count gives a number with its noun: "1 crash", "1,024 crashes".
func Count[N int | int64 | uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "sh"), strings.HasSuffix(noun, "ch"):
		noun += "es"
	case strings.HasSuffix(noun, "sis"):
		noun = strings.TrimSuffix(noun, "is") + "es"
	default:
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number groups a number's digits.
func Number[N int | int64 | uint64](n N) string {
	s := fmt.Sprint(n)
	for at := len(s) - 3; at > 0 && s[at-1] != '-'; at -= 3 {
		s = s[:at] + "," + s[at:]
	}
	return s
}

// Some lists the first few of many names.
func Some(names []string) string {
	const shown = 8
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return strings.Join(names, ", ")
}
