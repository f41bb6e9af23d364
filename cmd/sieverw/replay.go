package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

const sessionArgs = "INPUT [-- OUT [ARG | @@]...]"

func sessionFlags() []cli.Flag {
	return append(targetFlags(),
		&cli.StringFlag{Name: "campaign", Aliases: []string{"c"}, Usage: "run the program as the campaign in `DIR` did", DefaultText: "the one that holds INPUT"},
		&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "give the input the file `NAME` that the program wants"},
		&cli.StringFlag{Name: "timeout", Value: "3s", Usage: "end a run after `TIME`"},
		jsonFlag())
}

// campaignOf returns the campaign's folder that holds a path, or "".
func campaignOf(path string) string {
	path, _ = filepath.Abs(path)
	for range 4 {
		if _, err := os.Stat(filepath.Join(path, record.CampaignFile)); err == nil {
			return path
		}
		path = filepath.Dir(path)
	}
	return ""
}

// openSession starts the program that the command line names, or else that of the input's campaign.
func openSession(c *cli.Context) (s *replay.Session, edges []cfg.Edge, err error) {
	if c.NArg() == 0 {
		return nil, nil, usage(c, "%s takes %s", c.Command.Name, sessionArgs)
	} else if _, err := os.Stat(c.Args().First()); err != nil {
		return nil, nil, fmt.Errorf("cannot read the input %s: %s; check the path", c.Args().First(), corpus.Cause(err))
	}
	timeout, err := duration(c, "timeout", time.Millisecond)
	specs, specErr := targetsOf(c)
	if err := cmp.Or(err, specErr); err != nil {
		return nil, nil, err
	}
	var p *program.Program
	campaign, command := &record.Campaign{}, c.Args().Tail()
	if folder := cmp.Or(c.String("campaign"), campaignOf(c.Args().First())); len(command) > 0 {
		if p, err = program.Open(command[0]); err == nil {
			campaign.Invocation = executor.Invocation{
				Name: p.Modules[0].Path, Args: command[1:], InputName: c.String("file"), Policy: sandbox.Policy{Memory: fuzzer.DefaultMemory},
			}.Anchored()
		}
	} else if folder == "" {
		return nil, nil, usage(c, "the input is in no campaign's folder, so name the rewritten program after --")
	} else if campaign, p, err = record.Open(folder); err == nil {
		edges, _ = record.ReadKnowledge(folder, p)
	}
	if err != nil {
		return nil, nil, err
	}
	targets, err := target.Resolve(p, specs, debugFilesOf(c)...)
	if err != nil {
		return nil, nil, err
	} else if len(specs) == 0 {
		targets = target.Restore(p, campaign.Targets)
	}
	s, err = replay.Start(p, campaign.Invocation, targets, timeout)
	return s, edges, err
}

func replayCommand() *cli.Command {
	return &cli.Command{
		Name: "replay", Usage: "run one input, and say what it reaches or where it trips", ArgsUsage: sessionArgs, Action: replayInput,
		Description: `An input from a campaign's folder needs nothing more. Examples:

   sieverw replay out/default/crashes/id:000000* --gdb
   sieverw replay sample.xml -t 0x4a10 -- ./parser.sieve @@`,
		Flags: append(sessionFlags(), &cli.BoolFlag{Name: "gdb", Usage: "run the original under gdb, outside the sandbox", DisableDefaultText: true}),
	}
}

func replayInput(c *cli.Context) error {
	s, edges, err := openSession(c)
	if err != nil {
		return err
	}
	defer s.Close()
	input, err := os.ReadFile(c.Args().First())
	if err != nil {
		return fmt.Errorf("%w; name one input file", err)
	}
	result, err := s.Explain(input, edges)
	if err != nil {
		return err
	} else if c.Bool("json") {
		return printJSON(result)
	}
	for _, t := range s.Targets {
		if slices.Contains(result.Reached, t.Name) {
			say("reached %s", t.Name)
		} else {
			say("did not reach %s", t.Name)
		}
	}
	if result.TrippedAt != "" {
		say("a campaign trips it at %s", result.TrippedAt)
	}
	if result.Crash != nil {
		say("crash: %s", result.Crash.Title())
		printCrash(result.Crash)
	} else if result.Outcome == "exit" {
		say("exit status %d", result.Exit)
	} else {
		say("ended by the limit: %s", result.Outcome)
	}
	if c.Bool("gdb") {
		return underGDB(s, input, result)
	}
	return nil
}

func printCrash(crash *trace.Crash) {
	const shown = 16
	frames := func(title string, stack []trace.Frame) {
		if len(stack) > 0 && title != "" {
			say("  %s", title)
		}
		for i, frame := range stack[:min(len(stack), shown)] {
			say("    #%-2d %s", i, frame)
		}
	}
	if crash.Heap != nil {
		say("  %s", crash.Heap.Access)
	} else if crash.Message != "" {
		say("  it said: %s", crash.Message)
	} else if crash.Kind == "SIGSEGV" || crash.Kind == "SIGBUS" {
		say("  bad address %v", crash.Address)
	}
	if frames("", crash.Stack); crash.Heap != nil {
		frames("allocated at", crash.Heap.Allocated)
		frames("freed at", crash.Heap.Freed)
	}
}

func underGDB(s *replay.Session, input []byte, result *replay.Result) error {
	w := s.Executor.Workspace
	build := cmp.Or(s.Judge.Original(), s.Program.Modules[0].File)
	if result.Crash != nil && result.Crash.Heap != nil {
		build = s.Program.Modules[0].File
	}
	start := "run " + text.Command(w.ArgsFor(w.Input)...)
	if w.UsesStdin {
		start += " < " + text.Quote(w.Input)
	}
	gdb := exec.Command("gdb", "-q", "-ex", strings.TrimSpace(start), "-ex", "backtrace 16", build)
	gdb.Dir, gdb.Stdin, gdb.Stdout, gdb.Stderr = w.Process(build).Dir, os.Stdin, os.Stdout, os.Stderr
	if gdb.Err != nil {
		return fmt.Errorf("%w; install the package gdb", gdb.Err)
	}
	return cmp.Or(w.Reset(input), gdb.Run())
}
