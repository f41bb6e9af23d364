// Package stats compares samples of trial times, as evaluations of fuzzers do.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Median returns the middle value, or the mean of the two in the middle.
func Median(sample []float64) float64 {
	if len(sample) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(sample))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// GeometricMean averages ratios.
func GeometricMean(ratios []float64) float64 {
	if len(ratios) == 0 {
		return 0
	}
	return stat.GeometricMean(ratios, nil)
}

// U is Mann and Whitney's count of the pairs in which a's value is the greater. A tie counts a half.
func U(a, b []float64) float64 {
	u := 0.0
	for _, x := range a {
		for _, y := range b {
			if x > y {
				u++
			} else if x == y {
				u += 0.5
			}
		}
	}
	return u
}

// A12 is Vargha and Delaney's chance that a value of a is greater than one of b.
func A12(a, b []float64) float64 { return U(a, b) / float64(max(len(a)*len(b), 1)) }

// exactLimit is the most values for which every split is counted.
const exactLimit = 60

// MannWhitney returns the two-sided p for "a and b come from one distribution". It is exact for small samples,
// ties included, which matters because every trial that fails has the same time.
func MannWhitney(a, b []float64) float64 {
	all, n, m := slices.Concat(a, b), float64(len(a)), float64(len(b))
	distance := math.Abs(U(a, b) - n*m/2)
	if distance == 0 {
		return 1
	}
	doubled, squares := make([]int, len(all)), 0.0 // twice each mid-rank, which is whole
	for i, x := range all {
		rank := U([]float64{x}, all) + 0.5
		fromMean := rank - (n+m+1)/2
		doubled[i] = int(2 * rank)
		squares += fromMean * fromMean
	}
	if len(all) > exactLimit {
		deviation := math.Sqrt(n * m / ((n + m) * (n + m - 1)) * squares)
		return min(2*distuv.UnitNormal.Survival((distance-0.5)/deviation), 1)
	}
	// ways[k][sum] counts the choices of k values whose doubled ranks have that sum.
	ways := make([][]float64, len(a)+1)
	for k := range ways {
		ways[k] = make([]float64, len(all)*(len(all)+1)+1)
	}
	ways[0][0] = 1
	for _, rank := range doubled {
		for k := len(a); k > 0; k-- {
			for sum := rank; sum < len(ways[k]); sum++ {
				ways[k][sum] += ways[k-1][sum-rank]
			}
		}
	}
	extreme, total := 0.0, 0.0
	for sum, count := range ways[len(a)] {
		total += count
		if math.Abs(float64(sum)/2-n*(n+m+1)/2) >= distance {
			extreme += count
		}
	}
	return extreme / total
}
