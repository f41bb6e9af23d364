package mutate

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

func parseDictionary(source string, level int) (tokens [][]byte, skipped []int) {
	tokens = ParseDictionary([]byte(source), level, func(line int, _ error) { skipped = append(skipped, line) })
	return tokens, skipped
}

func TestDictionary(t *testing.T) {
	tokens, skipped := parseDictionary("\ufeff# words\r\n\r\nkw@1 = \"a\\x00\\\"\"\r\n  \"b\\\\\"\r\n\"c\"d\" # why",
		AllLevels)
	if got := fmt.Sprintf("%q %v", tokens, skipped); got != `["a\x00\"" "b\\" "c\"d"] []` {
		t.Error(got)
	}
}

func TestBadLinesAreSkipped(t *testing.T) {
	for _, bad := range []string{"word", `a="b`, `"\q"`, `"\x1"`, `a b="c"`, `"a\"`} {
		tokens, skipped := parseDictionary(`"one"`+"\n"+bad+"\n"+`"two"`, AllLevels)
		if fmt.Sprintf("%s", tokens) != "[one two]" || !slices.Equal(skipped, []int{2}) {
			t.Errorf("%s gave %q, skipping lines %v", bad, tokens, skipped)
		}
	}
}

func TestDictionaryLevels(t *testing.T) {
	for level, want := range map[int]string{0: "[a]", 1: "[a b]", 9: "[a b]", 10: "[a b c]", AllLevels: "[a b c]"} {
		if tokens, _ := parseDictionary("x=\"a\"\ny@1=\"b\"\nz@10=\"c\"", level); fmt.Sprintf("%s", tokens) != want {
			t.Errorf("level %d gave %s", level, tokens)
		}
	}
}

func FuzzDictionary(f *testing.F) {
	f.Add([]byte("a@1=\"b\\x41\"\n# c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		parseDictionary(string(data), 0)
		line := `"`
		for _, b := range data {
			line += fmt.Sprintf(`\x%02x`, b)
		}
		if tokens, skipped := parseDictionary(line+`"`, 0); skipped != nil || !bytes.Equal(bytes.Join(tokens, nil), data) {
			t.Errorf("%s gave %q, skipping lines %v", line, tokens, skipped)
		}
	})
}
