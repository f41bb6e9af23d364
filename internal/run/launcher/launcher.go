// Package launcher finds the program behind a command: the one that a wrapper script, or env, nice and their like, start.
//
// The command is run once. If it only prepares the start of a rewritten program, a campaign can make that start itself,
// and so keep the snapshot. If not, the user is told which program to rewrite, and how to run it.
// The rewritten programs that a rewritten one executes become its guests.
package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Start is a rewritten program, and how it is to be started.
type Start struct {
	Program    *program.Program
	Invocation executor.Invocation // its Name is set only if a launcher has chosen one
	Notes      []string            // for the user
}

// Open opens the rewritten program that a command is, or starts. The first of the samples is its input for that.
func Open(ctx context.Context, command string, how executor.Invocation, samples [][]byte) (*Start, error) {
	if len(samples) == 0 || len(samples[0]) == 0 {
		samples = slices.Insert(slices.Clone(samples), 0, []byte("\n")) // a program may not bother to read an empty file
	}
	p, err := program.Open(command)
	if err == nil {
		return withGuests(ctx, &Start{Program: p, Invocation: how}, samples), nil
	}
	path := runnable(command)
	if path == "" || stored.PresentAt(path) {
		return nil, err
	}
	seen := observe(ctx, path, how, samples[0])
	if i := slices.IndexFunc(seen.launches, isRewritten); i >= 0 {
		start, err := seen.follow(seen.launches[i])
		if err != nil {
			return nil, err
		}
		return withGuests(ctx, start, samples), nil
	}
	if reader, ok := seen.reader(); ok {
		return nil, fmt.Errorf("%s has its input read by %s, which was not rewritten; %s", command, reader.Path, seen.recipe(reader))
	}
	return nil, err
}

func isRewritten(l trace.Launch) bool { return stored.PresentAt(l.Path) }

// runnable returns the absolute path of a command, or "". As for a rewritten program, a file in this folder comes first.
func runnable(command string) string {
	if _, err := os.Stat(command); err == nil && !strings.Contains(command, "/") {
		command = "./" + command
	}
	path, err := exec.LookPath(command)
	if err != nil {
		return ""
	}
	path, _ = filepath.Abs(path) // it fails only if the working folder is gone
	return path
}

// observation is what one run of a command has shown.
type observation struct {
	command  string
	given    executor.Invocation
	folder   string // where it was run; "" for the scratch folder
	launches []trace.Launch
}

// observe runs the command in the user's folder, as a launcher's relative paths start there.
// With -f it stays in the scratch folder, since the input must lie beside it.
func observe(ctx context.Context, path string, given executor.Invocation, input []byte) *observation {
	how := given
	if how.Folder == "" && how.InputName == "" {
		how.Folder = "."
	}
	how = how.Anchored()
	how.Name, how.Pipe = path, false
	return &observation{command: path, given: given, folder: how.Folder, launches: trace.Survey(ctx, path, how, input, true)}
}

// reader returns the last program to start of those that read the input, unless that is the command itself.
// An earlier one may only have looked at what kind of file it is.
func (o *observation) reader() (trace.Launch, bool) {
	for _, l := range slices.Backward(o.launches) {
		if l.Reads {
			return l, !isSameFile(l.Path, o.command)
		}
	}
	return trace.Launch{}, false
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// follow takes the launch of a rewritten program for the campaign's own start.
func (o *observation) follow(l trace.Launch) (*Start, error) {
	how := o.invocationOf(l)
	if why := o.obstacle(l, how); why != "" {
		return nil, fmt.Errorf("%s starts %s, but cannot be followed: %s; give that program its input yourself, as it expects it. "+
			"It was run as: %s", o.command, l.Path, why, text.Command(l.Args...))
	}
	p, err := program.Open(l.Path)
	if err != nil {
		return nil, err
	}
	notes := []string{fmt.Sprintf("%s only starts a rewritten program, so the campaign runs that: %s", o.command, o.words(l, l.Path))}
	if removed := o.removedFor(l); len(removed) > 0 {
		notes = append(notes, fmt.Sprintf("warning: %s removes %s from the environment, such as %s, and the campaign does not; "+
			"if that matters, start sieverw without them", o.command, text.Count(len(removed), "variable"), removed[0]))
	}
	return &Start{Program: p, Invocation: how, Notes: notes}, nil
}

// obstacle says why a launch would not be the same without its launcher, or returns "".
func (o *observation) obstacle(l trace.Launch, how executor.Invocation) string {
	switch {
	case len(how.Channel.Args) > 0:
		return "it may move the argument that --input-arg names"
	case l.ReadBefore:
		return "the input is read before that starts"
	case slices.ContainsFunc(how.Env, func(entry string) bool { return strings.Contains(entry, executor.InputMark) }):
		return "it names the input in a variable"
	case how.UsesStdin() && !l.InputIsIn:
		return "it gives it neither the input's name nor the input itself"
	case l.NamesOwn:
		return "it names temporary files of its own"
	}
	return ""
}
