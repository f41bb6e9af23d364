package exchange

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
)

// The files by which AFL++'s tools know an instance.
const (
	setupFile  = "fuzzer_setup"
	statsFile  = "fuzzer_stats"
	plotFile   = "plot_data"
	ownVersion = "sieverw"
	plotHeader = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, pending_favs, map_size, " +
		"saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n"
)

// Rows of the plot come a second apart at first, then one part in rowParts of the campaign, and at last a minute.
// In seconds.
const (
	firstRowGap, lastRowGap = 0.9, 60
	rowParts                = 200
	leastRowGap             = 0.5 // before the row at the end, whose speed would otherwise be noise
)

// Figures is what AFL++'s tools show of an instance.
type Figures struct {
	Running                       bool
	Executor                      string
	Seconds                       float64
	Runs                          uint64
	TimeoutMS                     int64
	Queue, Favoured, Fuzzed       int
	MaxDepth, Edges, TotalEdges   int
	Crashes, Hangs                int
	LastFind, LastCrash, LastHang time.Time
}

func (f *Figures) pending() int         { return f.Queue - f.Fuzzed }
func (f *Figures) pendingFavoured() int { return min(f.pending(), f.Favoured) }

func (f *Figures) density() string {
	return fmt.Sprintf("%.2f%%", 100*float64(f.Edges)/float64(max(f.TotalEdges, 1)))
}

// Instance makes a campaign look like an instance of AFL++.
type Instance struct {
	folder, name string
	isSetUp      bool
	// As of the last row of the plot.
	speed   float64
	seconds float64
	runs    uint64
}

// NewInstance returns that of a campaign on a program, which has run for so long in earlier sittings.
func NewInstance(campaign, program string, seconds float64, runs uint64) *Instance {
	// afl-whatsup runs the files as shell code, so no text of the user's goes in as it is.
	return &Instance{folder: filepath.Join(campaign, corpus.Instance), name: corpus.Label(program), seconds: seconds,
		runs: runs}
}

// BelongsToAFL reports whether AFL++ itself has used a campaign's instance folder.
func BelongsToAFL(campaign string) bool {
	const largest = 1 << 20
	stats, _ := limited.ReadFile(filepath.Join(campaign, corpus.Instance, statsFile), largest)
	return len(stats) > 0 && !strings.Contains(string(stats), ownVersion)
}

// Write replaces the statistics, and adds to the plot when that is due.
func (i *Instance) Write(f *Figures) error {
	if err := i.setUp(); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(i.folder, statsFile), i.stats(f), 0o644); err != nil {
		return err
	}
	elapsed := f.Seconds - i.seconds
	if f.Running && elapsed < min(firstRowGap+f.Seconds/rowParts, lastRowGap) || elapsed < leastRowGap && i.seconds > 0 {
		return nil
	}
	i.speed = float64(f.Runs-i.runs) / elapsed
	row := fmt.Sprintf("%.0f, 0, 0, %d, %d, %d, %s, %d, %d, %d, %.2f, %d, %d\n", math.Round(f.Seconds), f.Queue, f.pending(),
		f.pendingFavoured(), f.density(), f.Crashes, f.Hangs, f.MaxDepth, i.speed, f.Runs, f.Edges)
	i.seconds, i.runs = f.Seconds, f.Runs
	return atomicfile.AppendLine(filepath.Join(i.folder, plotFile), plotHeader, row)
}

// setUp writes, once, the file by which afl-whatsup finds an instance since 4.09c.
// It comes before the statistics, because an instance whose setup is the newer counts as still starting.
func (i *Instance) setUp() error {
	if i.isSetUp {
		return nil
	}
	i.isSetUp = true
	setup := fmt.Sprintf(
		"# environment variables:\n# command line:\n# sieverw fuzz %s\n",
		i.name,
	) // as shell code, it does nothing
	return atomicfile.Write(filepath.Join(i.folder, setupFile), []byte(setup), 0o644)
}

func (i *Instance) stats(f *Figures) []byte {
	unix := func(t time.Time) int64 { return max(t.Unix(), 0) }
	now := time.Now().Unix()
	var stats []byte
	for _, field := range []struct {
		name  string
		value any
	}{
		{"start_time", now - int64(f.Seconds)}, {"last_update", now}, {"run_time", max(int(f.Seconds), 1)},
		{"fuzzer_pid", os.Getpid()}, {"cycles_done", 0}, {"cycles_wo_finds", 0},
		{"execs_done", f.Runs}, {"execs_per_sec", fmt.Sprintf("%.2f", float64(f.Runs)/f.Seconds)},
		{"execs_ps_last_min", fmt.Sprintf("%.2f", i.speed)},
		{"corpus_count", max(f.Queue, 1)}, {"corpus_favored", f.Favoured}, {"max_depth", f.MaxDepth},
		{"cur_item", 0}, {"pending_favs", f.pendingFavoured()}, {"pending_total", f.pending()},
		{"bitmap_cvg", f.density()}, {"saved_crashes", f.Crashes}, {"saved_hangs", f.Hangs},
		{"last_find", unix(f.LastFind)}, {"last_crash", unix(f.LastCrash)}, {"last_hang", unix(f.LastHang)},
		{"exec_timeout", f.TimeoutMS}, {"edges_found", f.Edges}, {"total_edges", f.TotalEdges},
		{"afl_banner", i.name}, {"afl_version", ownVersion}, {"target_mode", f.Executor},
		{"command_line", "sieverw fuzz " + i.name},
	} {
		stats = fmt.Appendf(stats, "%-18s: %v\n", field.name, field.value)
	}
	return stats
}
