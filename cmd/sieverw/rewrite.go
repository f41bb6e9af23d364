package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/rewriter"
)

func rewriteCommand() *cli.Command {
	return &cli.Command{
		Name: "rewrite", Usage: "write an instrumented copy of a program or a library", ArgsUsage: "PROGRAM", Action: rewrite,
		Description: `The copy behaves as the original does, and serves for any target. Examples:

   sieverw rewrite /usr/bin/jq --lib libjq
   sieverw rewrite /usr/bin/tiffcp --lib auto
   sieverw rewrite libcodec.so -o libcodec.sieve
   sieverw rewrite vendor/bin/parser --sysroot vendor --heap-checks -o parser.sieve`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"},
				Usage: "write the copy to `OUT`, and libraries to OUT.libs", DefaultText: "PROGRAM.sieve"},
			&cli.StringSliceFlag{Name: "lib",
				Usage: "also rewrite a library, by the start of its `NAME` or by its path; auto is all but the C and C++ runtimes"},
			&cli.StringFlag{Name: "sysroot", Usage: "take the loader and the libraries from `DIR`"},
			&cli.BoolFlag{Name: "heap-checks", Usage: "catch overflows, use after free and bad frees", DisableDefaultText: true},
			jsonFlag(),
		},
	}
}

func rewrite(c *cli.Context) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	}
	debug.SetGCPercent(50) // the graph is most of the heap, and doubling it would set the peak
	report, err := rewriter.Rewrite(c.Context, rewriter.Options{
		Program: c.Args().First(), Output: cmp.Or(c.String("output"), filepath.Base(c.Args().First())+".sieve"),
		Libraries: c.StringSlice("lib"), Sysroot: c.String("sysroot"), HeapChecks: c.Bool("heap-checks"),
		Progress: newProgress(),
	})
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", text.Safe(warning))
	}
	for _, note := range report.Notes {
		fmt.Fprintln(os.Stderr, "note:", text.Safe(note))
	}
	if c.Bool("json") {
		return printJSON(report)
	}
	for _, m := range report.Modules {
		say("%s: %s, %s instrumented; %s, %s, %s, %s -> %s", m.Name, text.Count(m.Functions, "function"),
			text.Number(m.Instrumented),
			text.Count(m.Blocks, "block"), text.Count(m.Counters, "edge counter"), text.Count(m.JumpTables, "jump table"),
			text.Count(m.IndirectSites, "indirect site"), m.Output)
		if m.Main != 0 {
			say("  main is at %v", m.Main)
		}
		for _, left := range m.Left {
			say("  left uninstrumented: %s: %s", cmp.Or(left.Name, left.Addr.String()), left.Reason)
		}
	}
	return nil
}

// newProgress returns what prints the steps of a long rewrite, no more than one in a second.
func newProgress() func(module, step string) {
	began := time.Now()
	printed := began
	return func(module, step string) {
		if time.Since(printed) > time.Second {
			printed = time.Now()
			fmt.Fprintf(os.Stderr, "%5.1f s  %s: %s\n", printed.Sub(began).Seconds(), text.Safe(module), step)
		}
	}
}
