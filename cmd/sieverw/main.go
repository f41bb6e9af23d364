// Command sieverw is a directed fuzzer for x86-64 Linux programs that have no source.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/base/text"
)

// version is set by the Makefile. "go install" leaves it to the build information.
var version string

// Exit codes.
const (
	exitDone = iota
	exitError
	exitUsage
	exitGoalMissed
	exitRanked
)

// usageError is a mistake on the command line.
type usageError struct{ error }

func usage(c *cli.Context, format string, args ...any) error {
	command := "sieverw"
	if c.Command != nil && c.Command.Name != command {
		command += " " + c.Command.Name
	}
	return usageError{fmt.Errorf(`%s; see "%s --help"`, fmt.Sprintf(format, args...), command)}
}

// asUsage makes what a library says of its options a mistake on the command line.
func asUsage(c *cli.Context, err error) error {
	if err == nil {
		return nil
	}
	return usage(c, "%v", err)
}

var errGoalMissed = errors.New("the budget ended before the goal was met")

// errRanked is wrapped by the error of triage --fail-on.
var errRanked = errors.New("a finding ranks")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	code := run(ctx, newApp(), os.Args, os.Stderr)
	stop()
	os.Exit(code)
}

// stopSignals lists the signals on which a command saves its work and ends. A hang-up that nohup ignored stays ignored.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// outliveReaders keeps a long command going when the reader of its log has gone.
// SIGPIPE is caught rather than ignored, because the programs that it starts would inherit the ignoring.
func outliveReaders(*cli.Context) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return nil
}

// run runs a command line, and turns the way it ends into a message and an exit code.
func run(ctx context.Context, app *cli.App, args []string, stderr io.Writer) int {
	err := parallel.Catch(func() error { return app.RunContext(ctx, flagsFirst(app, args)) })
	if err == nil {
		return exitDone
	}
	if bug, ok := errors.AsType[*parallel.Panic](err); ok {
		fmt.Fprintln(stderr, "sieverw: internal error:", text.Safe(fmt.Sprint(bug.Cause)))
		fmt.Fprintf(stderr, "This is a bug in sieverw %s. Please report it with this stack:\n\n%s", versionName(), bug.Stack)
		return exitError
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(stderr, "sieverw:", text.SafeLines(err.Error()))
	switch {
	case errors.Is(err, errGoalMissed):
		return exitGoalMissed
	case errors.Is(err, errRanked):
		return exitRanked
	case errors.As(err, new(usageError)):
		return exitUsage
	}
	return exitError
}

func newApp() *cli.App {
	app := &cli.App{
		Name: "sieverw", Usage: "fuzz a Linux program toward a place in it, with no source and no harness",
		Version: versionName(),
		Description: `Rewrite the program once, then aim at any target:

   sieverw rewrite /usr/bin/xmlwf --lib libexpat -o xmlwf.sieve
   sieverw inspect xmlwf.sieve
   sieverw fuzz -t libexpat.so.1:XML_ErrorString -i seeds -o out --stop-on reach -- ./xmlwf.sieve @@`,
		Commands: []*cli.Command{
			rewriteCommand(), inspectCommand(), fuzzCommand(), triageCommand(), replayCommand(), minimizeCommand(),
			reportCommand(), diffCommand(), patchCommand(), compareCommand(), statusCommand(), completionCommand(),
		},
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usage(c, "there is no command %q (did you mean %s)", c.Args().First(), didYouMean(c))
			}
			_ = cli.ShowAppHelp(c) // the error below is the one that matters
			return usage(c, "name a command")
		},
	}
	app.OnUsageError = func(c *cli.Context, err error, _ bool) error { return usage(c, "%v", err) }
	for _, command := range app.Commands {
		command.OnUsageError = app.OnUsageError
		command.HideHelpCommand = true
	}
	return app
}

func versionName() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", " ")
	return encoder.Encode(value)
}

// say prints a line in which everything stays text.
func say(format string, args ...any) { fmt.Println(text.Safe(fmt.Sprintf(format, args...))) }
