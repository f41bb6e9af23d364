// Package cluster spreads a campaign or a comparison over a Slurm cluster, and gives one view of workers on many machines.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/tool/cluster/internal/slurm"
)

// What a campaign's or a comparison's folder holds when its work runs under Slurm.
const (
	slurmFolder   = "slurm"
	workersFolder = "workers"
	storeFile     = "store" // the store's address, in slurmFolder
)

// Cancel cancels the job that works for a folder, and returns its id.
func Cancel(folder string) (string, error) {
	job, live, err := slurm.Last(filepath.Join(folder, slurmFolder))
	if err != nil {
		return "", fmt.Errorf("%w; nothing was cancelled", err)
	}
	if !live {
		return "", fmt.Errorf("%s has no Slurm job that is waiting or running", folder)
	}
	return job.String(), job.Cancel()
}

// submit submits a job, or finds the one that was submitted before, and says which.
func submit(ctx context.Context, request slurm.Request, log func(string)) (*slurm.Job, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	job, resumed, err := request.Submit()
	if err != nil {
		return nil, err
	}
	verb := "submitted"
	if resumed {
		verb = "following"
	}
	log(fmt.Sprintf("%s Slurm job %v; Ctrl-C cancels it", verb, job))
	return job, nil
}

// follow is Job.Follow that logs each change in the tasks' states.
func follow(ctx context.Context, job *slurm.Job, log func(string), goOn func() bool) ([]slurm.Ending, error) {
	last := ""
	return job.Follow(ctx, func(states string) bool {
		if states != last {
			log("tasks: " + states)
		}
		last = states
		return goOn()
	})
}

// faultsError makes one error, or none, of what went wrong with tasks.
func faultsError(job *slurm.Job, faults []string) error {
	const shown = 3
	if len(faults) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("Slurm job %v left work undone:", job)}
	lines = append(lines, faults[:min(len(faults), shown)]...)
	if len(faults) > shown {
		lines = append(lines, fmt.Sprintf("and %d more tasks did not finish", len(faults)-shown))
	}
	return errors.New(strings.Join(lines, "\n  "))
}
