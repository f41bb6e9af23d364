// Package fuzzer runs a campaign: it mutates inputs, runs them under tripwires, and keeps what they find.
//
// A campaign is in INIT while it runs its seeds, in EXP while no known path leads to a target, and then in FUZZ.
// This package checks the options, wires the pieces under internal together, and reports on them.
package fuzzer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// Run runs or resumes a campaign until its goal or its budget is met, or ctx is done.
// Everything is saved when it returns.
func Run(ctx context.Context, o Options) (*Status, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if o.Duration > 0 {
		defer time.AfterFunc(o.Duration, stop).Stop()
	}
	c, err := openCampaign(ctx, o, stop)
	if err != nil {
		return nil, err
	}
	defer c.folder.close()
	if o.Duration > 0 && o.TotalBudget {
		defer time.AfterFunc(c.timeLeft(), stop).Stop()
	}

	context.AfterFunc(ctx, c.budget.Close)

	c.neighbours.Collect()
	progress := newProgress(c)
	helping, dismiss := context.WithCancel(context.Background())
	defer dismiss()
	var workers, helpers errgroup.Group
	for index := range c.options.Workers {
		workers.Go(task(stop, func() error { return runWorker(ctx, c, index, progress) }))
	}
	helpers.Go(task(stop, func() error { return progress.report(helping) }))
	helpers.Go(task(stop, func() error { return trade(helping, c) }))
	helpers.Go(task(stop, func() error { return c.steering.watch(helping) }))
	err = workers.Wait()
	dismiss()
	err = cmp.Or(err, helpers.Wait())

	status, saveErr := progress.finish()
	c.store.Leave()
	return status, cmp.Or(err, saveErr, c.folder.copier.finish())
}

// task makes one of a campaign's goroutines. If it fails or panics, the others stop, and what they have is saved.
func task(stop func(), work func() error) func() error {
	return func() error {
		err := parallel.Catch(work)
		if err != nil {
			stop()
		}
		return err
	}
}

// failure returns an error unless it only says that the campaign is over.
func failure(err error) error {
	if errors.Is(err, runner.ErrSpent) || errors.Is(err, executor.ErrInterrupted) {
		return nil
	}
	return err
}

// trade exchanges news with the store, and with AFL++ instances in the same folder, beside the workers.
func trade(ctx context.Context, c *campaign) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(exchange.Period):
			c.neighbours.Collect()
			c.store.Trade(ctx)
		}
	}
}
