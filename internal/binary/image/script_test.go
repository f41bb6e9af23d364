package image

import (
	"strings"
	"testing"
	"unicode"
)

var scripts = map[string]string{
	"exec gzip -cd \"$@\"\n":                        `"gzip"`,
	"# exec nothing\nA=1 exec \"$dir/tool\" \"$@\"": `"$dir/tool"`,
	"cd /x && exec -a name ./tool\n":                `"./tool"`,
	"exec 3<&0\nLANG=C /opt/tool -x \"$@\"\n":       `"/opt/tool"`,
	"for f; do wc $f; done\n":                       "the program that does its work",
}

func TestScriptNamesItsProgram(t *testing.T) {
	for script, want := range scripts {
		if got := identify([]byte("#!/bin/sh\n" + script)).Error(); !strings.Contains(got, want) {
			t.Errorf("%q %s; want %s", script, got, want)
		}
	}
}

func FuzzScript(f *testing.F) {
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if got := identify([]byte("#!" + script)).Error(); strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("the message %q is not plain text", got)
		}
	})
}
