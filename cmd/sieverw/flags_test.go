package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func toyApp(action cli.ActionFunc) *cli.App {
	return &cli.App{Commands: []*cli.Command{{Name: "go", Action: action, Flags: []cli.Flag{
		&cli.IntFlag{Name: "jobs", Aliases: []string{"j"}},
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}},
		&cli.IntSliceFlag{Name: "code"},
		&cli.BoolFlag{Name: "json"},
	}}}}
}

func TestFlagsMayFollowNames(t *testing.T) {
	for typed, want := range map[string]string{
		"go a -j4 --json b":       "go -j 4 --json -- a b",
		"go -o -- - -- -j4 --":    "go -o -- -- - -j4 --",
		"go a --output=x --other": "go --output=x --other -- a",
		"go a -o":                 "go -o",
		"other a -j4":             "other a -j4",
	} {
		if got := flagsFirst(toyApp(nil), strings.Fields("sieverw "+typed))[1:]; strings.Join(got, " ") != want {
			t.Errorf("%s became %q", typed, got)
		}
	}
}

func TestFlagsOfAnyTypeArePassedOn(t *testing.T) {
	var got []string
	app := toyApp(func(c *cli.Context) error {
		got = flagsBut(c, []string{"output", "json"})
		return nil
	})
	args := strings.Fields("sieverw go program --code 7 -o out --json=true -j2 --code=9 -- --code 1")
	if err := app.Run(flagsFirst(app, args)); err != nil || !slices.Equal(got, strings.Fields("--code 7 -j 2 --code=9")) {
		t.Errorf("passed on %q, with %v", got, err)
	}
}
