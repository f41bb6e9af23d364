package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/internal/tool/cluster/internal/slurm"
	"github.com/sieverw/sieverw/internal/tool/compare"
)

// Trials returns a way to run a comparison's trials as the tasks of a Slurm job, with more options for sbatch.
func Trials(sbatch []string) compare.Scheduler {
	return func(ctx context.Context, r *compare.Run) error { return runTrials(ctx, r, sbatch) }
}

func runTrials(ctx context.Context, r *compare.Run, sbatch []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	request := slurm.Request{Folder: filepath.Join(r.Folder, slurmFolder), Budget: r.TrialBudget(), Options: sbatch}
	for _, t := range r.Unfinished() {
		command := []string{self, "compare", "--output=" + r.Folder, "--trial=" + t.String(), "--", r.File}
		request.Tasks = append(request.Tasks, slurm.Task{Name: taskName(t), Command: command})
	}
	if len(request.Tasks) == 0 {
		return nil
	}
	job, err := submit(ctx, request, r.Log)
	if err != nil {
		return err
	}
	endings, err := follow(ctx, job, r.Log, func() bool { return true })
	if err != nil {
		return err
	}
	faults := trialFaults(r.Unfinished(), endings)
	if len(faults) > 0 && ctx.Err() != nil {
		return ctx.Err()
	}
	return faultsError(job, faults)
}

func taskName(t compare.Trial) string { return "trial " + t.String() }

func trialFaults(unfinished []compare.Trial, endings []slurm.Ending) (faults []string) {
	for _, t := range unfinished {
		i := slices.IndexFunc(endings, func(e slurm.Ending) bool { return e.Task == taskName(t) })
		if i < 0 {
			faults = append(faults, taskName(t)+" was added after the job was submitted; the same command runs it")
		} else {
			faults = append(faults, endings[i].Fault())
		}
	}
	return faults
}
