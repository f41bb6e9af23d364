package mappings

import (
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/image"
)

const listing = `1000-2000 r--p 00000000 fe:00 12 /usr/bin/xz
2000-4000 r-xp 00001000 fe:00 12 /usr/bin/xz
5000-6000 rwxp 00000000 00:00 0
7000-8000 r-xs 00000000 00:01 34 /memfd:a name (deleted)
9000-a000 r-xp 00000000 00:00 0  [vdso]
`

func TestOnlyTheCodeOfFilesIsListed(t *testing.T) {
	all := parse(listing)
	want := List{
		{image.Range{Start: 0x2000, End: 0x4000}, 0x1000, "/usr/bin/xz", false},
		{image.Range{Start: 0x7000, End: 0x8000}, 0, "/memfd:a name (deleted)", true},
	}
	if !slices.Equal(all, want) {
		t.Errorf("got %+v", all)
	}
	for addr, path := range map[uint64]string{0x1fff: "", 0x2000: "/usr/bin/xz", 0x3fff: "/usr/bin/xz", 0x4000: ""} {
		if got := all.FileAt(addr); got != path {
			t.Errorf("%q is at %#x; want %q", got, addr, path)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(listing)
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range parse(text) {
			if !strings.HasPrefix(m.Path, "/") || strings.Contains(m.Path, "\n") {
				t.Errorf("%q is no path", m.Path)
			}
		}
	})
}
