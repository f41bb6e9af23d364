package hexview

import (
	"slices"
	"strings"
	"testing"
)

func TestSignsStandBelowTheirBytes(t *testing.T) {
	got := Text([]byte("a\x1bc"), Marks{0: Needed, 2: Steering})
	if len(got) != 2 || !strings.HasPrefix(got[0], "0000  61 1b 63 ") || !strings.HasSuffix(got[0], " a.c") || got[1] != "      ^^    @@" {
		t.Errorf("got %q", got)
	}
}

func TestALongInputShowsOnlyItsStartAndItsMarks(t *testing.T) {
	var offsets []int
	for _, row := range Rows(make([]byte, 4096), Marks{1000: Bounded}) {
		if row.Cells != nil {
			offsets = append(offsets, row.Offset)
		}
	}
	if !slices.Equal(offsets, []int{0, 992}) || Rows(nil, nil) != nil {
		t.Errorf("it shows the rows at %v", offsets)
	}
}
