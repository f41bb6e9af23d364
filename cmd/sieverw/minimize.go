package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
)

func minimizeCommand() *cli.Command {
	return &cli.Command{
		Name: "minimize", Usage: "shrink an input, or a folder of inputs", ArgsUsage: sessionArgs, Action: minimize,
		Description: `One input keeps its crash and the targets that it reaches. Of a folder, a few inputs are
copied that keep all its coverage, reaches and crashes. Examples:

   sieverw minimize out/default/crashes/id:000000* -o small
   sieverw minimize samples -o seeds -- ./parser.sieve @@`,
		Flags: append(sessionFlags(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `PATH`", DefaultText: "INPUT's name and .min"}),
	}
}

func minimize(c *cli.Context) error {
	s, err := openSession(c)
	if err != nil {
		return err
	}
	defer s.Close()
	path := c.Args().First()
	output := cmp.Or(c.String("output"), filepath.Base(path)+".min")
	m, err := s.MinimizePath(c.Context, path, output, func(path, why string) {
		fmt.Fprintln(os.Stderr, text.Safe("skipping "+path+": "+why))
	})
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(m)
	}
	say("%s became %s in %s, keeping %s", text.Count(m.Before, m.Unit), text.Number(m.After), m.Output, m.Kept)
	return nil
}
