package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/cluster"
	"github.com/sieverw/sieverw/internal/tool/compare"
)

func compareCommand() *cli.Command {
	return &cli.Command{
		Name: "compare", Usage: "measure sieverw against AFL++ on source builds", ArgsUsage: "EXPERIMENT.toml",
		Before: outliveReaders, Action: compareFuzzers,
		Description: `The same command goes on with a comparison that was stopped. Example:

   sieverw compare examples/parsers/speed.toml -o results -j 2`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "comparison",
				Usage: "keep builds, trials and results in `DIR`"},
			&cli.IntFlag{Name: "jobs", Aliases: []string{"j"}, Value: 1,
				Usage: "run `N` trials at once, each on a core of its own"},
			&cli.BoolFlag{Name: "slurm", Usage: "run the trials as a Slurm job array", DisableDefaultText: true},
			sbatchFlag(),
			&cli.StringFlag{Name: "trial",
				Usage: "run only the trial `NAME`, with the builds that are there, as a task of a job does"},
			jsonFlag(),
		},
	}
}

func compareFuzzers(c *cli.Context) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	}
	o := compare.Options{
		File: c.Args().First(), Folder: c.String("output"), Jobs: c.Int("jobs"),
		Log: func(line string) { fmt.Fprintln(os.Stderr, text.Safe(line)) },
	}
	if err := o.Validate(); err != nil {
		return asUsage(c, err)
	}
	if c.IsSet("trial") {
		return compare.RunTrial(c.Context, o, c.String("trial"))
	}
	if c.Bool("slurm") {
		o.Scheduler = cluster.Trials(c.StringSlice("sbatch"))
	}
	summary, err := compare.Compare(c.Context, o)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(summary)
	}
	fmt.Print(summary.Markdown())
	return nil
}
