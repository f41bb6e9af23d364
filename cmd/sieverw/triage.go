package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/hexview"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/patch"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/severity"
)

func triageFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "old", Usage: "also replay on the old build `FILE`", DefaultText: "that of a diff: target"},
		&cli.StringFlag{Name: "new", Usage: "also replay on the later build `FILE`, if the campaign's is the old one"},
		&cli.StringSliceFlag{Name: "debug-file", Usage: "name functions by `FILE`, or by files in that folder", DefaultText: "the campaign's"},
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
		Name: "triage", Usage: "replay a campaign's crashes, group them by cause, and rank them", ArgsUsage: "DIR", Action: triage,
		Description: `Addresses are those of the original files. The worst cause comes first. Examples:

   sieverw triage out --old parser-1.2
   sieverw triage out --fail-on medium`,
		Flags: append(triageFlags(), jsonFlag(),
			&cli.StringFlag{Name: "fail-on", Usage: "exit with 4 if a finding has `RANK` or a higher one: low, medium or high"}),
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
	subject, err := record.Source{Folder: c.Args().First(), DebugFiles: debugFilesOf(c)}.Load()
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
	limit := severity.Rank(strings.ToLower(c.String("fail-on")))
	if c.IsSet("fail-on") && !slices.Contains(severity.Ranks, limit) {
		return usage(c, "--fail-on takes low, medium or high, not %q", c.String("fail-on"))
	}
	if c.NArg() == 1 && patch.IsFolder(c.Args().First()) {
		if limit != "" {
			return usage(c, "--fail-on is for one campaign; name %s", patch.CampaignIn(c.Args().First(), false))
		}
		result, err := patch.Read(c.Args().First())
		if err != nil {
			return err
		}
		return showPatch(result, c.Bool("json"))
	}
	return triageFolder(c, func(_ *replay.Session, t *replay.Triage, subject *record.Subject) error {
		var err error
		if c.Bool("json") {
			err = printJSON(t)
		} else {
			printTriage(t, len(subject.Targets) > 0)
		}
		if worst := t.Worst(); err == nil && limit != "" && severity.Compare(worst, limit) >= 0 {
			return fmt.Errorf("%w %s", errRanked, worst)
		}
		return err
	})
}

func printTriage(t *replay.Triage, directed bool) {
	say("%s", text.Count(len(t.Groups), "cause"))
	for i, g := range t.Groups {
		fmt.Println()
		say("%d. %s", i+1, g.Title)
		if i > 0 && g.AllocationSite != "" && g.AllocationSite == t.Groups[i-1].AllocationSite {
			say("  its block is from the same site as that of %d", i)
		}
		printGroup(g, directed)
	}
	if len(t.Groups) > 0 {
		fmt.Println()
		say("%s", severity.Caveat)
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
			say("    it reaches %s", text.Some(u.Reached))
		}
		printRefusals(&u.Result, "    ")
	}
	if t.NotSaved > 0 {
		say("  %s of them were not saved", text.Number(t.NotSaved))
	}
}

func printGroup(g *replay.Group, directed bool) {
	say("  %s: %s", g.Severity, g.Reason)
	if g.Verdict != "" {
		say("  against the old build: %s", g.Verdict)
	}
	if g.Passed {
		say("  it passed %s", text.Some(g.Reached))
	} else if directed {
		say("  it passed no target")
	}
	printCrash(g.Crash)
	if g.Access != "" {
		say("  %s", g.Control())
	}
	if small := g.Minimized; small != nil && len(small.Data) > 0 {
		say("  minimised to %s (%s):", text.Count(len(small.Data), "byte"), hexview.Legend)
		for _, line := range hexview.Text(small.Data, small.Marks()) {
			say("    %s", line)
		}
	}
	printRefusals(&replay.Result{Refused: g.Refused, Warning: g.Warning}, "  ")
	say("  %s; to repeat: %s", text.Count(len(g.Inputs), "input"), g.Command)
}
