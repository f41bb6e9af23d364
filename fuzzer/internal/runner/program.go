package runner

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// sequenceBytes is about what a batch of sequences holds.
const sequenceBytes = 128 << 10

// Program is the Runner of a rewritten program. What the snapshot cannot finish, it repeats in the fork server.
type Program struct {
	executor *executor.Executor
	form     channel.Form
	// The executor takes a sequence in its stored form, so the batch's marked inputs lie here.
	room   []byte
	marked [][]byte
	// ForkRuns counts the runs that the snapshot passed on, and ForkReason says why it did so last.
	ForkRuns   uint64
	ForkReason string
	// OnReach, if set, is given the inputs of each batch that reach a target, in their stored form.
	OnReach  func([][]byte)
	reaching [][]byte
}

// NewProgram returns a runner that uses an executor.
func NewProgram(e *executor.Executor) *Program {
	return &Program{executor: e, form: e.Workspace.Form(e.MaxLen)}
}

// Apply implements Runner.
func (p *Program) Apply(plan sieve.Plan) { plan.ApplyTo(p.executor) }

// Edges implements Runner.
func (p *Program) Edges() []cfg.Edge { return p.executor.Edges() }

// Run implements Runner.
func (p *Program) Run(b Batch) ([]*Result, error) {
	e := p.executor
	p.fill(b)
	options := executor.Options{
		Arm: b.Arm, Learn: b.Learn, Trace: b.Trace, Fresh: b.Fresh, Timeout: b.Timeout, Cut: b.Cut, Slept: b.Slept,
		Sign: b.Sign, Logging: b.Log, EnoughTargets: b.EnoughTargets,
	}
	runs, cutShort := e.Run(options) // even then, the runs that had finished count
	p.tellOfReaches(runs)
	var results []*Result
	for i := range runs {
		if run := &runs[i]; run.Status == abi.StatusUnsupported || b.Keep(run) {
			results = append(results, p.take(run, i, slices.Clone(p.inputOf(run, i)), b.Options))
		}
	}
	// A repeat overwrites the batch, so it waits until all is taken out.
	wanted := results[:0]
	for _, r := range results {
		if r.Status == abi.StatusUnsupported {
			p.ForkRuns++
			p.ForkReason = executor.Explain(&r.Run)
			run, err := e.Repeat(p.form.Stored(r.Input), r.Run, options)
			if err != nil {
				cutShort = err
				continue
			}
			p.tellOfReaches([]abi.Run{*run})
			if !b.Keep(run) {
				continue
			}
			r = p.take(run, r.Index, r.Input, b.Options)
			r.Forked = true
		}
		wanted = append(wanted, r)
	}
	return wanted, cutShort
}

func (p *Program) tellOfReaches(runs []abi.Run) {
	if p.OnReach == nil {
		return
	}
	p.reaching = p.reaching[:0]
	for i := range runs {
		if run := &runs[i]; run.Facts&(abi.FactReached|abi.FactPassed) != 0 && run.Status != abi.StatusUnsupported && run.Status != abi.StatusTimedOut {
			p.reaching = append(p.reaching, p.executor.Input(run))
		}
	}
	if len(p.reaching) > 0 {
		p.OnReach(p.reaching)
	}
}

func (p *Program) fill(b Batch) {
	e, used := p.executor, 0
	if p.form.IsPlain() {
		for n := 0; n < b.Size && !e.Full(); n++ {
			e.Commit(len(b.Next(e.Buffer())))
		}
		return
	}
	if p.room == nil {
		p.room = make([]byte, sequenceBytes+e.MaxLen)
	}
	for p.marked = p.marked[:0]; len(p.marked) < b.Size && !e.Full() && used <= sequenceBytes; {
		marked := b.Next(p.room[used : used : used+e.MaxLen])
		e.Commit(len(p.form.AppendStored(e.Buffer(), marked)))
		p.marked, used = append(p.marked, marked), used+len(marked)
	}
}

func (p *Program) inputOf(run *abi.Run, index int) []byte {
	if p.form.IsPlain() {
		return p.executor.Input(run)
	}
	return p.marked[index]
}

// take copies a run out of shared memory.
func (p *Program) take(run *abi.Run, index int, input []byte, o Options) *Result {
	r := &Result{Run: *run, Index: index, Input: input, TrippedAt: cfg.NoNode, Arm: o.Arm, From: o.From}
	r.Trace, r.Log = p.executor.CopyTrace(run), slices.Clone(p.executor.Compares(run))
	if r.Tripped() {
		r.TrippedAt = p.executor.TrippedAt(run)
	}
	if p.executor.FixedClock {
		r.Cycles = 0 // a campaign that must repeat decides nothing by them
	}
	return r
}
