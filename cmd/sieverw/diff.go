package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/program"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "list the functions that changed between two builds", ArgsUsage: "OLD NEW", Action: compareBuilds,
		Description: `What looks like a fix comes first. "sieverw patch" also tests the changes. Example:

   sieverw diff parser-1.2 parser-1.3 --code`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "code", Usage: "show the instructions before and after", DisableDefaultText: true},
			jsonFlag(),
		},
	}
}

func compareBuilds(c *cli.Context) error {
	if err := wantArgs(c, 2); err != nil {
		return err
	}
	var builds [2]*program.Module
	for i := range builds {
		var err error
		builds[i], err = program.Lift(c.Args().Get(i))
		if err != nil {
			return err
		}
	}
	result := diff.Compare(builds[0], builds[1])
	if c.Bool("json") {
		return printJSON(result)
	}
	for _, f := range result.Changed {
		say("changed  %v (was %v) %s: %s, from %v", f.Addr, f.OldAddr, builds[1].FunctionName(f.Func),
			text.Count(len(f.Blocks), "block"), f.BlockAddrs[0])
		if len(f.Signs) > 0 {
			say("         %s", f.Words())
		}
		if c.Bool("code") {
			printLines("-", f.Before)
			printLines("+", f.After)
		}
	}
	for _, f := range result.Added {
		say("added    %v %s", f.Addr, f.Name)
	}
	for _, f := range result.Removed {
		say("removed  %v %s", f.Addr, f.Name)
	}
	say("of %s, %d changed and %d were added; %d were removed", text.Count(len(builds[1].Funcs), "function"),
		len(result.Changed), len(result.Added), len(result.Removed))
	return nil
}

// printLines marks those that the other build lacks.
func printLines(mark string, lines []diff.Line) {
	for _, line := range lines {
		shown := " "
		if line.Differs {
			shown = mark
		}
		say("%s", strings.TrimRight(fmt.Sprintf("  %s %v  %s  %s", shown, line.Addr, line.Text, line.Note), " "))
	}
	fmt.Println()
}
