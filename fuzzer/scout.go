package fuzzer

import (
	"context"

	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// scoutSlowness is how many times a run's timeout the scout allows, as its runs give way to all others.
const scoutSlowness = 10

// scout lets the judge see the queue in time that nothing else on the machine wants, until ctx is done.
func scout(ctx context.Context, c *campaign) error {
	// Its timing cannot repeat, and a second process may disturb a program that has files or ports outside its
	// scratch folder.
	o := &c.options
	if o.repeats() || c.subject.invocation.OutsideInput() != "" || o.WorkFolder != "" || len(o.Writable) > 0 || o.Network {
		return nil
	}
	limits, ok := c.seeded.wait()
	if !ok {
		return nil
	}
	workspace, err := executor.NewWorkspace(c.subject.invocation, c.folder.scratch(o.Workers))
	if err != nil {
		return err
	}
	defer workspace.Remove()
	workspace.Background = true
	judge := trace.NewJudge(c.subject.program, workspace)
	defer judge.Close()
	defer context.AfterFunc(ctx, judge.Interrupt)()
	finding.Scout{Backlog: c.backlog, Judge: judge, Timeout: scoutSlowness * limits.Run, MaxLen: o.MaxLen}.Run(ctx)
	return nil
}
