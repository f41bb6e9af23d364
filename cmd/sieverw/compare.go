package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/compare"
	"github.com/sieverw/sieverw/internal/tool/slurm"
)

func compareCommand() *cli.Command {
	return &cli.Command{
		Name: "compare", Usage: "measure sieverw against AFL++ on source builds", ArgsUsage: "EXPERIMENT.toml", Before: outliveReaders, Action: compareFuzzers,
		Description: "The same command goes on with a comparison that was stopped. Example:\n\n   sieverw compare examples/parsers/speed.toml -o results -j 2",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "comparison", Usage: "keep builds, trials and results in `DIR`"},
			&cli.IntFlag{Name: "jobs", Aliases: []string{"j"}, Value: 1, Usage: "run `N` trials at once, each on a core of its own"},
			&cli.BoolFlag{Name: "slurm", Usage: "run the trials as a Slurm job array", DisableDefaultText: true},
			sbatchFlag(),
			&cli.StringFlag{Name: "trial", Usage: "run only the trial `NAME`, with the builds that are there, as a task of a job does"},
			jsonFlag(),
		},
	}
}

func compareFuzzers(c *cli.Context) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	} else if c.Int("jobs") < 1 {
		return usage(c, "-j takes a number above 0")
	}
	experiment, err := compare.Load(c.Args().First())
	if err != nil {
		return err
	}
	r := &compare.Run{Experiment: experiment, Log: func(line string) { fmt.Fprintln(os.Stderr, text.Safe(line)) }}
	if r.Folder, err = filepath.Abs(c.String("output")); err != nil {
		return err
	} else if c.IsSet("trial") {
		return r.RunAll(c.Context, slices.DeleteFunc(r.All(), func(t compare.Trial) bool { return t.String() != c.String("trial") }), 1)
	}
	folder, err := corpus.Lock(r.Folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err = r.Prepare(c.Context); err == nil && c.Bool("slurm") {
		err = compareOnSlurm(c, r)
	} else if err == nil {
		err = r.RunAll(c.Context, r.All(), c.Int("jobs"))
	}
	if err != nil {
		return err
	}
	summary, err := r.Summarise()
	if err != nil {
		return err
	} else if c.Bool("json") {
		return cmp.Or(summary.Write(r.Folder), printJSON(summary))
	}
	fmt.Print(summary.Markdown())
	return summary.Write(r.Folder)
}

func compareOnSlurm(c *cli.Context, r *compare.Run) error {
	self, err := os.Executable()
	array := slurm.Array{Folder: filepath.Join(r.Folder, slurmFolder), Options: c.StringSlice("sbatch")}
	trials := slices.DeleteFunc(r.All(), func(t compare.Trial) bool { return r.Result(t) != nil })
	for _, t := range trials {
		array.Tasks = append(array.Tasks, []string{self, "compare", "--output=" + r.Folder, "--trial=" + t.String(), "--", c.Args().First()})
	}
	if err != nil || len(trials) == 0 {
		return err
	}
	id, _, err := array.Submit(c.Context)
	if err != nil {
		return err
	}
	last := ""
	err = slurm.Follow(c.Context, id, func(states string) bool {
		if states != last {
			r.Log("Slurm job " + id + ": " + states)
		}
		last = states
		return true
	})
	if i := slices.IndexFunc(trials, func(t compare.Trial) bool { return r.Result(t) == nil }); i >= 0 {
		return cmp.Or(err, c.Err(), fmt.Errorf("trial %v did not finish: %s; see %s", trials[i], slurm.LastWords(array.Folder, i), array.Folder))
	}
	return err
}
