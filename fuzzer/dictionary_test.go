package fuzzer

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestReadingDictionaries(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"words": "a=\"one\"\nb@2=\"two\"", "odd@1": `c@5="three"`, "prose": "Dear reader,\nhello.",
		"flawed": `"good"` + strings.Repeat("\nbad", 7), "tokens/b": "2", "tokens/a": "1", "tokens/empty": "",
		"tokens/sub/c": "3",
		"large/a":      strings.Repeat("x", maxDictionary), "large/b": "y",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"words":     `^\[one two\] <nil>$`,
		"words@1":   `^\[one\] <nil>$`,
		"words@2":   `^\[one two\] <nil>$`,
		"odd@1":     `^\[three\] <nil>$`,
		"tokens":    `^\[1 2\] <nil>$`,
		"flawed":    `^warning: skipping flawed:2: .*flawed:6: .*2 more lines of flawed\[good\] <nil>$`,
		"prose":     `^\[\] prose:1: .*no line gives a token`,
		"absent@1":  `cannot read the dictionary absent: `,
		"/dev/zero": `/dev/zero is larger than the limit of 16 MiB`,
		"large":     `with b, .*large is larger than the limit of 16 MiB`,
	} {
		got := ""
		tokens, err := readDictionary(name, func(format string, args ...any) { got += fmt.Sprintf(format, args...) })
		got += fmt.Sprintf("%.20s %v", tokens, err)
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s gave %s", name, got)
		}
	}
}
