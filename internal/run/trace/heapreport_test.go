package trace

import (
	"reflect"
	"strings"
	"testing"
)

const twoHeapReports = `
sieverw: double-free: free of 0 bytes into a freed block of 8 bytes
  allocated at +0x1111
  freed at +0x2222
what the program says, with no end to its line
sieverw: heap-use-after-free: read of 1 byte, 3 bytes into a freed block of 13 bytes
  allocated at +0x5010
  allocated at /a b/c++/libx.so+0x77
  allocated at /x/out.libs/libsieverw-heap.so+0x9000
  freed at +0x10000000000000000
  freed at +0x5020
`

func TestParseHeapReport(t *testing.T) {
	want := heapReport{
		kind:      "heap-use-after-free",
		access:    "read of 1 byte, 3 bytes into a freed block of 13 bytes",
		allocated: []returnAddress{{"", 0x5010}, {"/a b/c++/libx.so", 0x77}},
		freed:     []returnAddress{{"", 0x5020}},
	}
	if got, ok := parseHeapReport(twoHeapReports); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v; want %+v", got, want)
	}
	if got, ok := parseHeapReport("sieverw: heap checks need 7 GiB of address space; raise ulimit -v\n"); ok {
		t.Errorf("a message is taken for the report %+v", got)
	}
}

func FuzzParseHeapReport(f *testing.F) {
	f.Add(twoHeapReports)
	f.Add(twoHeapReports + strings.Repeat("  freed at +0x1\n", 2*maxHeapFrames))
	f.Fuzz(func(t *testing.T, stderr string) {
		report, ok := parseHeapReport(stderr)
		if ok == (report.kind == "") || len(report.allocated)+len(report.freed) > maxHeapFrames {
			t.Errorf("%q gives %+v, %t", stderr, report, ok)
		}
	})
}
