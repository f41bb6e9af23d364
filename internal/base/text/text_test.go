package text

import (
	"os/exec"
	"testing"
)

func TestQuotedWordsReachTheShellUnchanged(t *testing.T) {
	for _, word := range []string{"plain", "", "it's $(x) `y` \"z\"", "\x1b[31m%s\\\xff", "a\nb"} {
		out, err := exec.Command("sh", "-c", "printf %s "+Quote(word)).Output()
		if err != nil || string(out) != word || Safe(Quote(word)) != Quote(word) {
			t.Errorf("%q became %q by %s", word, out, Quote(word))
		}
	}
}

func TestDecode(t *testing.T) {
	for _, saved := range []string{"\ufeffa\r\nb", "\xff\xfea\x00\n\x00b\x00", "\xfe\xff\x00a\x00\r\x00b"} {
		if got := Decode([]byte(saved)); got != "a\nb" {
			t.Errorf("%q gave %q", saved, got)
		}
	}
}
