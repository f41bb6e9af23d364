package main

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/bundle"
	"github.com/sieverw/sieverw/internal/tool/patch"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/report"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "write a campaign, or the test of a patch, up as one HTML file", ArgsUsage: "DIR", Action: writeReport,
		Description: "Example:\n\n   sieverw report out -o parser.html --drcov parser.drcov --bundle for-the-vendor.zip",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE`", DefaultText: "DIR/report.html"},
			&cli.StringFlag{Name: "drcov", Usage: "also write the coverage to `FILE`, for Lighthouse and Ghidra"},
			&cli.StringFlag{Name: "bundle", Usage: "also write what a vendor needs to repeat the findings to the zip `FILE`"},
		}, triageFlags()...),
	}
}

func writeReport(c *cli.Context) error {
	folder := c.Args().First()
	path := cmp.Or(c.String("output"), filepath.Join(folder, "report.html"))
	err := cmp.Or(wantArgs(c, 1), notBlank(c, "bundle"), report.CheckOutputs(path, c.String("drcov")),
		bundle.CheckOutput(c.String("bundle"), path, c.String("drcov")))
	if err != nil {
		return err
	}
	if patch.IsFolder(folder) {
		return reportPatch(c, folder, path)
	}
	return triageFolder(c, func(s *replay.Session, t *replay.Triage, subject *record.Subject) error {
		r := report.New(folder, subject.Campaign, s, t)
		page, leftOut, err := r.HTML()
		if err == nil && c.IsSet("drcov") {
			err = atomicfile.Write(c.String("drcov"), r.Drcov(), 0o644)
		}
		if err != nil {
			return err
		}
		return writeOutputs(c, path, page, leftOut, func(b *bundle.Bundle) error { return b.AddCampaign(c.Context, s, t) })
	})
}

func reportPatch(c *cli.Context, folder, path string) error {
	if c.IsSet("drcov") || c.IsSet("old") || c.IsSet("new") {
		return usage(c, "--drcov, --old and --new are for one campaign; name %s or %s", patch.CampaignIn(folder, true), patch.CampaignIn(folder, false))
	}
	result, err := patch.Read(folder)
	if err != nil {
		return err
	}
	page, leftOut, err := report.Patch(result)
	if err != nil {
		return err
	}
	return writeOutputs(c, path, page, leftOut, func(b *bundle.Bundle) error { return b.AddPatch(folder, result) })
}

func writeOutputs(c *cli.Context, path string, page []byte, leftOut []string, fill func(*bundle.Bundle) error) error {
	if err := atomicfile.Write(path, page, 0o644); err != nil {
		return err
	}
	if len(leftOut) > 0 {
		say("the page leaves out %s", strings.Join(leftOut, "; "))
	}
	say("wrote %s", path)
	if !c.IsSet("bundle") {
		return nil
	}
	b := bundle.New(versionName())
	if err := fill(b); err != nil {
		return err
	}
	for _, taken := range b.Taken() {
		say("the bundle has a copy of %s, which the command names", taken)
	}
	if err := b.Write(c.String("bundle")); err != nil {
		return err
	}
	say("wrote %s", c.String("bundle"))
	return nil
}
