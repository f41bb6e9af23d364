package fuzzer

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/advice"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/control"
)

// moment is what a campaign's pieces showed at one time, from which a Status is made.
type moment struct {
	campaign *campaign
	running  bool
	branches *branches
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
	s.PrefixRuns = earlier.PrefixRuns
	s.CutRuns = earlier.CutRuns
	inRuns := uint64(0)
	for _, v := range m.views {
		stats := v.runs.Published()
		s.Runs += stats.Runs
		s.TrippedRuns += stats.Tripped
		s.CutRuns += stats.Cut
		s.ForkRuns += v.forkRuns
		s.PrefixRuns += v.prefixRuns
		s.CheckedRuns += v.checked
		s.Widenings += v.sieve.Widenings
		inRuns += stats.Cycles
	}
	s.RunsPerSec = float64(s.Runs) / s.Seconds
	s.ProgramTime = float64(inRuns) / float64(len(m.views)) / float64(max(m.cycles, 1))
}

func (m *moment) addTargets(s *Status) {
	s.Targets, s.Reached = []TargetStatus{}, len(m.findings.Targets) > 0
	for i, t := range m.findings.Targets {
		shown := TargetStatus{Name: t.Name, Reached: t.Reached, Inputs: t.Inputs, Call: m.callAt(i, t.Controlled)}
		if t.Reached {
			shown.FirstSeconds, shown.Input = &t.First, m.pathOf(corpus.Reached, t.Input)
			if s.FirstReachSeconds == nil || t.First < *s.FirstReachSeconds {
				s.FirstReachSeconds = &t.First
			}
		}
		if advice := m.views[0].blocked; !t.Reached && i < len(advice) && advice[i] != nil {
			shown.Blocked = m.blocked(i, advice[i])
			if advice[i].From != cfg.NoNode && (s.NearestBranch == nil || advice[i].Distance < s.NearestBranch.Distance) {
				s.NearestBranch = &shown.Blocked.Branch
			}
		}
		s.Targets = append(s.Targets, shown)
		s.Reached = s.Reached && t.Reached
	}
}

// callAt returns nil for a target that is no call site.
func (m *moment) callAt(index int, controlled []Argument) *Call {
	p, t := m.campaign.subject.program, &m.campaign.subject.targets[index]
	if t.Callee == "" {
		return nil
	}
	module, id := p.Locate(t.Places[0].Node)
	call := &Call{Callee: t.Callee, Function: module.FunctionName(module.Blocks[id].Func), Arguments: controlled}
	if controlled != nil {
		call.Controlled = []int{}
	}
	for _, a := range controlled {
		call.Controlled = append(call.Controlled, a.Number)
	}
	risk := control.RiskOf(t.Callee, controlled)
	call.Risk = risk.String()
	if risk == control.ControlledCommand {
		call.Warning = control.CommandWarning
	}
	return call
}

func (m *moment) pathOf(kind corpus.Kind, name string) string {
	if name == "" {
		return ""
	}
	return filepath.Join(corpus.Dir(m.campaign.options.Folder, kind), name)
}

func (m *moment) blocked(target int, b *advice.Blocked) *Blocked {
	told := &m.branches.told[target]
	if told.from != b {
		told.from, told.Blocked = b, &Blocked{
			Branch: m.branches.of(b.Step), ByInput: b.ByInput, Input: m.pathOf(corpus.Queued, b.Input), Advice: text.Safe(b.Advice),
			CutOff: b.IsCutOff, NearerSeconds: b.NearerAt,
		}
	}
	return told.Blocked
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

// branches keeps what it has described, since many targets share a few obstacles, and a status is made several times a second.
type branches struct {
	program *program.Program
	known   map[cfg.Step]Branch
	told    []toldBlocked // by target
}

type toldBlocked struct {
	*Blocked
	from *advice.Blocked
}

func newBranches(s *subject) *branches {
	return &branches{s.program, map[cfg.Step]Branch{}, make([]toldBlocked, len(s.targets))}
}

func (all *branches) of(step cfg.Step) Branch {
	distance := step.Distance
	step.Distance = 0
	b, isKnown := all.known[step]
	if !isKnown {
		b = branchOf(all.program, step)
		all.known[step] = b
	}
	b.Distance = distance
	return b
}

func branchOf(p *program.Program, step cfg.Step) Branch {
	const shown = 6 // instructions
	missed := p.Graph.Block(step.To).Addr
	if step.From == cfg.NoNode {
		m, id := p.Locate(step.To)
		return Branch{Module: m.Name, Function: m.FunctionName(m.Blocks[id].Func), Addr: missed, Missed: missed, Disassembly: []string{}}
	}
	m, id := p.Locate(step.From)
	b := Branch{
		Module: m.Name, Function: m.FunctionName(m.Blocks[id].Func), Addr: m.Blocks[id].Addr,
		Missed: missed, Disassembly: m.Disassemble(id, shown),
	}
	if code := m.Instructions(id, nil); len(code) > 0 {
		b.Addr = cfg.Addr(code[len(code)-1].Addr)
	}
	return b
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
