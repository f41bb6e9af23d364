// Package cluster gives one view of a campaign's workers on many machines.
package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/campaign/share"
)

// silence is how long a running worker may go without a report.
const silence = 45 * time.Second

// Worker is one campaign that shares a store.
type Worker struct {
	Name       string  `json:"name"`
	State      string  `json:"state"` // running, done or silent
	Quiet      float64 `json:"seconds_since_report"`
	Runs       uint64  `json:"runs"`
	RunsPerSec float64 `json:"runs_per_sec"`
	Crashes    int     `json:"crashes"`
}

// View sums the workers. They all learn each other's findings, so for those it takes the highest count.
type View struct {
	fuzzer.Status
	Members []Worker `json:"members"`
	Silent  int      `json:"silent"`
	Skipped int      `json:"skipped"`
}

// Look reads every worker's last report.
func Look(ctx context.Context, store share.Store, now time.Time) (*View, error) {
	reports, skipped, err := share.Reports(ctx, store)
	v := &View{Members: []Worker{}, Skipped: skipped}
	for _, r := range reports {
		var s fuzzer.Status
		if json.Unmarshal(r.Status, &s) != nil {
			v.Skipped++
			continue
		}
		v.Add(r.Worker, &s, now.Sub(r.Time))
	}
	return v, err
}

// Add adds a worker whose last report is so old.
func (v *View) Add(name string, s *fuzzer.Status, age time.Duration) {
	w := Worker{name, "done", age.Seconds(), s.Runs, s.RunsPerSec, s.Crashes}
	if s.Running && age > silence {
		w.State, v.Silent = "silent", v.Silent+1
	} else if s.Running {
		w.State, v.Running = "running", true
	}
	if v.Members = append(v.Members, w); w.State != "silent" {
		v.RunsPerSec += s.RunsPerSec
	}
	if s.Version > 0 {
		v.Version, v.State, v.Executor, v.Functions, v.TotalEdges, v.Tripwired = s.Version, s.State, s.Executor, s.Functions, s.TotalEdges, s.Tripwired
	}
	v.Workers, v.Runs, v.TrippedRuns, v.Reanalyses = v.Workers+s.Workers, v.Runs+s.Runs, v.TrippedRuns+s.TrippedRuns, v.Reanalyses+s.Reanalyses
	v.Seconds, v.Edges, v.Queue, v.IndirectEdges = max(v.Seconds, s.Seconds), max(v.Edges, s.Edges), max(v.Queue, s.Queue), max(v.IndirectEdges, s.IndirectEdges)
	v.Crashes, v.Hangs, v.GoalMet = max(v.Crashes, s.Crashes), max(v.Hangs, s.Hangs), v.GoalMet || s.GoalMet
	for _, t := range s.Targets {
		i := slices.IndexFunc(v.Targets, func(known fuzzer.TargetStatus) bool { return known.Name == t.Name })
		if i < 0 {
			i, v.Targets = len(v.Targets), append(v.Targets, t)
		}
		if t.FirstSeconds != nil && (v.Targets[i].FirstSeconds == nil || *t.FirstSeconds < *v.Targets[i].FirstSeconds) {
			v.Targets[i] = t
		}
		if t.FirstSeconds != nil && (v.FirstReachSeconds == nil || *t.FirstSeconds < *v.FirstReachSeconds) {
			v.FirstReachSeconds = t.FirstSeconds
		}
	}
	v.Reached = len(v.Targets) > 0 && !slices.ContainsFunc(v.Targets, func(t fuzzer.TargetStatus) bool { return !t.Reached })
}
