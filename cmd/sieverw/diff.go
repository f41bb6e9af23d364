package main

import (
	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/program"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "list the functions that changed between two builds", ArgsUsage: "OLD NEW", Action: compareBuilds,
		Description: `To fuzz the change, rewrite NEW and aim at diff:OLD. Example:

   sieverw diff parser-1.2 parser-1.3
   sieverw fuzz -t diff:parser-1.2 -i seeds -o out -- ./parser-1.3.sieve @@`,
		Flags: []cli.Flag{jsonFlag()},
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
