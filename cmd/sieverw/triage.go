package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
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

func triageFolder(c *cli.Context) (*replay.Triage, *record.Campaign, *program.Program, error) {
	if err := wantArgs(c, 1); err != nil {
		return nil, nil, nil, err
	}
	campaign, p, err := record.Open(c.Args().First())
	if err != nil {
		return nil, nil, nil, err
	}
	s, err := replay.Resume(campaign, p)
	if err != nil {
		return nil, nil, nil, err
	}
	defer s.Close()
	old := campaign.OldBuild
	if c.IsSet("old") {
		old, _ = filepath.Abs(c.String("old"))
	}
	t, err := s.Triage(c.Context, c.Args().First(), old)
	return t, campaign, p, err
}

func triage(c *cli.Context) error {
	t, campaign, _, err := triageFolder(c)
	if err != nil {
		return err
	} else if c.Bool("json") {
		return printJSON(t)
	}
	say("%s", text.Count(len(t.Groups), "cause"))
	for i, g := range t.Groups {
		fmt.Println()
		if say("%d. %s", i+1, g.Title); g.Verdict != "" {
			say("  against the old build: %s", g.Verdict)
		}
		if g.Passed {
			say("  it passed %s", strings.Join(g.Reached, ", "))
		} else if len(campaign.Targets) > 0 {
			say("  it passed no target")
		}
		printCrash(g.Crash)
		say("  %s; to repeat: %s", text.Count(len(g.Inputs), "input"), g.Command)
	}
	for _, path := range t.NotRepeated {
		say("did not crash this time: %s", path)
	}
	return nil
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
	t, campaign, p, err := triageFolder(c)
	if err != nil {
		return err
	}
	r := report.New(c.Args().First(), campaign, p, t)
	page, err := r.HTML()
	path := cmp.Or(c.String("output"), filepath.Join(c.Args().First(), "report.html"))
	if err == nil {
		err = atomicfile.Write(path, page, 0o644)
	}
	if err == nil && c.IsSet("drcov") {
		err = atomicfile.Write(c.String("drcov"), r.Drcov(), 0o644)
	}
	if err == nil {
		say("wrote %s", path)
	}
	return err
}

func minimizeCommand() *cli.Command {
	return &cli.Command{
		Name: "minimize", Usage: "shrink an input, or a folder of inputs", ArgsUsage: sessionArgs, Action: minimize,
		Description: `One input keeps its crash and the targets that it reaches. Of a folder, a few inputs are
copied that keep all its coverage, reaches and crashes. Examples:

   sieverw minimize out/default/crashes/id:000000* -o small
   sieverw minimize samples -o seeds -- ./parser.sieve @@`,
		Flags: append(sessionFlags(), &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `PATH`", DefaultText: "INPUT's name and .min"}),
	}
}

// minimized is what minimize prints as JSON. Sizes are bytes for an input, and files for a folder.
type minimized struct {
	Output string `json:"output"`
	Before int    `json:"before"`
	After  int    `json:"after"`
	Kept   string `json:"kept"`
	unit   string
}

func minimize(c *cli.Context) error {
	s, _, err := openSession(c)
	if err != nil {
		return err
	}
	defer s.Close()
	path := c.Args().First()
	m := minimized{Output: cmp.Or(c.String("output"), filepath.Base(path)+".min"), unit: "byte"}
	if input, notFile := os.ReadFile(path); notFile == nil {
		var small []byte
		if small, m.Kept, err = s.Minimize(c.Context, input); err == nil {
			m.Before, m.After, err = len(input), len(small), atomicfile.Write(m.Output, small, 0o644)
		}
	} else {
		err = minimizeFolder(c, s, &m)
	}
	if err != nil {
		return err
	} else if c.Bool("json") {
		return printJSON(m)
	}
	say("%s became %s in %s, keeping %s", text.Count(m.Before, m.unit), text.Number(m.After), m.Output, m.Kept)
	return nil
}

func minimizeFolder(c *cli.Context, s *replay.Session, m *minimized) error {
	if entries, _ := os.ReadDir(m.Output); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; give -o a new folder", m.Output)
	}
	files, err := corpus.FindSeeds(c.Args().First(), replay.MaxLen, func(path, why string) {
		fmt.Fprintln(os.Stderr, text.Safe("skipping "+path+": "+why))
	})
	if err != nil {
		return err
	}
	chosen, err := s.Distil(c.Context, len(files), func(i int) ([]byte, error) { return os.ReadFile(files[i].Path) })
	if err == nil {
		err = os.MkdirAll(m.Output, 0o755)
	}
	for n := 0; n < len(chosen) && err == nil; n++ {
		var data []byte
		if data, err = os.ReadFile(files[chosen[n]].Path); err == nil {
			err = atomicfile.Write(filepath.Join(m.Output, fmt.Sprintf("%04d-%s", n, corpus.Label(files[chosen[n]].Path))), data, 0o644)
		}
	}
	m.Before, m.After, m.Kept, m.unit = len(files), len(chosen), "their coverage, reaches and crashes", "input"
	return err
}
