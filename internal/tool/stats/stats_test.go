package stats

import (
	"math"
	"testing"
)

func count(from, to float64) (values []float64) {
	for ; from <= to; from++ {
		values = append(values, from)
	}
	return values
}

func TestWorkedExamples(t *testing.T) {
	for name, c := range map[string]struct {
		a, b []float64
		u, p float64
	}{
		// The ages in the documentation of SciPy's mannwhitneyu.
		"ages": {[]float64{19, 22, 16, 29, 24}, []float64{20, 11, 17, 12}, 17, 0.1111},
		// The membranes in Hollander and Wolfe's Nonparametric Statistical Methods, with the result of R's wilcox.test.
		"membranes": {[]float64{0.80, 0.83, 1.89, 1.04, 1.45, 1.38, 1.91, 1.64, 0.73, 1.46},
			[]float64{1.15, 0.88, 0.90, 0.74, 1.21}, 35, 0.2544},
		// Two of the 252 ways to split ten ranks are as extreme.
		"apart": {count(1, 5), count(6, 10), 0, 2.0 / 252},
		// Two of the six ways to split 1, 1, 9, 9 are.
		"ties": {[]float64{9, 9}, []float64{1, 1}, 4, 1.0 / 3},
		"same": {[]float64{9, 9}, []float64{9, 9}, 2, 1},
	} {
		u, p := U(c.a, c.b), MannWhitney(c.a, c.b)
		if u != c.u || math.Abs(p-c.p) > 1e-4 || A12(c.a, c.b) != c.u/float64(len(c.a)*len(c.b)) {
			t.Errorf("%s: U %v and p %v, want %v and %v", name, u, p, c.u, c.p)
		}
	}
}

// The race in Wikipedia's article on the U test, by the order of finishing.
func TestTortoisesAndHares(t *testing.T) {
	tortoises, hares := []float64{1, 7, 8, 9, 10, 11}, []float64{2, 3, 4, 5, 6, 12}
	u, other, a12 := U(hares, tortoises), U(tortoises, hares), A12(tortoises, hares)
	if u != 11 || other != 25 || a12 != 25.0/36 {
		t.Errorf("U %v and %v, A12 %v", u, other, a12)
	}
}

func TestLargeSamplesAgreeWithExactOnes(t *testing.T) {
	exact, near := MannWhitney(count(1, 30), count(5.5, 34.5)), MannWhitney(count(1, 31), count(5.5, 35.5))
	if math.Abs(exact-near) > 0.01 {
		t.Errorf("%v and %v", exact, near)
	}
}
