package target

import (
	"slices"
	"strings"
	"testing"
)

var reports = map[string]frame{
	"    #0 0x55d1 in ns::f(int, char) /src/a.cc:12:3\n    #1 0x55e0 in main (/bin/p+0x11e0)\nfreed by:\n    #0 0x1 in free": {innermost: true, pc: 0x55d1, function: "ns::f", source: "/src/a.cc:12"},
	"#0  f (p=0x0) at a.c:7\n#1  0x00007ff7 in ?? () from /lib/libz.so.1":                                                    {innermost: true, function: "f", source: "a.c:7"},
	"==1==    at 0x109139: ??? (in /bin/p)\n==1==    by 0x109150: main (a.c:3)":                                              {innermost: true, pc: 0x109139, module: "/bin/p"},
}

func TestFirstStackOfAReport(t *testing.T) {
	for report, want := range reports {
		if frames := parseReport(report); len(frames) != 2 || frames[0] != want {
			t.Errorf("%+v, want %+v and one more", frames, want)
		}
	}
}

func FuzzReport(f *testing.F) {
	for report := range reports {
		f.Add(report)
	}
	f.Fuzz(func(t *testing.T, report string) {
		if !slices.Equal(parseReport(report), parseReport(strings.ReplaceAll(report, "\n", "\n\n"))) {
			t.Error("blank lines change the result")
		}
	})
}
