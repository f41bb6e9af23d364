package target

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

func holding(data string) resolver {
	return resolver{Program: &program.Program{Modules: []*program.Module{{Image: &image.Image{Data: []byte(data)}}}}}
}

var listLines = map[string]string{
	"# all of it":                       "",
	"parse  # the entry # of it":        "parse",
	"a.c:12\t#why":                      "a.c:12",
	"f::{lambda()#1}::operator()":       "f::{lambda()#1}::operator()",
	"string:bad header # seen in 2.1":   "string:bad header",
	"string:bad chunk #7":               "string:bad chunk #7",
	"libz:string:bad chunk #7 # twice":  "libz:string:bad chunk #7",
	"string:bad size: # seen in 2.1":    "string:bad size:",
	"[job] 10:00:00 0x4a10 # a comment": "0x4a10",
}

func TestCommentsInAList(t *testing.T) {
	for line, want := range listLines {
		if got := holding("bad chunk #%d").specIn(line); got != want {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func FuzzListLine(f *testing.F) {
	for line := range listLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if spec := holding("bad chunk #%d").specIn(line); !strings.Contains(line, spec) {
			t.Errorf("%q gave %q", line, spec)
		}
	})
}
