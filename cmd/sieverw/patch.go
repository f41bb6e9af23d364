package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/display"
	"github.com/sieverw/sieverw/internal/tool/patch"
	"github.com/sieverw/sieverw/rewriter"
)

func patchCommand() *cli.Command {
	// These are for a campaign on one program, or are fuzz's too.
	leftOut := []string{"ordered", "share", "instance-role", "name", "part", "total-budget", "slurm", "sbatch"}
	without := func(flags []cli.Flag, names ...string) []cli.Flag {
		return slices.DeleteFunc(flags, func(f cli.Flag) bool { return slices.Contains(names, f.Names()[0]) })
	}
	return &cli.Command{
		Name: "patch", Usage: "say what a patch changed, and whether it holds", ArgsUsage: "OLD NEW -o DIR -- [ARG | @@]...",
		Before: outliveReaders, Action: testPatch,
		Description: `OLD and NEW are two files, or two folders or .deb files with --program. Both builds are fuzzed
toward the changes, and compared on every input that reaches one. It exits with 0 whatever it finds. Examples:

   sieverw patch parser-1.2 parser-1.3 -i seeds -o out --duration 5m -- @@
   sieverw patch old.deb new.deb --program usr/bin/tool --heap-checks -i seeds -o out --duration 5m -- -x @@
   sieverw patch old/libcodec.so new/libcodec.so --call 'r = decode(data, size, out)' -o out --duration 5m`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "program", Usage: "run `PATH`: one inside OLD and NEW, or an installed program that loads their libraries"},
		}, without(rewriteCommand().Flags, "output", "json"), without(fuzzCommand().Flags, leftOut...)),
	}
}

func testPatch(c *cli.Context) error {
	if c.NArg() < 2 {
		return usage(c, "patch takes %s", c.Command.ArgsUsage)
	}
	words := c.Args().Slice()
	// The library wants a program and a target to check the options by.
	fuzzing, err := fuzzOptions(c, words[1:], "diff:"+words[0])
	if err != nil {
		return err
	}
	fuzzing.Targets = targetsOf(c)
	// People and scripts add --json to the end of a command. What follows "--" is the program's all the same.
	endsInJSON := !c.Bool("json") && len(words) > 2 && words[len(words)-1] == "--json"
	if endsInJSON {
		fmt.Fprintln(os.Stderr, "note: the result is JSON, and the program gets the last --json too; to keep it from that, put it before --")
	}
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), fuzzing.Workers+1))
	ctx, stop := context.WithCancel(c.Context)
	defer stop()
	shown := display.New("sieverw patch "+text.Command(words[:2]...), c.Bool("plain"), stop)
	fuzzing.Progress, fuzzing.Log = shown.Progress, shown.Log
	result, err := patch.Run(ctx, patch.Options{
		Old: words[0], New: words[1], Args: words[2:], Program: c.String("program"), Fuzz: fuzzing,
		Rewrite: rewriter.Options{Libraries: c.StringSlice("lib"), Sysroot: c.String("sysroot"), HeapChecks: c.Bool("heap-checks")},
	})
	shown.Close()
	if err != nil {
		return err
	}
	err = showPatch(result, c.Bool("json") || endsInJSON)
	if !result.Identical {
		fmt.Fprintln(os.Stderr, "to see the changes side by side:", text.Safe(text.Command("sieverw", "report", fuzzing.Folder)))
	}
	return err
}

func showPatch(r *patch.Result, asJSON bool) error {
	if asJSON {
		fmt.Fprintln(os.Stderr, r.Summary())
		return printJSON(r)
	}
	printPatch(r)
	return nil
}

func printPatch(r *patch.Result) {
	const shown = 20
	for _, c := range r.Changes[:min(len(r.Changes), shown)] {
		say("%s", strings.Join(slices.DeleteFunc([]string{c.Label(), c.Words(), c.State()}, func(s string) bool { return s == "" }), ": "))
		if c.Blocked != nil {
			say("  %s: %s", display.Obstacle(&c.Blocked.Branch), c.Blocked.Advice)
		}
	}
	if len(r.Changes) > shown {
		say("and %s, which the report lists", text.Count(len(r.Changes)-shown, "more change"))
	}
	for i, d := range r.Differences {
		fmt.Println()
		say("%d. %s: %s", i+1, d.Kind, r.Cause(d))
		printDifference(r, d)
	}
	fmt.Println()
	for _, note := range r.Notes {
		say("note: %s", note)
	}
	say("%s", r.Summary())
}

func printDifference(r *patch.Result, d *patch.Difference) {
	say("  old: %s", d.Old)
	say("  new: %s", d.New)
	if m := d.Mismatch; m != nil {
		say("  in %s, the old build has %.200q", m.Place, m.Old)
		say("  where the new one has %.200q", m.New)
	}
	if verdict := r.Verdict(d); verdict != "" {
		say("  %s", verdict)
	}
	say("  input: %s", d.Input)
}
