package target

import (
	"maps"
	"slices"
	"strings"
)

// nearest returns the few names that are a small slip away from name, or that hold it.
func nearest(name string, names []string) []string {
	const shown = 5
	name = strings.ToLower(name)
	slips := map[string]int{}
	for _, other := range names {
		lower := strings.ToLower(other)
		if d := editDistance(name, lower[strings.LastIndex(lower, ":")+1:]); d <= 1+len(name)/5 {
			slips[other] = d
		} else if d := editDistance(name, lower); d <= 1+len(name)/5 || len(name) > 3 && strings.Contains(lower, name) {
			slips[other] = d
		}
	}
	near := slices.Sorted(maps.Keys(slips))
	slices.SortStableFunc(near, func(a, b string) int { return slips[a] - slips[b] })
	return near[:min(len(near), shown)]
}

func editDistance(a, b string) int {
	const longestSlip = 16 // names whose lengths differ by more are not compared
	if gap := max(len(a)-len(b), len(b)-len(a)); gap > longestSlip {
		return gap
	}
	// The rows for this much of a, and for one and two letters less.
	row, last, before := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		row, last, before = before, row, last
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(last[j]+1, row[j]+1, last[j+1]+1)
			if a[i] == b[j] {
				row[j+1] = last[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] { // two letters that have changed places are one slip
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
