package fuzzer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
)

// The files by which AFL++'s tools know an instance.
const (
	statsFile  = "fuzzer_stats"
	plotFile   = "plot_data"
	ownVersion = "sieverw"
	plotHeader = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, pending_favs, map_size, " +
		"saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n"
)

// timeline is the last row of plot_data.
type timeline struct {
	seconds float64
	runs    uint64
}

func (c *campaign) writeForAFL(s *Status) error {
	c.mutex.Lock()
	first, times := c.views[0], []time.Time{c.lastFind, c.lastCrash, c.lastHang}
	c.mutex.Unlock()
	unix := func(t time.Time) int64 { return max(t.Unix(), 0) }
	pending, density := first.queued-first.fuzzed, fmt.Sprintf("%.2f%%", 100*float64(s.Edges)/float64(max(s.TotalEdges, 1)))
	// afl-whatsup runs this file as shell code, so no text of the user's goes in as it is.
	name := corpus.Label(c.program.Modules[0].Name)
	var stats strings.Builder
	for _, field := range [][2]any{
		{"start_time", time.Now().Unix() - int64(s.Seconds)}, {"last_update", time.Now().Unix()}, {"run_time", max(int(s.Seconds), 1)},
		{"fuzzer_pid", os.Getpid()}, {"cycles_done", 0}, {"cycles_wo_finds", 0}, {"execs_done", s.Runs},
		{"execs_per_sec", fmt.Sprintf("%.2f", s.RunsPerSec)}, {"corpus_count", max(s.Queue, 1)}, {"corpus_favored", s.Favoured},
		{"max_depth", first.maxDepth}, {"cur_item", 0}, {"pending_favs", min(pending, s.Favoured)}, {"pending_total", pending},
		{"bitmap_cvg", density}, {"saved_crashes", s.Crashes}, {"saved_hangs", s.Hangs}, {"last_find", unix(times[0])},
		{"last_crash", unix(times[1])}, {"last_hang", unix(times[2])}, {"exec_timeout", s.TimeoutMS}, {"edges_found", s.Edges},
		{"total_edges", s.TotalEdges}, {"afl_banner", name}, {"afl_version", ownVersion}, {"target_mode", s.Executor},
		{"command_line", "sieverw fuzz " + name},
	} {
		fmt.Fprintf(&stats, "%-18s: %v\n", field[0], field[1])
	}
	instance := filepath.Join(c.Folder, corpus.Instance)
	if err := atomicfile.Write(filepath.Join(instance, statsFile), []byte(stats.String()), 0o644); err != nil {
		return err
	}
	if c.timeline.seconds == 0 {
		c.timeline = timeline{c.earlier.Seconds, c.earlier.Runs}
	}
	// Rows grow rarer as the campaign grows older.
	elapsed := s.Seconds - c.timeline.seconds
	if s.Running && elapsed < min(0.9+s.Seconds/200, 60) || elapsed < 0.5 && c.timeline.seconds > 0 {
		return nil
	}
	row := fmt.Sprintf("%d, 0, 0, %d, %d, %d, %s, %d, %d, %d, %.2f, %d, %d\n", int(s.Seconds+0.5), s.Queue, pending, min(pending, s.Favoured),
		density, s.Crashes, s.Hangs, first.maxDepth, float64(s.Runs-c.timeline.runs)/elapsed, s.Runs, s.Edges)
	c.timeline = timeline{s.Seconds, s.Runs}
	return atomicfile.AppendLine(filepath.Join(instance, plotFile), plotHeader, row)
}

// neighbours finds the inputs that other fuzzers in the same folder have queued.
type neighbours map[string]bool

func (seen neighbours) collect(c *campaign) {
	if c.exact() {
		return
	}
	instances, _ := os.ReadDir(c.Folder)
	for _, instance := range instances {
		queue := filepath.Join(c.Folder, instance.Name(), string(corpus.Queued))
		files, err := os.ReadDir(queue)
		if instance.Name() == corpus.Instance || err != nil {
			continue
		}
		for _, file := range files {
			path := filepath.Join(queue, file.Name())
			if seen[path] || !strings.HasPrefix(file.Name(), "id:") || corpus.Field(file.Name(), "sync") == corpus.Instance {
				continue
			}
			// An empty file is one that is still being written.
			if info, err := file.Info(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
				continue
			} else if seen[path] = true; info.Size() > int64(c.MaxLen) {
				continue
			}
			if data, err := os.ReadFile(path); err == nil {
				c.post(shared{data: data, from: outside, note: "sync:" + corpus.Label(instance.Name())})
			}
		}
	}
}
