// Command sieverw is a directed fuzzer for x86-64 Linux programs that have no source.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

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

var errGoalMissed = errors.New("the budget ended before the goal was met")

func main() { os.Exit(run(os.Args)) }

func run(args []string) (code int) {
	defer func() {
		if cause := recover(); cause != nil {
			summary, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
			fmt.Fprintf(os.Stderr, "sieverw: internal error: %s; the file may be damaged, and if it is not, please report this\n", text.Safe(summary))
			code = exitError
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	app := newApp()
	err := app.RunContext(ctx, flagsFirst(app, args))
	if err == nil {
		return exitDone
	} else if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "sieverw:", text.SafeLines(err.Error()))
	switch {
	case errors.Is(err, errGoalMissed):
		return exitGoalMissed
	case errors.As(err, new(usageError)):
		return exitUsage
	}
	return exitError
}

func newApp() *cli.App {
	app := &cli.App{
		Name: "sieverw", Usage: "fuzz a Linux program toward a place in it, with no source and no harness", Version: versionName(),
		Description: `Rewrite the program once, then aim at any target:

   sieverw rewrite /usr/bin/xmlwf --lib libexpat -o xmlwf.sieve
   sieverw inspect xmlwf.sieve
   sieverw fuzz -t libexpat.so.1:XML_ErrorString -i seeds -o out --stop-on reach -- ./xmlwf.sieve @@`,
		Commands: []*cli.Command{
			rewriteCommand(), inspectCommand(), fuzzCommand(), triageCommand(), replayCommand(), minimizeCommand(),
			reportCommand(), diffCommand(), compareCommand(), statusCommand(), completionCommand(),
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
		command.OnUsageError, command.HideHelpCommand = app.OnUsageError, true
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
