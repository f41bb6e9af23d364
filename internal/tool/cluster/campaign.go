package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/tool/cluster/internal/slurm"
)

// Campaign is a campaign whose workers are the tasks of a Slurm job. Its Progress and Log must be set.
type Campaign struct {
	fuzzer.Options
	Tasks  int
	Flags  []string // of "sieverw fuzz", which every task gets; none of them is in OwnFlags
	Sbatch []string // more options for sbatch
}

// OwnFlags are the flags of "sieverw fuzz" that a task does not get as the user gave them.
var OwnFlags = []string{"slurm", "sbatch", "output", "share", "name", "seed", "part", "total-budget", "json"}

// maxTasks is above what one store serves.
const maxTasks = 100_000

// Validate says what is wrong with the campaign's settings, in the words of the command line.
func (c Campaign) Validate() error {
	if c.Tasks < 1 || c.Tasks > maxTasks {
		return fmt.Errorf("--slurm takes the number of tasks, from 1 to %d", maxTasks)
	}
	return nil
}

// Run submits the workers, or finds those that were submitted before, and follows them.
// What they found is gathered into the campaign's folder, also when some of them failed.
func (c Campaign) Run(ctx context.Context) (*fuzzer.Status, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c.Store = cmp.Or(c.Store, filepath.Join(c.Folder, "store"))
	// This checks everything that the workers will need, before any waits in a queue.
	if _, err := c.gather(ctx); err != nil {
		return nil, err
	}
	store, err := share.Open(share.Access{Address: c.Store, InstanceRole: c.InstanceRole})
	if err != nil {
		return nil, err
	}
	job, err := c.submit(ctx)
	if err != nil {
		return nil, err
	}
	watch := watcher{store: store, view: &View{}}
	endings, jobErr := follow(ctx, job, c.Log, func() bool {
		c.Progress(&watch.look().Status)
		return !c.goalMet(watch.view)
	})
	view := watch.look()
	if jobErr == nil && ctx.Err() == nil {
		jobErr = c.verdict(job, endings, view)
	}
	gathered, err := c.gather(context.WithoutCancel(ctx))
	if err != nil {
		return nil, errors.Join(jobErr, err)
	}
	gathered.UnconfirmedSaved, err = c.keepLeftovers()
	if err != nil {
		return nil, errors.Join(jobErr, err)
	}
	status := c.sum(view, gathered)
	if jobErr != nil && len(view.Members) > 0 {
		c.Log(fmt.Sprintf("what the workers found is in %s: %s", text.Safe(c.Folder), text.Count(status.Crashes, "crash")))
	}
	return status, errors.Join(jobErr, record.Write(c.Folder, record.StatusFile, status))
}

// gather brings all that the store holds into the campaign's own folder.
func (c Campaign) gather(ctx context.Context) (*fuzzer.Status, error) {
	o := c.Options
	o.Gather, o.Workers = true, 1
	o.Duration, o.Runs, o.StopOn, o.Progress = 0, 0, "", nil
	return fuzzer.Run(ctx, o)
}

func (c Campaign) submit(ctx context.Context) (*slurm.Job, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	request := slurm.Request{Folder: filepath.Join(c.Folder, slurmFolder), Cores: c.Workers, Budget: c.Duration,
		Options: c.Sbatch}
	for task := range c.Tasks {
		own := []string{
			"--output=" + c.workerFolder(task), "--share=" + c.Store, "--name=" + workerName(task),
			fmt.Sprint("--seed=", c.Seed+uint64(task)), fmt.Sprintf("--part=%d/%d", task+1, c.Tasks), "--total-budget",
		}
		command := slices.Concat([]string{self, "fuzz"}, c.Flags, own, []string{"--"}, c.Command)
		request.Tasks = append(request.Tasks, slurm.Task{Name: workerName(task), Command: command})
	}
	if err := c.noteStore(request.Folder); err != nil {
		return nil, err
	}
	return submit(ctx, request, c.Log)
}

// noteStore lets "sieverw status" find the store from the campaign's folder.
func (c Campaign) noteStore(folder string) error {
	address := c.Store
	if absolute, err := filepath.Abs(address); err == nil && !share.IsBucket(address) {
		address = absolute
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, storeFile), []byte(address), 0o644)
}

func workerName(task int) string { return fmt.Sprint("worker-", task) }

func (c Campaign) workerFolder(task int) string {
	return filepath.Join(c.Folder, workersFolder, strconv.Itoa(task))
}

func (c Campaign) goalMet(v *View) bool {
	return c.StopOn == fuzzer.Reach && v.Reached || c.StopOn == fuzzer.Crash && v.GoalMet
}

// verdict is an error if the job searched less than it was asked to, and no one wanted that.
func (c Campaign) verdict(job *slurm.Job, endings []slurm.Ending, view *View) error {
	if c.goalMet(view) || job.WasCancelled() && len(view.Members) > 0 {
		return nil
	}
	var faults []string
	for task, ending := range endings {
		if !c.didItsPart(task, ending) {
			faults = append(faults, ending.Fault())
		}
	}
	return faultsError(job, faults)
}

// didItsPart goes by the worker's status as well as by Slurm's word, because a worker that misses its goal exits with 3,
// and one that is stopped at the time limit exits with 0.
func (c Campaign) didItsPart(task int, ending slurm.Ending) bool {
	if ending.Completed() {
		return true
	}
	var s fuzzer.Status
	if record.Read(c.workerFolder(task), record.StatusFile, &s) != nil || s.Running {
		return false
	}
	if c.Duration == 0 && c.Runs == 0 { // only a cancellation can end it
		return s.GoalMet || ending.Started && (ending.Cancelled() || ending.Forgotten())
	}
	return s.GoalMet || c.Duration > 0 && s.Seconds >= c.Duration.Seconds() || c.Runs > 0 && s.Runs >= c.Runs
}

// sum gives the workers' counts, with the findings as they lie in the campaign's own folder.
func (c Campaign) sum(view *View, gathered *fuzzer.Status) *fuzzer.Status {
	status := view.Status
	if len(view.Members) == 0 {
		status = *gathered
	}
	status.GoalMet, status.Running = c.goalMet(view), false
	status.Crashes, status.Hangs, status.Findings = gathered.Crashes, gathered.Hangs, gathered.Findings
	status.UnconfirmedSaved = gathered.UnconfirmedSaved
	status.Unconfirmed = max(status.Unconfirmed, gathered.Unconfirmed, gathered.UnconfirmedSaved)
	status.Judged, status.Unjudged, status.FirstUnjudged = gathered.Judged, gathered.Unjudged, gathered.FirstUnjudged
	status.Sharing = gathered.Sharing
	return &status
}

// watcher keeps the last view that a store gave.
type watcher struct {
	store share.Store
	view  *View
}

// storePatience keeps a store that does not answer from holding up the following of the job.
const storePatience = time.Minute

func (w *watcher) look() *View {
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	if view, err := look(ctx, w.store, time.Now()); err == nil {
		w.view = view
	}
	return w.view
}
