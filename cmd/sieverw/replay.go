package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

const sessionArgs = "INPUT [-- OUT [ARG | @@]...]"

func envFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "env", KeepSpace: true, Usage: "set `NAME=VALUE` for the program; a campaign keeps it"}
}

func crashExitFlag() cli.Flag {
	return &cli.IntSliceFlag{Name: "crash-exit-code", Usage: "take a run that exits with status `N` for a crash"}
}

func stdinPipeFlag() cli.Flag {
	return &cli.BoolFlag{Name: "stdin-pipe", Usage: "make standard input a pipe, not a file", DefaultText: "if the program needs one"}
}

func callFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "call", KeepSpace: true, Usage: "make a `CALL` in each run, such as 'p = open(3)' or 'feed(p, data, size)'"}
}

// channelFlags are the ways in beside the input file.
func channelFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "socket", Usage: "send the input as messages to `PLACE`: tcp:PORT, udp:PORT or unix:PATH"},
		&cli.IntSliceFlag{Name: "input-arg", Usage: "make argument `N` a part of the input; its text is the seed"},
		&cli.StringSliceFlag{Name: "input-env", Usage: "make the variable `NAME` a part of the input"},
		&cli.StringSliceFlag{Name: "input-file", Usage: "make the file at `PATH` a part of the input; - is standard input"},
		callFlag(),
	}
}

func channelOf(c *cli.Context) channel.Flags {
	return channel.Flags{
		Socket: c.String("socket"), Args: c.IntSlice("input-arg"), Variables: c.StringSlice("input-env"),
		Files: c.StringSlice("input-file"), Calls: c.StringSlice("call"),
	}
}

func sessionFlags() []cli.Flag {
	return append(slices.Concat(targetFlags(), channelFlags()),
		&cli.StringFlag{Name: "campaign", Aliases: []string{"c"},
			Usage: "run the program as the campaign in `DIR` did", DefaultText: "the one that holds INPUT"},
		&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "give the input the file `NAME` that the program wants"},
		&cli.StringFlag{Name: "timeout", Value: "3s", Usage: "end a run after `TIME`"},
		stdinPipeFlag(), envFlag(), crashExitFlag(), jsonFlag())
}

// openSession starts the program that the command line names, or else that of the input's campaign.
func openSession(c *cli.Context) (*replay.Session, error) {
	if c.NArg() == 0 {
		return nil, usage(c, "%s takes %s", c.Command.Name, sessionArgs)
	}
	timeout, err := duration(c, "timeout", time.Millisecond)
	if err != nil {
		return nil, err
	}
	specs := targetsOf(c)
	request := replay.Request{
		Input: c.Args().First(), Command: c.Args().Tail(), InputName: c.String("file"), Campaign: c.String("campaign"),
		Targets: specs, DebugFiles: debugFilesOf(c), Timeout: timeout,
		Env: c.StringSlice("env"), CrashExits: c.IntSlice("crash-exit-code"), StdinPipe: c.Bool("stdin-pipe"), Channel: channelOf(c),
	}
	if err := request.Validate(); err != nil {
		return nil, usage(c, "%v", err)
	}
	s, err := replay.Open(request)
	if errors.Is(err, replay.ErrNoProgram) {
		return nil, usage(c, "%v", err)
	}
	if err == nil {
		s.Tell = func(news string) { fmt.Fprintln(os.Stderr, text.Safe(news)) }
	}
	return s, err
}

func replayCommand() *cli.Command {
	return &cli.Command{
		Name: "replay", Usage: "run one input, and say what it reaches or where it trips", ArgsUsage: sessionArgs, Action: replayInput,
		Description: `An input from a campaign's folder needs nothing more. Examples:

   sieverw replay out/default/crashes/id:000000* --gdb
   sieverw replay sample.xml -t 0x4a10 -- ./parser.sieve @@`,
		Flags: append(sessionFlags(),
			&cli.StringFlag{Name: "output", Usage: "save what the run prints and writes in the new folder `DIR`"},
			&cli.BoolFlag{Name: "gdb", Usage: "run the original under gdb, outside the sandbox", DisableDefaultText: true}),
	}
}

func replayInput(c *cli.Context) error {
	if c.IsSet("output") {
		if err := checkOutputFlag(c); err != nil {
			return err
		}
	}
	s, err := openSession(c)
	if err != nil {
		return err
	}
	defer s.Close()
	input, err := s.Read(c.Args().First())
	if err != nil {
		return err
	}
	result, err := s.Explain(input)
	if err == nil && c.IsSet("output") {
		result.Output, err = s.SaveOutput(input, c.String("output"))
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(result)
	}
	printResult(s.Targets, result)
	if c.Bool("gdb") {
		return s.Debug(input, result)
	}
	return nil
}

func printResult(targets []target.Target, result *replay.Result) {
	const fewTargets = 16 // of more, only those that are reached have a line
	for _, t := range targets {
		if slices.Contains(result.Reached, t.Name) {
			say("reached %s", t.Name)
		} else if len(targets) <= fewTargets {
			say("did not reach %s", t.Name)
		}
	}
	if missed := len(targets) - len(result.Reached); len(targets) > fewTargets && missed > 0 {
		say("did not reach %s", text.Count(missed, "other target"))
	}
	if result.Conversation != nil {
		printConversation(result.Conversation)
	}
	if result.TrippedAt != "" {
		say("a campaign trips it at %s", result.TrippedAt)
	}
	say("%s", describeEnd(result))
	if result.Crash != nil {
		printCrash(result.Crash)
	}
	printRefusals(result, "  ")
	if result.Output != nil {
		printOutput(result.Output)
	}
}

func printConversation(said *peer.Conversation) {
	const shown = 400 // bytes of a turn; the rest are in the JSON
	if !said.Met {
		say("the program never took the connection")
	}
	for _, turn := range said.Turns {
		more := ""
		if len(turn.Data) > shown {
			more = " and " + text.Count(len(turn.Data)-shown, "more byte")
		}
		say("%-8s %+q%s", turn.From+":", turn.Data[:min(len(turn.Data), shown)], more)
	}
	if said.Cut {
		say("the program said more, which was left out")
	}
}

func checkOutputFlag(c *cli.Context) error {
	if c.String("output") == "" {
		return usage(c, "--output takes the name of a new folder")
	}
	return replay.CheckOutputFolder(c.String("output"))
}

func printOutput(output *replay.SavedOutput) {
	const shown = 20 // the rest are in the JSON
	say("its output is in %s:", output.Folder)
	for _, file := range output.Files[:min(len(output.Files), shown)] {
		switch file.Kind {
		case "file":
			say("  %q, %d bytes", file.Path, file.Size)
		case "folder":
			say("  %q, a folder", file.Path)
		case "link":
			say("  %q, a link to %q, which was not made", file.Path, file.Target)
		default:
			say("  %q, a %s, which was not made", file.Path, file.Kind)
		}
	}
	if len(output.Files) > shown {
		say("  and %d more", len(output.Files)-shown)
	}
	if output.Cut {
		say("  there was more, which was left out")
	}
}

func describeEnd(result *replay.Result) string {
	switch {
	case result.Crash != nil:
		return "crash: " + result.Crash.Title()
	case result.Idle:
		return "it read its input, and then only waited"
	case result.KilledBy != "":
		return "killed by " + result.KilledBy + ", which is no crash"
	case result.Outcome == "exit":
		return fmt.Sprintf("exit status %d", result.Exit)
	}
	return "ended by the limit: " + result.Outcome
}

func printRefusals(result *replay.Result, indent string) {
	if len(result.Refused) > 0 {
		say("%scontainment refused it %s; see --allow-write and --allow-network", indent, strings.Join(result.Refused, ", "))
	}
	if result.Warning != "" {
		say("%swarning: %s", indent, result.Warning)
	}
	if result.OverLimit {
		say("%sit allocates more than the memory limit, which a campaign refuses; see -m", indent)
	}
}

func printCrash(crash *trace.Crash) {
	switch {
	case crash.Heap != nil:
		say("  %s", crash.Heap.Access)
	case crash.Message != "":
		say("  it said: %s", crash.Message)
	case len(crash.Stack) == 0:
		say("  there is no stack, as the crash did not repeat under a tracer")
	case crash.Kind == "SIGSEGV" || crash.Kind == "SIGBUS":
		say("  %s", crash.BadAccess())
	}
	if crash.Instruction != "" {
		say("  at %s", crash.Instruction)
	}
	for _, line := range crash.Registers.Lines() {
		say("    %s", line)
	}
	printStack("", crash.Stack)
	if crash.Heap != nil {
		printStack("allocated at", crash.Heap.Allocated)
		printStack("freed at", crash.Heap.Freed)
	}
}

func printStack(title string, stack []trace.Frame) {
	const shown = 16 // the rest are in the JSON
	if len(stack) > 0 && title != "" {
		say("  %s", title)
	}
	for i, frame := range stack[:min(len(stack), shown)] {
		say("    #%-2d %s", i, frame)
	}
}
