package fuzzer

import (
	"sync"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// annex is a second executor and judge, in a scratch folder of their own, where trials go on beside a worker's search.
// It is opened when it is first needed, and is bound to no core. Its methods do nothing on a nil annex.
type annex struct {
	campaign *campaign
	model    *executor.Executor // the worker's
	scratch  string

	mutex       sync.Mutex
	interrupted bool
	executor    *executor.Executor // nil until it is opened
	judge       *trace.Judge
}

// hasAnnexes is false if the order of events must repeat, or if two runs at once could meet in a file or at a port.
func hasAnnexes(o *Options) bool { return !o.repeats() && len(o.Writable) == 0 && !o.Network }

func newAnnex(c *campaign, model *executor.Executor, scratch string) *annex {
	return &annex{campaign: c, model: model, scratch: scratch}
}

func (a *annex) opener() finding.Annex {
	if a == nil {
		return nil
	}
	return a.open
}

func (a *annex) open() (finding.Room, error) {
	s := a.campaign.subject
	invocation := a.model.Workspace.Invocation // with what the worker has learned at the start
	invocation.Policy = s.invocation.Policy
	workspace, err := executor.NewWorkspace(invocation, a.scratch)
	if err != nil {
		return finding.Room{}, err
	}
	config := a.model.Config
	config.Workspace, config.KeepsProcessor = workspace, false
	e, err := executor.New(config)
	if err != nil {
		workspace.Remove()
		return finding.Room{}, err
	}
	e.SetHooks(hooks.ForTargets(s.targets).Blocks())
	judge := trace.NewJudge(s.program, workspace)
	a.keep(e, judge)
	runs := runner.NewMeter(runner.NewProgram(e), &clock.Virtual{}, &runner.Budget{}, runner.Limits{})
	return finding.Room{Runs: runs, Judge: markedJudge{judge, s.form}}, e.Start(s.middleSeed())
}

func (a *annex) keep(e *executor.Executor, judge *trace.Judge) {
	a.mutex.Lock()
	a.executor, a.judge = e, judge
	late := a.interrupted
	a.mutex.Unlock()
	if late {
		a.interrupt()
	}
}

// interrupt ends the run in progress, and makes every later one fail. Any goroutine may call it.
func (a *annex) interrupt() {
	if a == nil {
		return
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.interrupted = true
	if a.executor != nil {
		a.executor.Interrupt()
		a.judge.Interrupt()
	}
}

// close must wait until no trial goes on.
func (a *annex) close() {
	if a == nil || a.executor == nil {
		return
	}
	a.judge.Close()
	a.executor.Close()
	a.executor.Workspace.Remove()
}
