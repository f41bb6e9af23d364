package fuzzer

import (
	"context"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/cpu"
)

// The states of a campaign.
const (
	stateInit    = "INIT"
	stateExplore = "EXP"
	stateFuzz    = "FUZZ"
)

// Status is a campaign at one moment, as status.json holds it. Times and counts go on from those of a resumed campaign.
type Status struct {
	Version        int    `json:"version"`
	State          string `json:"state"`
	Running        bool   `json:"running"`
	GoalMet        bool   `json:"goal_met"`
	Executor       string `json:"executor"`
	ExecutorReason string `json:"executor_reason,omitempty"` // why some or all runs go by fork
	Workers        int    `json:"workers"`

	Seconds     float64 `json:"seconds"`
	Runs        uint64  `json:"runs"`
	RunsPerSec  float64 `json:"runs_per_sec"`
	TrippedRuns uint64  `json:"tripped_runs"`
	ForkRuns    uint64  `json:"fork_runs"`     // those that the snapshot passed on
	CheckedRuns uint64  `json:"checked_runs"`  // those that a fresh process agreed with
	ProgramTime float64 `json:"program_share"` // of the workers' time, spent inside runs
	TimeoutMS   int64   `json:"timeout_ms"`

	Functions     int    `json:"functions"`
	Tripwired     int    `json:"tripwired"`
	IndirectEdges int    `json:"indirect_edges"`
	Reanalyses    int    `json:"reanalyses"`
	Widenings     int    `json:"widenings"`
	Disarmed      string `json:"disarmed,omitempty"`

	Queue        int     `json:"queue"`
	Favoured     int     `json:"favoured"`
	Edges        int     `json:"edges"`
	TotalEdges   int     `json:"total_edges"`
	QuietSeconds float64 `json:"seconds_since_new_edge"`

	Reached           bool           `json:"reached"` // every target is
	FirstReachSeconds *float64       `json:"first_reach_seconds"`
	Targets           []TargetStatus `json:"targets"`
	NearestBranch     *Branch        `json:"nearest_branch,omitempty"`

	Crashes     int      `json:"crashes"`
	Hangs       int      `json:"hangs"`
	Unconfirmed int      `json:"unconfirmed"` // crashes and reaches that did not repeat
	Findings    []string `json:"findings"`    // the latest, in words

	Sharing *Sharing `json:"sharing,omitempty"`
}

// TargetStatus is the part of a Status on one target.
type TargetStatus struct {
	Name         string   `json:"name"`
	Reached      bool     `json:"reached"`
	FirstSeconds *float64 `json:"first_reach_seconds"`
	Inputs       int      `json:"inputs"`

	earlier *float64
}

// Branch is the nearest branch toward a target that no run has taken.
type Branch struct {
	Module      string   `json:"module"`
	Function    string   `json:"function"`
	Addr        cfg.Addr `json:"addr"`
	Missed      cfg.Addr `json:"never_goes_to"`
	Distance    int32    `json:"branches_to_target"`
	Disassembly []string `json:"disassembly"`
}

// view is what a worker shows of itself.
type view struct {
	state, disarmed, forkReason, executorKind string
	runs, trippedRuns, forkRuns, checks       uint64
	runCycles                                 uint64
	tripwired, indirectEdges                  int
	reanalyses, widenings                     int
	queued, favoured, fuzzed, maxDepth        int
	obstacle                                  *program.Obstacle
}

func (w *worker) publish() {
	if w.clock-w.published < 20*time.Millisecond && w.state == stateFuzz && w.tick()-w.published < 20*time.Millisecond {
		return
	}
	w.published, w.queued, w.indirectEdges = w.clock, len(w.entries), len(w.graph.Observed())
	kind, why := w.executor.Active()
	if why != "" && w.executorKind != "" && w.executorKind != string(kind) && w.index == 0 {
		w.log("using the fork server: %s", why)
	}
	if w.executorKind = string(kind); why != "" {
		w.forkReason = why
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.views[w.index] = w.view
}

func (c *campaign) status(running bool) *Status {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	first := c.views[0]
	s := &Status{
		Version: record.Version, State: first.state, Running: running, GoalMet: c.goalMet, Executor: first.executorKind,
		ExecutorReason: first.forkReason, Workers: c.Workers, Seconds: c.seconds(), TimeoutMS: c.runTimeout.Milliseconds(),
		Runs: c.earlier.Runs, TrippedRuns: c.earlier.TrippedRuns, ForkRuns: c.earlier.ForkRuns, CheckedRuns: c.earlier.CheckedRuns,
		Functions: c.program.Functions(), Tripwired: first.tripwired, IndirectEdges: first.indirectEdges, Disarmed: first.disarmed,
		Reanalyses: c.earlier.Reanalyses + first.reanalyses, Queue: first.queued, Favoured: first.favoured,
		Targets: append([]TargetStatus{}, c.targetStatus...), Reached: len(c.targets) > 0, NearestBranch: c.branchOf(first.obstacle),
		Crashes: c.crashes, Hangs: c.hangs, Unconfirmed: c.unconfirmed, Findings: []string{}, Sharing: c.sharing(),
	}
	if s.State == "" {
		s.State, s.Executor = stateInit, c.Executor
	}
	for _, finding := range c.findings {
		s.Findings = append(s.Findings, text.Safe(finding))
	}
	for _, v := range c.views {
		s.Runs, s.TrippedRuns, s.ForkRuns, s.CheckedRuns = s.Runs+v.runs, s.TrippedRuns+v.trippedRuns, s.ForkRuns+v.forkRuns, s.CheckedRuns+v.checks
		s.Widenings, s.ProgramTime = s.Widenings+v.widenings, s.ProgramTime+float64(v.runCycles)
	}
	s.RunsPerSec = float64(s.Runs) / s.Seconds
	s.ProgramTime /= float64(c.Workers) * float64(cpu.Cycles()-c.beganCycles+1)
	for _, t := range c.targetStatus {
		if s.Reached = s.Reached && t.Reached; t.Reached && (s.FirstReachSeconds == nil || *t.FirstSeconds < *s.FirstReachSeconds) {
			s.FirstReachSeconds = t.FirstSeconds
		}
	}
	for _, m := range c.program.Modules {
		s.TotalEdges += len(m.Counters)
	}
	for _, buckets := range c.buckets[abi.OwnCounters:] {
		s.Edges += int(min(buckets, 1))
	}
	if s.QuietSeconds = time.Since(c.began).Seconds(); !c.lastFind.IsZero() {
		s.QuietSeconds = time.Since(c.lastFind).Seconds()
	}
	if s.Reached {
		s.NearestBranch = nil
	}
	return s
}

func (c *campaign) branchOf(o *program.Obstacle) *Branch {
	const shown = 6
	if o == nil {
		return nil
	}
	m, id := c.program.Locate(o.Branch)
	list := m.Instructions(id, nil)
	if len(list) == 0 {
		return nil
	}
	return &Branch{
		Module: m.Name, Function: m.FunctionName(m.Blocks[id].Func), Addr: cfg.Addr(list[len(list)-1].Addr),
		Missed: c.program.Graph.Block(o.Missed).Addr, Distance: o.Distance, Disassembly: m.Disassemble(id, shown),
	}
}

// report tells of progress four times a second, and saves it every second.
func (c *campaign) report(ctx context.Context) error {
	const perSecond = 4
	ticker := time.NewTicker(time.Second / perSecond)
	defer ticker.Stop()
	for n := 0; ; n++ {
		status := c.status(true)
		if n%perSecond == 0 {
			if err := c.save(status, n%(15*perSecond) == 5*perSecond); err != nil {
				return err
			}
		}
		if c.telling.Lock(); c.Progress != nil {
			c.Progress(status)
		}
		c.telling.Unlock()
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// save writes the status, and with all set, what runs have shown as well.
func (c *campaign) save(status *Status, all bool) error {
	if err := record.Write(c.Folder, record.StatusFile, status); err != nil {
		return err
	} else if err := c.writeForAFL(status); err != nil {
		return err
	}
	if c.store != nil {
		c.store.SetStatus(status)
	}
	if !all || status.State == stateInit && len(c.earlierQueue) > 0 { // it knows less than the file does
		return nil
	}
	c.mutex.Lock()
	edges, buckets := slices.Clone(c.edges), slices.Clone(c.buckets)
	c.mutex.Unlock()
	return record.Write(c.Folder, record.KnowledgeFile, record.Knowledge{Version: record.Version, Rewrite: record.RewriteID(c.program), Edges: record.EncodeEdges(edges), Buckets: buckets})
}
