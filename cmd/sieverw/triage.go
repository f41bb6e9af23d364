package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/report"
)

func oldFlag() cli.Flag {
	return &cli.StringFlag{Name: "old", Usage: "also replay on the old build `FILE`", DefaultText: "that of a diff: target"}
}

func triageCommand() *cli.Command {
	return &cli.Command{
		Name: "triage", Usage: "replay a campaign's crashes and group them by cause", ArgsUsage: "DIR", Action: triage,
		Description: "Addresses are those of the original files. Example:\n\n   sieverw triage out --old parser-1.2",
		Flags:       []cli.Flag{oldFlag(), jsonFlag()},
	}
}

func triageFolder(c *cli.Context) (*replay.Triage, *record.Subject, error) {
	if err := wantArgs(c, 1); err != nil {
		return nil, nil, err
	}
	subject, err := record.Source{Folder: c.Args().First()}.Load()
	if err != nil {
		return nil, nil, err
	}
	s, err := replay.Resume(subject)
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	s.Tell = func(news string) { fmt.Fprintln(os.Stderr, news) }
	old := subject.Campaign.OldBuild
	if c.IsSet("old") {
		old, _ = filepath.Abs(c.String("old"))
	}
	t, err := s.Triage(c.Context, c.Args().First(), old)
	return t, subject, err
}

func triage(c *cli.Context) error {
	t, subject, err := triageFolder(c)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(t)
	}
	say("%s", text.Count(len(t.Groups), "cause"))
	for i, g := range t.Groups {
		fmt.Println()
		say("%d. %s", i+1, g.Title)
		printGroup(g, len(subject.Targets) > 0)
	}
	for _, path := range t.NotRepeated {
		say("did not crash this time: %s", path)
	}
	printUnconfirmed(t)
	if len(t.Changed) > 0 {
		say("%s", replay.DescribeChanges(t.Changed))
	}
	return nil
}

func printUnconfirmed(t *replay.Triage) {
	if len(t.Unconfirmed)+t.NotSaved == 0 {
		return
	}
	fmt.Println()
	say("%s unconfirmed", text.Number(len(t.Unconfirmed)+t.NotSaved))
	for _, u := range t.Unconfirmed {
		say("  %s (%s): %s", u.Kind, u.Why, u.Input)
		say("    now: %s", describeEnd(&u.Result))
		if len(u.Reached) > 0 {
			say("    it reaches %s", strings.Join(u.Reached, ", "))
		}
		printRefusals(&u.Result, "    ")
	}
	if t.NotSaved > 0 {
		say("  %s of them were not saved", text.Number(t.NotSaved))
	}
}

func printGroup(g *replay.Group, directed bool) {
	if g.Verdict != "" {
		say("  against the old build: %s", g.Verdict)
	}
	if g.Passed {
		say("  it passed %s", strings.Join(g.Reached, ", "))
	} else if directed {
		say("  it passed no target")
	}
	printCrash(g.Crash)
	printRefusals(&replay.Result{Refused: g.Refused}, "  ")
	say("  %s; to repeat: %s", text.Count(len(g.Inputs), "input"), g.Command)
}

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "write a campaign up as one HTML file", ArgsUsage: "DIR", Action: writeReport,
		Description: "Example:\n\n   sieverw report out -o parser.html --drcov parser.drcov",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE`", DefaultText: "DIR/report.html"},
			&cli.StringFlag{Name: "drcov", Usage: "also write the coverage to `FILE`, for Lighthouse and Ghidra"},
			oldFlag(),
		},
	}
}

func writeReport(c *cli.Context) error {
	path := cmp.Or(c.String("output"), filepath.Join(c.Args().First(), "report.html"))
	if err := cmp.Or(wantArgs(c, 1), report.CheckOutputs(path, c.String("drcov"))); err != nil {
		return err
	}
	t, subject, err := triageFolder(c)
	if err != nil {
		return err
	}
	r := report.New(c.Args().First(), subject.Campaign, subject.Program, t)
	page, leftOut, err := r.HTML()
	if err != nil {
		return err
	}
	if err := atomicfile.Write(path, page, 0o644); err != nil {
		return err
	}
	if len(leftOut) > 0 {
		say("the page leaves out %s", strings.Join(leftOut, "; "))
	}
	if c.IsSet("drcov") {
		if err := atomicfile.Write(c.String("drcov"), r.Drcov(), 0o644); err != nil {
			return err
		}
	}
	say("wrote %s", path)
	return nil
}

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
