package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheSystemsPathsStayInWords(t *testing.T) {
	const words = `/home/a/tool: cannot read "/tmp/x/input" (/usr/share/magic), 1/2`
	if got := withoutPaths(words); got != `tool: cannot read "input" (/usr/share/magic), 1/2` {
		t.Errorf("got %s", got)
	}
}

func TestEachPathOfACommandGetsAWord(t *testing.T) {
	folder, b := t.TempDir(), New("1")
	rules := filepath.Join(folder, "my rules")
	if err := os.WriteFile(rules, []byte("x"), 0o644); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		rules: "/my_rules", folder: `"${PATH_`, folder + "/result": `"$work"/result`, "/dev/null": "", "/a/b/": "",
	} {
		if got := b.places.wordFor(path); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gives %s", path, got)
		}
	}
	if len(b.Taken()) != 1 || len(b.files) != 1 {
		t.Errorf("it has taken %q", b.Taken())
	}
}
