package target

import (
	"slices"
	"strings"
	"testing"
)

var stacks = map[string][]frame{
	`#0 0x55d1 in ns::f(int, char) /src/a.cc:12:3
	 #1 0x55e0 in main (/bin/p+0x11e0) (BuildId: AB12)
	 freed by:
	 #0 0x1 in free`: {
		{innermost: true, stopped: true, pc: 0x55d1, function: "ns::f", source: "/src/a.cc:12"},
		{pc: 0x55e0, function: "main", module: "/bin/p", offset: 0x11e0, buildID: "ab12"},
	},
	`#0  f (p=0x0) at a.c:7
	 #1  0x00007ff7 in ?? () from /lib/libz.so.1`: {
		{innermost: true, stopped: true, function: "f", source: "a.c:7"},
		{pc: 0x7ff7, module: "/lib/libz.so.1"},
	},
	// A function that was inlined shares its address with the one that holds it.
	`==1==    at 0x109139: inlined (a.h:1)
	 ==1==    by 0x109139: ??? (in /bin/p)
	 ==1==    by 0x109150: main (a.c:3)`: {
		{innermost: true, stopped: true, pc: 0x109139, function: "inlined", source: "a.h:1"},
		{stopped: true, pc: 0x109139, module: "/bin/p"},
		{pc: 0x109150, function: "main", source: "a.c:3"},
	},
	// The access has one frame, and the allocation follows.
	`==1==    at 0x1091B4: main (a.c:6)
	 ==1==  Address 0x4a42049 is 1 bytes after a block of size 8 alloc'd
	 ==1==    at 0x48417B4: malloc (in vgpreload.so)
	 ==1==    by 0x109171: main (a.c:4)`: {
		{innermost: true, stopped: true, pc: 0x1091b4, function: "main", source: "a.c:6"},
	},
	// gdb opens a core file, and then lists every thread.
	`See ticket #12 for more.
	 #0  0x10 in ?? ()
	 Thread 2:
	 #0  0x77 in poll ()
	 #1  0x78 in idle ()
	 Thread 1:
	 #0  0x10 in ?? ()
	 #1  <signal handler called>
	 #2  0x20 in ?? ()`: {
		{innermost: true, stopped: true, pc: 0x10},
		{stopped: true, function: "<signal"},
		{stopped: true, pc: 0x20},
	},
	`<empty stack>
	 allocated by thread T0 here:
	 #0 0x1 in malloc`: nil,
}

func TestFirstStackOfAReport(t *testing.T) {
	for report, want := range stacks {
		if got := parseReport(report); !slices.Equal(got, want) {
			t.Errorf("%s\ngave %+v,\nwant %+v", report, got, want)
		}
	}
}

func FuzzReport(f *testing.F) {
	for report := range stacks {
		f.Add(report)
	}
	f.Fuzz(func(t *testing.T, report string) {
		if !slices.Equal(parseReport(report), parseReport(strings.ReplaceAll(report, "\n", "\n\n"))) {
			t.Error("blank lines change the result")
		}
	})
}
