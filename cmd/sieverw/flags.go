package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// flagsFirst lets flags come after file names, which the flag package does not. All that follows "--" stays as it is.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 2 || app.Command(args[1]) == nil {
		return args
	}
	takesValue := map[string]bool{}
	for _, flag := range app.Command(args[1]).Flags {
		_, isSwitch := flag.(*cli.BoolFlag)
		for _, name := range flag.Names() {
			takesValue[name] = !isSwitch
		}
	}
	flags, names := slices.Clone(args[:2]), []string{"--"}
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		arg := rest[0]
		switch name := strings.TrimLeft(arg, "-"); {
		case arg == "--":
			return slices.Concat(flags, names, rest[1:])
		case name == arg || arg == "-":
			names = append(names, arg)
		case takesValue[name] && len(rest) == 1:
			return append(flags, arg) // so that the parser says what is missing
		case takesValue[name]:
			flags, rest = append(flags, arg, rest[1]), rest[1:]
		case len(name) > 1 && arg[1] != '-' && takesValue[name[:1]] && name[1] >= '0' && name[1] <= '9':
			flags = append(flags, arg[:2], arg[2:]) // -j4
		default:
			flags = append(flags, arg)
		}
	}
	return append(flags, names...)
}

func didYouMean(c *cli.Context) string {
	return strings.TrimSuffix(strings.TrimPrefix(cli.SuggestCommand(c.App.Commands, c.Args().First()), "Did you mean "), "?") + "?"
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print one JSON document", DisableDefaultText: true}
}

func targetFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name: "target", Aliases: []string{"t"}, KeepSpace: true,
			Usage: "aim at `TARGET`: a symbol, 0x1234, FUN_00101234, libz.so.1:inflate, file.c:120, string:TEXT, import:NAME, trace:REPORT, diff:OLD or file:LIST",
		},
		&cli.StringSliceFlag{Name: "targets", Usage: "read targets from `FILE`, one on each line"},
		&cli.StringSliceFlag{Name: "debug-file", Usage: "take symbols and lines from `FILE`, or from files in that folder", DefaultText: "$" + debugVariable},
	}
}

// targetsOf returns the targets that the flags name.
func targetsOf(c *cli.Context) ([]string, error) {
	specs := slices.Clone(c.StringSlice("target"))
	for _, path := range c.StringSlice("targets") {
		specs = append(specs, "file:"+path)
	}
	for _, path := range c.StringSlice("debug-file") {
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

// debugVariable gives --debug-file its default: files and folders, parted by colons.
const debugVariable = "SIEVERW_DEBUG_PATH"

// debugFilesOf returns the files and folders in which to look for debug data.
func debugFilesOf(c *cli.Context) []string {
	if files := c.StringSlice("debug-file"); len(files) > 0 {
		return files
	}
	return filepath.SplitList(os.Getenv(debugVariable))
}

func wantArgs(c *cli.Context, count int) error {
	if c.NArg() != count {
		return usage(c, "%s takes %s", c.Command.Name, c.Command.ArgsUsage)
	}
	return nil
}

func choice(c *cli.Context, flag string, choices ...string) (string, error) {
	if value := c.String(flag); c.IsSet(flag) && !slices.Contains(choices, value) {
		return "", usage(c, "--%s takes %s, not %q", flag, strings.Join(choices, ", "), value)
	}
	return c.String(flag), nil
}

// duration reads "30s" and the like. A bare number has the unit that AFL++'s flag has.
func duration(c *cli.Context, flag string, unit time.Duration) (time.Duration, error) {
	value, err := time.ParseDuration(c.String(flag))
	if bare, notBare := strconv.ParseUint(c.String(flag), 10, 31); notBare == nil {
		value, err = time.Duration(bare)*unit, nil
	}
	if c.IsSet(flag) && (err != nil || value <= 0) {
		return 0, usage(c, "--%s takes a time such as 100ms, 30s or 2h, not %q", flag, c.String(flag))
	}
	return value, nil
}
