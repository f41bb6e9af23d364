package replay

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Verdicts on a crash, when there are two builds.
const (
	Fixed      = "fixed"       // only the old build crashes
	StillThere = "still there" // both do
	New        = "new"         // only the new one does
)

// Group is the inputs that crash for one cause.
type Group struct {
	*trace.Crash
	Title   string   `json:"title"`
	Passed  bool     `json:"passed_target"`
	Reached []string `json:"reached"`
	Verdict string   `json:"verdict,omitempty"`
	Inputs  []string `json:"inputs"` // the smallest first
	Command string   `json:"command"`

	smallest int
}

// Triage is a campaign's crashes, grouped.
type Triage struct {
	Groups      []*Group `json:"groups"`
	NotRepeated []string `json:"not_repeated"`
}

// Triage replays a campaign's crashes. With an old build, it also replays what reached a target there, as that shows what a patch fixed.
func (s *Session) Triage(ctx context.Context, folder, oldBuild string) (*Triage, error) {
	t := &Triage{Groups: []*Group{}, NotRepeated: []string{}}
	kinds := []corpus.Kind{corpus.Crashes}
	if oldBuild != "" {
		kinds = append(kinds, corpus.Reached, corpus.Queued)
		if _, err := os.Stat(oldBuild); err != nil {
			return nil, err
		}
	}
	for _, kind := range kinds {
		for _, name := range corpus.List(folder, kind) {
			if err := cmp.Or(ctx.Err(), s.triageOne(t, filepath.Join(corpus.Dir(folder, kind), name), kind, oldBuild)); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(t.Groups, func(a, b *Group) int { return len(b.Reached) - len(a.Reached) })
	return t, nil
}

func (s *Session) triageOne(t *Triage, path string, kind corpus.Kind, oldBuild string) error {
	input, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	seen, err := s.Observe(input, kind != corpus.Queued)
	if err != nil || kind == corpus.Queued && len(seen.Reached) == 0 {
		return err
	}
	crash, _, err := s.Judge.Try(input, s.Timeout)
	build, verdict := cmp.Or(s.Judge.Original(), s.Program.Modules[0].File), ""
	if err == nil && oldBuild != "" {
		var before *trace.Crash
		switch before, err = s.Judge.TryOld(oldBuild, input, s.Timeout); {
		case crash == nil:
			crash, build, verdict = before, oldBuild, Fixed
		case before == nil:
			verdict = New
		default:
			verdict = StillThere
		}
	}
	if crash == nil {
		if err == nil && kind == corpus.Crashes {
			t.NotRepeated = append(t.NotRepeated, path)
		}
		return err
	} else if crash.Heap != nil && verdict != Fixed {
		build = s.Program.Modules[0].File // the original survives it
	}
	i := slices.IndexFunc(t.Groups, func(g *Group) bool { return g.Verdict == verdict && g.Cause() == crash.Cause() })
	if i < 0 {
		i, t.Groups = len(t.Groups), append(t.Groups, &Group{Verdict: verdict, Reached: []string{}})
	}
	g := t.Groups[i]
	if g.Inputs = append(g.Inputs, path); g.Crash == nil || len(input) < g.smallest {
		g.Inputs[0], g.Inputs[len(g.Inputs)-1] = path, g.Inputs[0]
		g.Crash, g.Title, g.smallest, g.Command = crash, crash.Title(), len(input), s.Command(build, path)
	}
	if len(seen.Reached) > len(g.Reached) {
		g.Passed, g.Reached = true, s.names(seen.Reached)
	}
	return err
}

// Command returns a shell command that runs a build on an input, in the way that the campaign did.
func (s *Session) Command(build, input string) string {
	how := s.Executor.Workspace.Invocation
	input, _ = filepath.Abs(input) // it fails only if the working folder is gone
	var steps []string
	if how.Folder != "" {
		steps = append(steps, text.Command("cd", how.Folder))
	} else if how.InputName != "" {
		steps = append(steps, `cd "$(mktemp -d)"`)
	}
	if how.InputName != "" {
		steps, input = append(steps, text.Command("cp", input, how.InputName)), how.InputName
	}
	command := text.Command(append([]string{build}, how.ArgsFor(input)...)...)
	if strings.Contains(filepath.Base(build), ".so") { // an old build of a library
		command = "LD_PRELOAD=" + text.Quote(build) + " " + text.Command(append([]string{s.Judge.Original()}, how.ArgsFor(input)...)...)
	}
	if how.UsesStdin() {
		command += " < " + text.Quote(input)
	}
	return strings.Join(append(steps, command), " && ")
}
