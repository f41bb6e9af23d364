package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"
)

// givenFlag is a flag as it was typed.
type givenFlag struct {
	name  string // the long one, or "" if the command has no such flag
	words []string
}

// findFlag returns a flag's long name, and whether it takes a value.
func findFlag(command *cli.Command, name string) (long string, takesValue bool) {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			_, isSwitch := flag.(*cli.BoolFlag)
			return flag.Names()[0], !isSwitch
		}
	}
	return "", false
}

// cutFlag takes the flag at the start of args. Its value may be missing, and then rest is nil.
func cutFlag(command *cli.Command, args []string) (flag givenFlag, rest []string) {
	arg := args[0]
	name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	long, takesValue := findFlag(command, name)
	if takesValue && !hasValue {
		if len(args) == 1 {
			return givenFlag{long, args}, nil
		}
		return givenFlag{long, args[:2]}, args[2:]
	}
	if short, takesValue := findFlag(command, arg[1:2]); takesValue && len(arg) > 2 && unicode.IsDigit(rune(arg[2])) {
		return givenFlag{short, []string{arg[:2], arg[2:]}}, args[1:] // -j4
	}
	return givenFlag{long, args[:1]}, args[1:]
}

// splitArgs parts a command's flags from its other arguments. All that follows "--" stays as it is.
// If the last flag lacks its value, ok is false.
func splitArgs(command *cli.Command, args []string) (flags []givenFlag, others []string, ok bool) {
	for len(args) > 0 {
		switch arg := args[0]; {
		case arg == "--":
			return flags, append(others, args[1:]...), true
		case !strings.HasPrefix(arg, "-") || arg == "-":
			others = append(others, arg)
			args = args[1:]
		default:
			var flag givenFlag
			flag, args = cutFlag(command, args)
			flags = append(flags, flag)
			if args == nil {
				return flags, others, false
			}
		}
	}
	return flags, others, true
}

// flagsFirst lets flags come after file names, which the flag package does not.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 2 || app.Command(args[1]) == nil {
		return args
	}
	flags, others, ok := splitArgs(app.Command(args[1]), args[2:])
	words := slices.Clone(args[:2])
	for _, flag := range flags {
		words = append(words, flag.words...)
	}
	if !ok {
		return words // so that the parser says what is missing
	}
	return slices.Concat(words, []string{"--"}, others)
}

// flagsBut returns the command's flags as they were typed, so that a flag of any type can be passed on.
func flagsBut(c *cli.Context, leftOut []string) (words []string) {
	parent := c.Lineage()[1]
	flags, _, _ := splitArgs(c.Command, parent.Args().Tail())
	for _, flag := range flags {
		if !slices.Contains(leftOut, flag.name) {
			words = append(words, flag.words...)
		}
	}
	return words
}

func didYouMean(c *cli.Context) string {
	return strings.TrimSuffix(strings.TrimPrefix(cli.SuggestCommand(c.App.Commands, c.Args().First()), "Did you mean "),
		"?") + "?"
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print one JSON document", DisableDefaultText: true}
}

func sbatchFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "sbatch", Usage: "pass an `OPTION`, such as --partition=long, to sbatch"}
}

func roleFlag() cli.Flag {
	return &cli.BoolFlag{Name: "instance-role", Usage: "reach S3 with the role of this machine or container",
		DisableDefaultText: true}
}

func targetFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name: "target", Aliases: []string{"t"}, KeepSpace: true,
			Usage: "aim at `TARGET`: a symbol, 0x1234, FUN_00101234, libz.so.1:inflate, file.c:120, " +
				"string:TEXT, import:NAME, calls:NAME,GLOB,…, calls:dangerous, trace:REPORT, diff:OLD or file:LIST",
		},
		&cli.StringSliceFlag{Name: "targets", Usage: "read targets from `FILE`, one on each line"},
		&cli.StringSliceFlag{Name: "debug-file", Usage: "take symbols and lines from `FILE`, or from files in that folder",
			DefaultText: "$" + debugVariable},
	}
}

// targetsOf returns the targets that the flags name.
func targetsOf(c *cli.Context) []string {
	specs := slices.Clone(c.StringSlice("target"))
	for _, path := range c.StringSlice("targets") {
		specs = append(specs, "file:"+path)
	}
	return specs
}

// debugVariable gives --debug-file its default: files and folders, parted by colons.
const debugVariable = "SIEVERW_DEBUG_PATH"

// debugFilesOf returns the files and folders in which to look for debug data.
func debugFilesOf(c *cli.Context) []string {
	if files := c.StringSlice("debug-file"); len(files) > 0 {
		return files
	}
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(debugVariable)), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil // as in any search path
	})
}

func wantArgs(c *cli.Context, count int) error {
	if c.NArg() != count {
		return usage(c, "%s takes %s", c.Command.Name, c.Command.ArgsUsage)
	}
	return nil
}

// notBlank refuses a flag that was given nothing, or no number above zero. The library would take that for its default.
func notBlank(c *cli.Context, flags ...string) error {
	for _, flag := range flags {
		switch value := fmt.Sprint(c.Value(flag)); {
		case !c.IsSet(flag):
		case value == "":
			return usage(c, "--%s needs a value", flag)
		case value == "0" || strings.HasPrefix(value, "-"):
			return usage(c, "--%s takes a number above 0", flag)
		}
	}
	return nil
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
