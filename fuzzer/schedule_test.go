package fuzzer

import (
	"testing"

	"github.com/sieverw/sieverw/internal/binary/target"
)

func TestDiversityHasThePapersSteps(t *testing.T) {
	for length, want := range map[float64]float64{30: 0.25, 40: 0.5, 60: 0.75, 70: 1, 130: 1, 140: 1.5, 210: 2, 340: 3} {
		if got := diversity(length, 100); got != want {
			t.Errorf("length %v against a mean of 100: %v, want %v", length, got, want)
		}
	}
}

func TestPartsDivideTheTargets(t *testing.T) {
	for _, sizes := range [][2]int{{5, 2}, {2, 5}, {3, 3}} {
		c, aimed := &campaign{}, map[int]int{}
		c.targets, c.Parts = make([]target.Target, sizes[0]), sizes[1]
		for c.Part = 1; c.Part <= c.Parts; c.Part++ {
			for i := range c.targets {
				if c.aimsAt(i) {
					aimed[i]++
					aimed[-c.Part]++
				}
			}
		}
		if len(aimed) != sizes[0]+sizes[1] || sizes[0] >= sizes[1] && aimed[0] != 1 {
			t.Errorf("%d targets in %d parts: %v", sizes[0], sizes[1], aimed)
		}
	}
}
