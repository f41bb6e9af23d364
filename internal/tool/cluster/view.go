package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/campaign/record"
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
	Unread  []string `json:"unread,omitempty"` // each skipped status, with why
}

// maxAddress is the limit of the file that names a store.
const maxAddress = 64 << 10

// LookAt sums up the workers of a campaign's folder, or of a store.
func LookAt(ctx context.Context, a share.Access) (*View, error) {
	const advice = "name a campaign's folder, or what --share was given"
	address := a.Address
	noted, err := limited.ReadFile(filepath.Join(address, slurmFolder, storeFile), maxAddress)
	info, noStatus := os.Stat(filepath.Join(address, record.StatusFile))
	switch {
	case err == nil:
		a.Address = string(noted)
	case errors.As(err, new(*limited.Error)):
		return nil, err
	case noStatus == nil:
		view, status := &View{}, &fuzzer.Status{}
		err := record.Read(address, record.StatusFile, status)
		view.add(filepath.Base(address), status, time.Since(info.ModTime()))
		return view, err
	}
	store, err := share.Open(a)
	if err != nil {
		return nil, err
	}
	view, err := look(ctx, store, time.Now())
	switch {
	case err != nil && share.IsBucket(a.Address):
		return nil, fmt.Errorf("cannot read the store %s: %w; %s", a.Address, err, share.Advice(a, err))
	case err != nil:
		return nil, fmt.Errorf("%w; %s", err, advice)
	case len(view.Members) == 0 && view.Skipped > 0:
		return nil, fmt.Errorf("no status in %s can be read, such as %s", a.Address, view.Unread[0])
	case len(view.Members) == 0:
		return nil, fmt.Errorf("no worker has reported to %s; %s", a.Address, advice)
	}
	return view, nil
}

// look reads every worker's last report.
func look(ctx context.Context, store share.Store, now time.Time) (*View, error) {
	v := &View{Members: []Worker{}}
	unread, err := share.EachReport(ctx, store, func(r share.Report) error {
		var s fuzzer.Status
		err := json.Unmarshal(r.Status, &s)
		if err == nil {
			v.add(r.Worker, &s, now.Sub(r.Time))
		}
		return err
	})
	v.Skipped, v.Unread = len(unread), unread
	return v, err
}

// add adds a worker whose last report is so old.
func (v *View) add(name string, s *fuzzer.Status, age time.Duration) {
	w := Worker{name, "done", age.Seconds(), s.Runs, s.RunsPerSec, s.Crashes}
	switch {
	case s.Running && age > silence:
		w.State = "silent"
		v.Silent++
	case s.Running:
		w.State = "running"
		v.Running = true
	}
	v.Members = append(v.Members, w)
	if w.State != "silent" {
		v.RunsPerSec += s.RunsPerSec
	}
	v.addCounts(s)
	for _, t := range s.Targets {
		v.addTarget(t)
	}
	v.Reached = len(v.Targets) > 0 && !slices.ContainsFunc(v.Targets, func(t fuzzer.TargetStatus) bool { return !t.Reached })
}

func (v *View) addCounts(s *fuzzer.Status) {
	if s.Version > 0 { // a worker that has only joined has no status yet
		v.Version, v.State, v.Executor = s.Version, s.State, s.Executor
		v.Functions, v.TotalEdges, v.Tripwired = s.Functions, s.TotalEdges, s.Tripwired
	}
	v.Workers += s.Workers
	v.Runs += s.Runs
	v.TrippedRuns += s.TrippedRuns
	v.Reanalyses += s.Reanalyses
	v.Seconds = max(v.Seconds, s.Seconds)
	v.Edges = max(v.Edges, s.Edges)
	v.Queue = max(v.Queue, s.Queue)
	v.IndirectEdges = max(v.IndirectEdges, s.IndirectEdges)
	v.Crashes = max(v.Crashes, s.Crashes)
	v.Hangs = max(v.Hangs, s.Hangs)
	v.Unconfirmed = max(v.Unconfirmed, s.Unconfirmed)
	v.UnconfirmedSaved = max(v.UnconfirmedSaved, s.UnconfirmedSaved)
	v.Disagreements = max(v.Disagreements, s.Disagreements)
	v.Judged += s.Judged
	v.Unjudged += s.Unjudged
	v.GoalMet = v.GoalMet || s.GoalMet
}

// addTarget keeps, for each target, the status of the worker that reached it first.
func (v *View) addTarget(t fuzzer.TargetStatus) {
	i := slices.IndexFunc(v.Targets, func(known fuzzer.TargetStatus) bool { return known.Name == t.Name })
	switch {
	case i < 0:
		v.Targets = append(v.Targets, t)
	case isSooner(t.FirstSeconds, v.Targets[i].FirstSeconds):
		v.Targets[i] = t
	}
	if isSooner(t.FirstSeconds, v.FirstReachSeconds) {
		v.FirstReachSeconds = t.FirstSeconds
	}
}

// isSooner compares two times, of which nil is never.
func isSooner(a, b *float64) bool { return a != nil && (b == nil || *a < *b) }
