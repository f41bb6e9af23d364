package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/tool/cluster"
	"github.com/sieverw/sieverw/internal/tool/display"
	"github.com/sieverw/sieverw/internal/tool/slurm"
)

// What a campaign's folder holds when its workers run under Slurm.
const (
	slurmFolder   = "slurm"
	workersFolder = "workers"
	storeFile     = "store" // the store's address, in slurmFolder
)

func sbatchFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "sbatch", Usage: "pass an `OPTION`, such as --partition=long, to sbatch"}
}

// taskCommand repeats this command line for one worker of a job array.
func taskCommand(c *cli.Context, o fuzzer.Options, task, tasks int) ([]string, error) {
	self, err := os.Executable()
	words := []string{self, "fuzz"}
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		if !c.IsSet(name) || slices.Contains([]string{"slurm", "sbatch", "output", "share", "name", "seed", "json"}, name) {
			continue
		} else if _, many := flag.(*cli.StringSliceFlag); !many {
			words = append(words, fmt.Sprintf("--%s=%v", name, c.Value(name)))
		}
		for _, value := range c.StringSlice(name) {
			words = append(words, "--"+name+"="+value)
		}
	}
	return slices.Concat(words, []string{
		"--output=" + filepath.Join(o.Folder, workersFolder, strconv.Itoa(task)), "--share=" + o.Store, fmt.Sprint("--name=worker-", task),
		fmt.Sprint("--seed=", o.Seed+uint64(task)), fmt.Sprintf("--part=%d/%d", task+1, tasks), "--total-budget", "--",
	}, o.Command), err
}

// gather brings all that the store holds into the campaign's own folder. Before the job, it checks everything that the workers will need.
func gather(o fuzzer.Options) (*fuzzer.Status, error) {
	o.Gather, o.Workers, o.Duration, o.Runs, o.StopOn, o.Progress = true, 1, 0, 0, "", nil
	return fuzzer.Run(context.Background(), o)
}

// fuzzOnSlurm submits the campaign's workers, or finds those that it submitted before, and follows them.
func fuzzOnSlurm(ctx context.Context, c *cli.Context, o fuzzer.Options) (*fuzzer.Status, error) {
	o.Store = cmp.Or(o.Store, filepath.Join(o.Folder, "store"))
	array := slurm.Array{Folder: filepath.Join(o.Folder, slurmFolder), Cores: o.Workers, Options: c.StringSlice("sbatch")}
	for task := range c.Int("slurm") {
		command, err := taskCommand(c, o, task, c.Int("slurm"))
		if array.Tasks = append(array.Tasks, command); err != nil {
			return nil, err
		}
	}
	if _, err := gather(o); err != nil {
		return nil, err
	}
	id, resumed, err := array.Submit(ctx)
	store, storeErr := share.Open(o.Store)
	if err := cmp.Or(err, storeErr); err != nil {
		return nil, err
	}
	o.Log(fmt.Sprintf("%s Slurm job %s; Ctrl-C cancels it", map[bool]string{false: "submitted", true: "following"}[resumed], id))
	address, _ := filepath.Abs(o.Store)
	if share.IsBucket(o.Store) {
		address = o.Store
	}
	err = atomicfile.Write(filepath.Join(array.Folder, storeFile), []byte(address), 0o644)
	last, view := "", &cluster.View{}
	look := func() {
		if seen, err := cluster.Look(context.Background(), store, time.Now()); err == nil {
			view = seen
		}
	}
	err = cmp.Or(err, slurm.Follow(ctx, id, func(states string) bool {
		if look(); states != last {
			o.Log("tasks: " + states)
			last = states
		}
		o.Progress(&view.Status)
		return !goalMet(o.StopOn, view)
	}))
	if look(); err == nil && len(view.Members) == 0 && ctx.Err() == nil {
		err = fmt.Errorf("no worker of job %s started: %s", id, slurm.LastWords(array.Folder, 0))
	}
	gathered, gatherErr := gather(o)
	if err := cmp.Or(err, gatherErr); err != nil {
		return nil, err
	}
	status := &view.Status
	status.GoalMet, status.Running = goalMet(o.StopOn, view), false
	status.Crashes, status.Hangs, status.Findings, status.Sharing = gathered.Crashes, gathered.Hangs, gathered.Findings, gathered.Sharing
	return status, record.Write(o.Folder, record.StatusFile, status)
}

func goalMet(goal fuzzer.Goal, v *cluster.View) bool {
	return goal == fuzzer.Reach && v.Reached || goal == fuzzer.Crash && v.GoalMet
}

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "sum up a campaign's workers, and show those that went silent", ArgsUsage: "DIR|STORE", Action: showStatus,
		Description: "Examples:\n\n   sieverw status out\n   sieverw status s3://fuzzing/parser\n   sieverw status out --cancel",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "cancel", Usage: "cancel the folder's Slurm job", DisableDefaultText: true}, jsonFlag()},
	}
}

func lookAt(ctx context.Context, address string) (*cluster.View, error) {
	if stored, err := os.ReadFile(filepath.Join(address, slurmFolder, storeFile)); err == nil {
		address = string(stored)
	} else if info, err := os.Stat(filepath.Join(address, record.StatusFile)); err == nil {
		view, status := &cluster.View{}, &fuzzer.Status{}
		err = record.Read(address, record.StatusFile, status)
		view.Add(filepath.Base(address), status, time.Since(info.ModTime()))
		return view, err
	}
	store, err := share.Open(address)
	if err != nil {
		return nil, err
	}
	view, err := cluster.Look(ctx, store, time.Now())
	if err == nil && len(view.Members) == 0 {
		err = fmt.Errorf("no worker has reported to %s; name a campaign's folder, or what --share was given", address)
	}
	return view, err
}

func showStatus(c *cli.Context) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	} else if c.Bool("cancel") {
		id, live := slurm.Current(c.Context, filepath.Join(c.Args().First(), slurmFolder))
		if !live {
			return fmt.Errorf("%s has no Slurm job that is waiting or running", c.Args().First())
		}
		say("cancelling job %s", id)
		return slurm.Cancel(id)
	}
	view, err := lookAt(c.Context, c.Args().First())
	if err != nil {
		return err
	} else if c.Bool("json") {
		return printJSON(view)
	}
	say("%s", display.Line(&view.Status))
	for _, w := range view.Members {
		line := fmt.Sprintf("  %-24s %-8s %14s runs %10s/s", w.Name, w.State, text.Number(w.Runs), text.Number(int64(w.RunsPerSec)))
		if w.State == "silent" {
			line += fmt.Sprintf("  last heard %v ago", (time.Duration(w.Quiet) * time.Second).String())
		}
		say("%s", strings.TrimRight(line, " "))
	}
	return nil
}
