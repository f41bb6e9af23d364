package target

import (
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
)

// histories has, for each report, the innermost function of the stacks that parseHistory gives.
var histories = map[string][]string{
	`READ of size 1 at 0x602 thread T0
	 #0 0x1 in use
	 freed by thread T0 here:
	 #0 0x2 in drop
	 previously allocated by thread T0 here:
	 #0 0x3 in make`: {"make", "drop"},
	`==1==    at 0x1: use (a.c:1)
	 ==1==  Address 0x4a is 0 bytes inside a block of size 1,024 free'd
	 ==1==    at 0x2: drop (a.c:2)
	 ==1==  Block was alloc'd at
	 ==1==    at 0x3: make (a.c:3)`: {"make", "drop"},
	`#0 0x1 in use
	 allocated by thread T0 here:
	 #0 0x3 in make`: {"make"},
	`#0 0x1 in use`: nil,
}

func TestABlockIsAllocatedBeforeItIsFreed(t *testing.T) {
	for report, want := range histories {
		var got []string
		for _, stack := range parseHistory(report) {
			got = append(got, stack[0].function)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\ngave %v, want %v", report, got, want)
		}
	}
}

func FuzzHistory(f *testing.F) {
	for report := range histories {
		f.Add(report)
	}
	f.Fuzz(func(t *testing.T, report string) {
		if !slices.EqualFunc(parseHistory(report), parseHistory(strings.ReplaceAll(report, "\n", "\n\n")), slices.Equal) {
			t.Error("blank lines change the result")
		}
	})
}

func TestStacksThatWereCutShortStillShareTheirOuterFrames(t *testing.T) {
	stack := func(names string) (frames [][]Place) {
		for _, name := range names {
			frames = append(frames, []Place{{Node: cfg.Node(name)}})
		}
		return frames
	}
	for pair, want := range map[[2]string]int{{"abc", "abd"}: 2, {"bcd", "abce"}: 3, {"abcd", "bce"}: 2, {"ab", "cd"}: 0, {"", "a"}: 0} {
		if got := sharedFrames(stack(pair[0]), stack(pair[1])); got != want {
			t.Errorf("%q share %d, want %d", pair, got, want)
		}
	}
}
