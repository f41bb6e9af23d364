package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/tool/cluster"
	"github.com/sieverw/sieverw/internal/tool/display"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "sum up a campaign's workers, show those that went silent, and list an audit's sites", ArgsUsage: "DIR|STORE",
		Action:      showStatus,
		Description: "Examples:\n\n   sieverw status out\n   sieverw status s3://fuzzing/parser\n   sieverw status out --cancel",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "cancel", Usage: "cancel the folder's Slurm job", DisableDefaultText: true},
			roleFlag(),
			jsonFlag(),
		},
	}
}

func cancelJob(folder string) error {
	id, err := cluster.Cancel(folder)
	if err == nil {
		say("cancelling job %s", id)
	}
	return err
}

func showStatus(c *cli.Context) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	}
	if c.Bool("cancel") {
		return cancelJob(c.Args().First())
	}
	view, err := cluster.LookAt(c.Context, share.Access{Address: c.Args().First(), InstanceRole: c.Bool("instance-role")})
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(view)
	}
	say("%s", display.Line(&view.Status))
	for _, w := range view.Members {
		line := fmt.Sprintf("  %-24s %-8s %14s runs %10s/s", w.Name, w.State, text.Number(w.Runs),
			text.Number(int64(w.RunsPerSec)))
		if w.State == "silent" {
			line += fmt.Sprintf("  last heard %v ago", (time.Duration(w.Quiet) * time.Second).String())
		}
		say("%s", strings.TrimRight(line, " "))
	}
	for _, unread := range view.Unread {
		say("  skipped %s", unread)
	}
	if display.IsAudit(&view.Status) {
		fmt.Println(strings.Join(display.Audit(&view.Status, len(view.Targets)), "\n"))
	}
	return nil
}
