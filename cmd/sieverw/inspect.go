package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/tool/inspect"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name: "inspect", Usage: "list a rewritten program's functions, and which a target tripwires", ArgsUsage: "OUT",
		Action: inspectProgram,
		Description: `OUT may also be a campaign's folder, whose targets and observed edges are then used. Examples:

   sieverw inspect jq.sieve | grep -i 'invalid escape'
   sieverw inspect jq.sieve -t libjq.so.1:jv_parse --why libjq.so.1:jq_next
   sieverw inspect libcodec.sieve -t 0x4a10
   sieverw inspect out --dot | dot -Tsvg > calls.svg`,
		Flags: append(targetFlags(),
			&cli.StringFlag{Name: "why", Usage: "say why `FUNCTION` is allowed or tripwired"},
			&cli.BoolFlag{Name: "dot", Usage: "print the call graph for Graphviz", DisableDefaultText: true},
			callFlag(), jsonFlag()),
	}
}

// openView opens a rewritten program or a campaign's folder. A library with no calls is shown under the first that is suggested.
func openView(c *cli.Context, path string) (*inspect.View, []inspect.Suggestion, error) {
	calls, err := channel.ParseCalls(c.StringSlice("call"))
	if err != nil {
		return nil, nil, asUsage(c, err)
	}
	source := record.SourceAt(path)
	source.Targets, source.DebugFiles = targetsOf(c), debugFilesOf(c)
	subject, err := source.Load()
	if err == nil && len(calls) > 0 {
		calls, err = channel.Bind(calls, subject.Program, source.DebugFiles...)
	}
	if err != nil {
		return nil, nil, err
	}
	view := inspect.New(channel.Calling(subject.Program, calls), subject.Targets, subject.Edges)
	if view.Modules[0].Driver != nil {
		return view, nil, nil
	}
	suggested := view.Suggest()
	if len(suggested) > 0 {
		view = inspect.New(view.Calling([]cfg.Node{suggested[0].Entry}), subject.Targets, subject.Edges)
	}
	return view, suggested, nil
}

func inspectProgram(c *cli.Context) error {
	if err := wantArgs(c, 1); err != nil {
		return err
	}
	view, suggested, err := openView(c, c.Args().First())
	if err != nil {
		return err
	}
	if c.Bool("dot") {
		return view.WriteDOT(os.Stdout)
	}
	listing := view.List()
	listing.Suggested = suggested
	if c.IsSet("why") {
		if len(view.Targets) == 0 {
			return usage(c, "--why needs a target, given with -t")
		}
		entry, err := target.Function(view.Program, c.String("why"), debugFilesOf(c)...)
		if err != nil {
			return err
		}
		listing.Why = view.Explain(entry)
	}
	switch {
	case c.Bool("json"):
		return printJSON(listing)
	case listing.Why == nil:
		defer printSuggestions(view, suggested)
		return printListing(view, listing)
	case listing.Why.Tripwired:
		say("%s is tripwired: %s", listing.Why.Function, listing.Why.Reason)
	default:
		say("%s is allowed: %s", listing.Why.Function, listing.Why.Reason)
		say("  %s", strings.Join(listing.Why.Chain, " -> "))
	}
	return nil
}

func printListing(view *inspect.View, listing *inspect.Listing) error {
	out, tripwired := bufio.NewWriter(os.Stdout), 0
	for _, f := range listing.Functions {
		verdict, place := "allowed  ", f.Addr.String()
		if len(view.Targets) == 0 {
			verdict = ""
		} else if f.Target {
			verdict = "target   "
		} else if f.Tripwired {
			verdict = "tripwired"
			tripwired++
		}
		if f.Module != view.Shown()[0].Name {
			place = f.Module + ":" + place
		}
		line := fmt.Sprintf("%-10s %6d %s %s", place, f.Size, verdict, f.Name)
		if !f.Instrumented {
			line += "  (not instrumented: " + f.Reason + ")"
		}
		if len(f.Imports) > 0 {
			line += "  calls " + strings.Join(f.Imports, ", ")
		}
		for _, s := range f.Strings {
			line += "  " + strconv.Quote(s)
		}
		fmt.Fprintln(out, text.Safe(strings.TrimRight(line, " ")))
	}
	if err := out.Flush(); err != nil || len(view.Targets) == 0 {
		return err
	}
	say("%s of %s are tripwired (%d%%)", text.Number(tripwired), text.Count(len(listing.Functions), "function"),
		100*tripwired/len(listing.Functions))
	switch way := strings.Join(listing.Way, " -> "); {
	case listing.Reachable:
		say("the way to the target: %s", way)
	case listing.Possible:
		say("no known path leads to the target, so a campaign starts in EXP; a possible one: %s", way)
	default:
		say("the target cannot be reached: %s", target.Unreachable(view.Program, view.Targets[0]))
	}
	return nil
}

func printSuggestions(view *inspect.View, suggested []inspect.Suggestion) {
	switch {
	case len(suggested) == 0 && view.IsLibrary() && view.Modules[0].Driver == nil:
		say("no exported function looks as if it takes a buffer; name the calls yourself with --call")
	case len(suggested) > 0 && len(view.Targets) > 0:
		say("these exported functions lead to the target and look as if they take a buffer; the listing is for the first:")
	case len(suggested) > 0:
		say("these exported functions look as if they take a buffer:")
	}
	for _, s := range suggested {
		say("  %s", text.Command("--call", s.Call))
	}
	if len(suggested) > 0 {
		say("the arguments are guesses; where one says object, put the result of an earlier call")
	}
}
