package main

import (
	"fmt"
	"io"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/tool/stats"
)

// mostForked is the share of its runs that a tool may leave to the fork server, and still count as on the snapshot.
const mostForked = 0.01

// result is a tool's two campaigns.
type result struct {
	name          string
	usual, forked *fuzzer.Status
}

func (r result) gain() float64 { return r.usual.RunsPerSec / r.forked.RunsPerSec }

func (r result) forkedShare() float64 {
	if r.usual.Executor != "snapshot" {
		return 1
	}
	return float64(r.usual.ForkRuns) / float64(r.usual.Runs)
}

func writeTable(to io.Writer, results []result) {
	fmt.Fprintln(to, "| Tool | Runs per second | Fork server | Gain | Time in the program | Runs forked | Why |")
	fmt.Fprintln(to, "|---|---|---|---|---|---|---|")
	var gains, shares []float64
	stayed, slower := 0, 0
	for _, r := range results {
		if r.usual.Runs == 0 || r.forked.Runs == 0 {
			fmt.Fprintf(to, "| %s | | | | | | no run within the budget; left out of the means |\n", r.name)
			continue
		}
		fmt.Fprintf(to, "| %s | %.0f | %.0f | %.1f× | %.0f%% | %.2f%% | %s |\n", r.name, r.usual.RunsPerSec,
			r.forked.RunsPerSec, r.gain(), 100*r.usual.ProgramTime, 100*r.forkedShare(), r.usual.ExecutorReason)
		gains, shares = append(gains, r.gain()), append(shares, r.usual.ProgramTime)
		if r.forkedShare() < mostForked {
			stayed++
		}
		if r.gain() < 1 {
			slower++
		}
	}
	fmt.Fprintf(to, "\nOn the snapshot: %d of %d. Slower than the fork server: %d.\n", stayed, len(results), slower)
	fmt.Fprintf(to, "Geometric mean of the gain: %.1f×. Median time in the program: %.0f%%.\n",
		stats.GeometricMean(gains), 100*stats.Median(shares))
}
