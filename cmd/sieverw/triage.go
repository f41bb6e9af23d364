package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/patch"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

func otherBuildFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "old", Usage: "also replay on the old build `FILE`", DefaultText: "that of a diff: target"},
		&cli.StringFlag{Name: "new", Usage: "also replay on the later build `FILE`, if the campaign's is the old one"},
	}
}

func otherBuildOf(c *cli.Context, subject *record.Subject) replay.OtherBuild {
	path := cmp.Or(c.String("old"), c.String("new"))
	if path == "" {
		return replay.OtherBuild{Path: subject.Campaign.OldBuild}
	}
	path, _ = filepath.Abs(path) // it fails only if the working folder is gone
	return replay.OtherBuild{Path: path, IsLater: c.IsSet("new")}
}

func triageCommand() *cli.Command {
	return &cli.Command{
		Name: "triage", Usage: "replay a campaign's crashes and group them by cause", ArgsUsage: "DIR", Action: triage,
		Description: "Addresses are those of the original files. Example:\n\n   sieverw triage out --old parser-1.2",
		Flags:       append(otherBuildFlags(), jsonFlag()),
	}
}

// triageFolder lets use have the result while the program is still open.
func triageFolder(c *cli.Context, use func(*replay.Session, *replay.Triage, *record.Subject) error) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	}
	if c.IsSet("old") && c.IsSet("new") {
		return usage(c, "the campaign has one of the two builds; give only --old or --new")
	}
	subject, err := record.Source{Folder: c.Args().First()}.Load()
	if err != nil {
		return err
	}
	s, err := replay.Resume(subject)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Tell = func(news string) { fmt.Fprintln(os.Stderr, news) }
	t, err := s.Triage(c.Context, c.Args().First(), otherBuildOf(c, subject))
	if err != nil {
		return err
	}
	isNew := func(g *replay.Group) bool { return g.Verdict == replay.New }
	if !c.IsSet("old") && !c.IsSet("new") && slices.ContainsFunc(t.Groups, isNew) {
		other := text.Quote(subject.Campaign.OldBuild)
		s.Tell(text.Safe("note: " + other + " is taken for the old build; if it is the later one, give --new " + other))
	}
	return use(s, t, subject)
}

func triage(c *cli.Context) error {
	if c.NArg() == 1 && patch.IsFolder(c.Args().First()) {
		result, err := patch.Read(c.Args().First())
		if err != nil {
			return err
		}
		return showPatch(result, c.Bool("json"))
	}
	return triageFolder(c, func(_ *replay.Session, t *replay.Triage, subject *record.Subject) error {
		if c.Bool("json") {
			return printJSON(t)
		}
		printTriage(t, len(subject.Targets) > 0)
		return nil
	})
}

func printTriage(t *replay.Triage, directed bool) {
	say("%s", text.Count(len(t.Groups), "cause"))
	for i, g := range t.Groups {
		fmt.Println()
		say("%d. %s", i+1, g.Title)
		printGroup(g, directed)
	}
	for _, path := range t.NotRepeated {
		say("did not crash this time: %s", path)
	}
	printUnconfirmed(t)
	if len(t.Changed) > 0 {
		say("%s", replay.DescribeChanges(t.Changed))
	}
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
