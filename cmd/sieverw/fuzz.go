package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/cluster"
	"github.com/sieverw/sieverw/internal/tool/display"
)

var parts = []fuzzer.Part{fuzzer.Solving, fuzzer.Tokens, fuzzer.Inference, fuzzer.Structure, fuzzer.Tripping,
	fuzzer.Frontier, fuzzer.Forecast, fuzzer.Shares, fuzzer.Distance, fuzzer.Values, fuzzer.Groups}

func fuzzCommand() *cli.Command {
	return &cli.Command{
		Name: "fuzz", Usage: "run a campaign, or resume one", ArgsUsage: "-o DIR [-- OUT [ARG | @@]...]",
		Before: outliveReaders, Action: fuzz,
		Description: `@@ stands for the input file; without it, the input is standard input. With no target, the
campaign is undirected. It exits with 3 if --stop-on was given and the budget ended first.
With no program, the campaign in DIR goes on. New seeds and tokens are taken in while it runs. Examples:

   sieverw fuzz -t 0x4a10 -i seeds -o out --stop-on reach -- ./parser.sieve @@
   sieverw fuzz -t trace:asan.txt -o out -j 4 --duration 1h --stop-on crash -- ./parser.sieve --strict
   sieverw fuzz -t calls:dangerous -i seeds -o out --duration 10m -- ./parser.sieve @@
   sieverw fuzz --socket tcp:8080 -i requests -o out -- ./server.sieve --foreground
   sieverw fuzz --call 'decode(data, size, out)' -o out -- ./libcodec.sieve`,
		Flags: slices.Concat(targetFlags(), []cli.Flag{
			&cli.BoolFlag{Name: "ordered", Usage: "count the targets only when one run passes them in the order given",
				DisableDefaultText: true},
			&cli.StringFlag{Name: "input", Aliases: []string{"i"}, Usage: "start from the files in `SEEDS`"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "keep the campaign in `DIR`"},
			&cli.StringFlag{Name: "duration", Aliases: []string{"V"}, Usage: "stop after `TIME`, such as 30s"},
			&cli.Uint64Flag{Name: "runs", Aliases: []string{"E"}, Usage: "stop after `N` runs", DefaultText: "no limit"},
			&cli.StringFlag{Name: "stop-on", Usage: "stop at a `GOAL`: reach or crash"},
			&cli.Uint64Flag{Name: "seed", Aliases: []string{"s"},
				Usage: "draw from `N`; with --runs and one worker, the campaign repeats exactly", DefaultText: "random"},
			&cli.IntFlag{Name: "jobs", Aliases: []string{"j"}, Value: 1, Usage: "use `N` workers, each on one core"},
			&cli.StringFlag{Name: "executor", Value: "auto", Usage: "run inputs by `KIND`: auto, snapshot or fork"},
			&cli.StringFlag{Name: "tripwires", Value: "on", Usage: "`MODE` of direction: on, paper or off"},
			&cli.StringSliceFlag{Name: "without",
				Usage: fmt.Sprintf("leave out a `PART` of the search, to measure it: %v", parts)},
			&cli.StringSliceFlag{Name: "dictionary", Aliases: []string{"x"},
				Usage: "add the tokens of an AFL dictionary `FILE`, or FILE@LEVEL"},
			&cli.StringFlag{Name: "timeout", Usage: "take a run that lasts `TIME`, such as 100ms, for a hang",
				DefaultText: "from the seeds"},
			&cli.IntFlag{Name: "max-len", Value: fuzzer.DefaultMaxLen, Usage: "make no input longer than `N` bytes"},
			&cli.Uint64Flag{Name: "memory", Aliases: []string{"m"}, Value: fuzzer.DefaultMemory >> 20,
				Usage: "let a run use `N` MiB"},
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "give the input the file `NAME` that the program wants"},
			stdinPipeFlag(),
			&cli.StringFlag{Name: "cwd", Usage: "run the program in `DIR`, not in its scratch folder"},
			envFlag(),
			crashExitFlag(),
			&cli.StringSliceFlag{Name: "allow-write", Usage: "let the program change `PATH` too"},
			&cli.BoolFlag{Name: "allow-network", Usage: "let the program open sockets", DisableDefaultText: true},
			&cli.StringFlag{Name: "share",
				Usage: "exchange news with other machines through `STORE`: a folder or s3://BUCKET/PREFIX"},
			roleFlag(),
			&cli.StringFlag{Name: "name", Usage: "go by `NAME` in the store"},
			&cli.StringFlag{Name: "part", Usage: "aim at part `I/N` of the targets, and only watch for the others"},
			&cli.BoolFlag{Name: "total-budget", Usage: "count the folder's earlier campaigns against the budget",
				DisableDefaultText: true},
			&cli.IntFlag{Name: "slurm", Usage: "run as a Slurm job array of `N` tasks, each with -j workers",
				DefaultText: "run here"},
			sbatchFlag(),
			&cli.BoolFlag{Name: "plain", Usage: "print log lines, even on a terminal", DisableDefaultText: true},
			jsonFlag(),
		}, channelFlags()),
	}
}

// fuzzOptions reads the flags. What their values may be is for the library to say.
func fuzzOptions(c *cli.Context, command []string, moreTargets ...string) (fuzzer.Options, error) {
	o := fuzzer.Options{
		Command:        command,
		Folder:         c.String("output"),
		Seeds:          c.String("input"),
		Targets:        append(targetsOf(c), moreTargets...),
		Ordered:        c.Bool("ordered"),
		DebugFiles:     debugFilesOf(c),
		Dictionaries:   c.StringSlice("dictionary"),
		Runs:           c.Uint64("runs"),
		StopOn:         fuzzer.Goal(c.String("stop-on")),
		Seed:           rand.Uint64(),
		Workers:        c.Int("jobs"),
		Executor:       c.String("executor"),
		Tripwires:      fuzzer.Tripwires(c.String("tripwires")),
		MaxLen:         c.Int("max-len"),
		Memory:         c.Uint64("memory") << 20,
		InputName:      c.String("file"),
		StdinPipe:      c.Bool("stdin-pipe"),
		WorkFolder:     c.String("cwd"),
		Env:            c.StringSlice("env"),
		CrashExitCodes: c.IntSlice("crash-exit-code"),
		Writable:       c.StringSlice("allow-write"),
		Network:        c.Bool("allow-network"),
		Store:          c.String("share"),
		InstanceRole:   c.Bool("instance-role"),
		WorkerName:     c.String("name"),
		TotalBudget:    c.Bool("total-budget"),
	}
	ways := channelOf(c)
	o.Socket, o.InputArgs, o.InputEnv, o.InputFiles, o.Calls = ways.Socket, ways.Args, ways.Variables, ways.Files, ways.Calls
	if c.IsSet("seed") {
		o.Seed = c.Uint64("seed")
	}
	if len(command) == 0 { // the campaign's own stand, and not the defaults
		o.Executor, o.Tripwires = ifSet(c, "executor", o.Executor), ifSet(c, "tripwires", o.Tripwires)
		o.MaxLen, o.Memory = ifSet(c, "max-len", o.MaxLen), ifSet(c, "memory", o.Memory)
	}
	for _, part := range c.StringSlice("without") {
		o.Without = append(o.Without, fuzzer.Part(part))
	}
	if _, err := fmt.Sscanf(c.String("part"), "%d/%d", &o.Part, &o.Parts); c.IsSet("part") && (err != nil || o.Parts == 0) {
		return o, usage(c, "--part takes the likes of 2/8, not %q", c.String("part"))
	}
	var badDuration, badTimeout error
	o.Duration, badDuration = duration(c, "duration", time.Second)
	o.Timeout, badTimeout = duration(c, "timeout", time.Millisecond)
	return o, cmp.Or(
		badDuration, badTimeout,
		notBlank(c, "runs", "jobs", "max-len", "stop-on", "tripwires", "executor", "socket"),
		asUsage(c, o.Validate()))
}

// ifSet returns a flag's value if the user gave it, and else the zero value.
func ifSet[T any](c *cli.Context, flag string, value T) (given T) {
	if c.IsSet(flag) {
		return value
	}
	return given
}

func fuzz(c *cli.Context) error {
	o, err := fuzzOptions(c, c.Args().Slice())
	if err != nil {
		return err
	}
	if len(o.Command) == 0 && c.IsSet("slurm") {
		return usage(c, "--slurm needs the rewritten program after --")
	}
	spread := cluster.Campaign{Tasks: c.Int("slurm"), Flags: flagsBut(c, cluster.OwnFlags), Sbatch: c.StringSlice("sbatch")}
	if err := spread.Validate(); err != nil && c.IsSet("slurm") {
		return asUsage(c, err)
	}
	// A worker keeps its processor while it waits for its program, so the rest of the campaign needs one more.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), o.Workers+1))
	ctx, stop := context.WithCancel(c.Context)
	defer stop()
	shown := display.New("sieverw fuzz "+cmp.Or(text.Command(o.Command...), text.Command("-o", o.Folder)), c.Bool("plain"), stop)
	o.Progress, o.Log = shown.Progress, shown.Log
	var status *fuzzer.Status
	if c.IsSet("slurm") {
		spread.Options = o
		status, err = spread.Run(ctx)
	} else {
		status, err = fuzzer.Run(ctx, o)
	}
	shown.Close()
	if err != nil {
		return err
	}
	err = printEnd(c, status)
	if o.StopOn != "" && !status.GoalMet && ctx.Err() == nil {
		return errGoalMissed
	}
	return err
}

func printEnd(c *cli.Context, status *fuzzer.Status) error {
	lines := append([]string{display.Line(status)}, display.Stuck(status)...)
	if display.IsAudit(status) {
		const shown = 12 // of the sites that are reached, and of the others
		lines = slices.Concat(lines[:1], display.Audit(status, shown), []string{"", "to see every site: " + text.Command("sieverw", "status", c.String("output"))})
	}
	triage := text.Command("sieverw", "triage", c.String("output"))
	switch {
	case status.Crashes > 0:
		lines = append(lines, "to group the crashes: "+triage)
	case status.Unconfirmed > 0:
		lines = append(lines, "to try the unconfirmed findings again: "+triage)
	case status.Unjudged > 0:
		lines = append(lines, "the original has still to run "+text.Count(status.Unjudged, "input")+"; to do that now: "+triage)
	}
	fmt.Fprintln(os.Stderr, strings.Join(lines, "\n"))
	if c.Bool("json") {
		return printJSON(status)
	}
	return nil
}
