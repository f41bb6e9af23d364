package launcher

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

const copySuffix = ".sieve"

// withGuests adds the rewritten programs that the program executes, or names.
func withGuests(ctx context.Context, s *Start, samples [][]byte) *Start {
	if !executor.MayExecute(s.Program) || len(s.Invocation.Channel.Calls) > 0 {
		return s
	}
	first, how := s.Program.Modules[0], s.Invocation.Anchored()
	how.Name = cmp.Or(how.Name, first.Path)
	executed := executedBy(ctx, first.File, how, samples)
	if len(executed) > 0 {
		s.adviseOnReader(ctx, how, samples[0])
	}
	named := func(path string) bool {
		return slices.Contains(executed, path) || slices.Contains(how.Args, path) || bytes.Contains(first.Image.Data, []byte(path+"\x00"))
	}
	for _, path := range candidates(first, slices.Concat(executed, how.Args)) {
		wider, err := s.Program.With(path)
		if err != nil {
			if named(path) {
				s.Notes = append(s.Notes, fmt.Sprint("warning: ", err))
			}
			continue
		}
		if guest := wider.Guests[len(wider.Guests)-1]; named(guest.File) || named(guest.Path) {
			s.Program = wider
			s.Notes = append(s.Notes, fmt.Sprintf("following the program into %s", guest.File))
		}
	}
	return s
}

// executedBy returns the other files that a program executes for some samples.
func executedBy(ctx context.Context, path string, how executor.Invocation, samples [][]byte) []string {
	var paths []string
	for _, input := range samples {
		for _, l := range trace.Survey(ctx, path, how, input, false) {
			if l.Path != path && l.Path != how.Name && !slices.Contains(paths, l.Path) {
				paths = append(paths, l.Path)
			}
		}
	}
	return paths
}

// candidates returns the rewritten files among some paths, and those beside the program that have the name of
// one of these, or of a file which it mentions.
func candidates(first *program.Module, given []string) []string {
	paths := slices.Clone(given)
	beside, _ := filepath.Glob(filepath.Join(filepath.Dir(first.File), "*"+copySuffix)) // with a bad pattern there are none
	for _, path := range beside {
		name := "/" + strings.TrimSuffix(filepath.Base(path), copySuffix)
		hasName := func(other string) bool { return strings.HasSuffix(other, name) }
		isMentioned := func(ending string) bool { return bytes.Contains(first.Image.Data, []byte(name+ending+"\x00")) }
		if slices.ContainsFunc(given, hasName) || isMentioned("") || isMentioned(copySuffix) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == first.File || !stored.PresentAt(path) })
}

// adviseOnReader tells of a program that only launches another, as a compiler's driver does.
func (s *Start) adviseOnReader(ctx context.Context, how executor.Invocation, input []byte) {
	path := s.Program.Modules[0].File
	seen := &observation{command: path, given: how, folder: how.Folder, launches: trace.Survey(ctx, path, how, input, true)}
	reader, ok := seen.reader()
	if !ok || seen.launches[0].Reads {
		return
	}
	s.Notes = append(s.Notes, fmt.Sprintf("advice: the program has its input read by %s; unless the program itself is of interest, %s",
		reader.Path, seen.recipe(reader)))
}
