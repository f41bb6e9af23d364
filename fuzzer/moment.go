package fuzzer

import (
	"cmp"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// moment is what a campaign's pieces showed at one time, from which a Status is made.
type moment struct {
	campaign *campaign
	running  bool
	views    []view // the first worker's speaks for all, where they are not added up
	findings finding.Summary
	audit    finding.Audit
	edges    int
	lastFind time.Time
	cycles   uint64 // since the campaign began
}

func (m *moment) status() *Status {
	c, first := m.campaign, &m.views[0]
	s := &Status{
		Version: record.Version, State: string(first.sieve.State), Running: m.running, GoalMet: m.findings.GoalMet,
		Executor: string(first.executor), ExecutorReason: first.forkReason, Workers: len(m.views), Advice: first.advice,
		Seconds: c.seconds(), TimeoutMS: first.limits.Run.Milliseconds(),

		Functions: c.subject.program.Functions(), Tripwired: first.sieve.Tripwired, IndirectEdges: first.indirectEdges,
		Reanalyses: c.folder.earlier.status.Reanalyses + first.sieve.Reanalyses, Disarmed: first.sieve.Disarmed,

		Queue: first.queued, Favoured: first.queue.Favoured, Edges: m.edges,
		QuietSeconds: time.Since(cmp.Or(m.lastFind, c.began)).Seconds(), Sharing: c.store.Counts(),
	}
	for _, module := range c.subject.program.Modules {
		s.TotalEdges += len(module.Counters)
	}
	m.addRuns(s)
	m.addTargets(s)
	m.addFindings(s)
	return s
}

func (m *moment) addRuns(s *Status) {
	earlier := &m.campaign.folder.earlier.status
	s.Runs, s.TrippedRuns, s.ForkRuns, s.CheckedRuns = earlier.Runs, earlier.TrippedRuns, earlier.ForkRuns, earlier.CheckedRuns
	s.CutRuns = earlier.CutRuns
	inRuns := uint64(0)
	for _, v := range m.views {
		stats := v.runs.Published()
		s.Runs += stats.Runs
		s.TrippedRuns += stats.Tripped
		s.CutRuns += stats.Cut
		s.ForkRuns += v.forkRuns
		s.CheckedRuns += v.checked
		s.Widenings += v.sieve.Widenings
		inRuns += stats.Cycles
	}
	s.RunsPerSec = float64(s.Runs) / s.Seconds
	s.ProgramTime = float64(inRuns) / float64(len(m.views)) / float64(max(m.cycles, 1))
}

func (m *moment) addTargets(s *Status) {
	s.Targets, s.Reached = []TargetStatus{}, len(m.findings.Targets) > 0
	for _, t := range m.findings.Targets {
		shown := TargetStatus{Name: t.Name, Reached: t.Reached, Inputs: t.Inputs}
		if t.Reached {
			shown.FirstSeconds = &t.First
			if s.FirstReachSeconds == nil || t.First < *s.FirstReachSeconds {
				s.FirstReachSeconds = &t.First
			}
		}
		s.Targets = append(s.Targets, shown)
		s.Reached = s.Reached && t.Reached
	}
	if obstacle := m.views[0].obstacle; obstacle != nil && !s.Reached {
		s.NearestBranch = branchOf(m.campaign.subject.program, obstacle)
	}
}

func (m *moment) addFindings(s *Status) {
	f := &m.findings
	s.Crashes, s.Hangs = f.Crashes, f.Hangs
	s.Unconfirmed, s.UnconfirmedSaved = f.Unconfirmed, f.UnconfirmedSaved
	s.Judged, s.Unjudged = m.audit.Judged, m.audit.Unjudged
	s.FirstUnjudged, s.Disagreements = m.audit.FirstUnjudged, m.audit.Disagreements
	s.Findings = []string{}
	for _, words := range f.Latest {
		s.Findings = append(s.Findings, text.Safe(words))
	}
}

func branchOf(p *program.Program, o *program.Obstacle) *Branch {
	const shown = 6 // instructions
	m, id := p.Locate(o.Branch)
	code := m.Instructions(id, nil)
	if len(code) == 0 {
		return nil
	}
	return &Branch{
		Module: m.Name, Function: m.FunctionName(m.Blocks[id].Func), Addr: cfg.Addr(code[len(code)-1].Addr),
		Missed: p.Graph.Block(o.Missed).Addr, Distance: o.Distance, Disassembly: m.Disassemble(id, shown),
	}
}

// figures is a status as AFL++'s tools want it.
func (m *moment) figures(s *Status) *exchange.Figures {
	return &exchange.Figures{
		Running: s.Running, Executor: s.Executor, Seconds: s.Seconds, Runs: s.Runs, TimeoutMS: s.TimeoutMS,
		Queue: s.Queue, Favoured: s.Favoured, Fuzzed: m.views[0].fuzzed, MaxDepth: m.views[0].queue.MaxDepth,
		Edges: s.Edges, TotalEdges: s.TotalEdges, Crashes: s.Crashes, Hangs: s.Hangs,
		LastFind: m.lastFind, LastCrash: m.findings.LastCrash, LastHang: m.findings.LastHang,
	}
}
