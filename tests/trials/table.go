package trials

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/tool/stats"
)

// Results are those of one measurement.
type Results struct {
	Targets []Target
	Modes   []Mode // the first is the one that the others are compared with
	Budget  float64
	// Seconds gives the time of each trial. One that failed counts at the budget.
	Seconds func(Target, Mode) []float64
}

// leastForP is the number of trials below which a Mann-Whitney test can show nothing.
const leastForP = 4

// Write prints a table of median times.
func (r *Results) Write(w io.Writer) {
	row := func(name string, cell func(Mode) string) {
		for _, mode := range r.Modes {
			name += " | " + cell(mode)
		}
		fmt.Fprintf(w, "| %s |\n", name)
	}
	row("Target", func(mode Mode) string { return string(mode) })
	fmt.Fprintf(w, "|---|%s\n", strings.Repeat("---|", len(r.Modes)))
	for _, t := range r.Targets {
		row(t.Program.Name+" "+t.Place, func(mode Mode) string { return r.cell(t, mode) })
	}
	row("Trials that reach their target", func(mode Mode) string { return fmt.Sprintf("%.0f%%", 100*r.reachedShare(mode)) })
	row("Geometric mean of the gain", func(mode Mode) string { return fmt.Sprintf("%.2f×", stats.GeometricMean(r.ratios(mode))) })
	row("Within two standard errors", func(mode Mode) string { return interval(r.ratios(mode)) })
}

func (r *Results) cell(t Target, mode Mode) string {
	sample := r.Seconds(t, mode)
	cell := fmt.Sprintf("%.1f s", stats.Median(sample))
	if mode != r.Modes[0] && len(sample) >= leastForP {
		cell += fmt.Sprintf(" (p %.3f)", stats.MannWhitney(sample, r.Seconds(t, r.Modes[0])))
	}
	return cell
}

func (r *Results) reachedShare(mode Mode) float64 {
	reached, all := 0.0, 0.0
	for _, t := range r.Targets {
		for _, seconds := range r.Seconds(t, mode) {
			all++
			if seconds < r.Budget {
				reached++
			}
		}
	}
	return reached / all
}

// ratios returns how much sooner than the first mode another reaches each target.
func (r *Results) ratios(mode Mode) (ratios []float64) {
	for _, t := range r.Targets {
		ratios = append(ratios, stats.Median(r.Seconds(t, r.Modes[0]))/stats.Median(r.Seconds(t, mode)))
	}
	return ratios
}

// interval gives two standard errors on either side of the geometric mean.
func interval(ratios []float64) string {
	mean, squares, count := stats.GeometricMean(ratios), 0.0, float64(len(ratios))
	for _, ratio := range ratios {
		off := math.Log(ratio / mean)
		squares += off * off
	}
	factor := math.Exp(2 * math.Sqrt(squares/max(count-1, 1)/count))
	return fmt.Sprintf("%.2f–%.2f", mean/factor, mean*factor)
}

// Draw returns up to count places: the first by the SHA-256 of a list's name and their own.
func Draw(list string, places []string, count int) []string {
	order := func(place string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(list+place))) }
	places = slices.SortedFunc(slices.Values(places), func(a, b string) int { return strings.Compare(order(a), order(b)) })
	return places[:min(len(places), count)]
}

// Modes turns words into modes.
func Modes(words []string) []Mode {
	var modes []Mode
	for _, word := range words {
		modes = append(modes, Mode(word))
	}
	return modes
}
