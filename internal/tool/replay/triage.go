package replay

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/campaign/record"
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

// Unconfirmed is a finding that the campaign could not confirm, and what it does now.
type Unconfirmed struct {
	Input string `json:"input"`
	Kind  string `json:"kind"` // crash, reach or hang
	Why   string `json:"why"`
	Result
}

// Triage is a campaign's crashes, grouped.
type Triage struct {
	Groups      []*Group      `json:"groups"`
	NotRepeated []string      `json:"not_repeated"`
	Unconfirmed []Unconfirmed `json:"unconfirmed"`           // one that now crashes is in a group too
	NotSaved    int           `json:"unconfirmed_not_saved"` // they were like those that were
	Changed     []string      `json:"changed_variables"`     // inherited ones, since the campaign
}

// progress is what triage needs of a campaign's status.
type progress struct {
	Unconfirmed   int `json:"unconfirmed"`
	FirstUnjudged int `json:"first_unjudged"` // the queue's entries before it have run in the judge
}

// triager sorts one campaign's inputs.
type triager struct {
	*Session
	Triage
	progress progress
	oldBuild string
}

// Triage replays a campaign's crashes, its unconfirmed findings, and the queue entries that it had no time to judge.
// With an old build, it also replays what reached a target there, as that shows what a patch fixed.
func (s *Session) Triage(ctx context.Context, folder, oldBuild string) (*Triage, error) {
	defer context.AfterFunc(ctx, s.interrupt)()
	t := &triager{Session: s, oldBuild: oldBuild}
	t.Triage = Triage{Groups: []*Group{}, NotRepeated: []string{}, Unconfirmed: []Unconfirmed{}, Changed: s.changed}
	if record.Read(folder, record.StatusFile, &t.progress) != nil {
		t.progress = progress{} // then every entry is judged
	}
	kinds := []corpus.Kind{corpus.Crashes, corpus.Unconfirmed, corpus.Queued}
	if oldBuild != "" {
		if _, err := os.Stat(oldBuild); err != nil {
			return nil, err
		}
		kinds = []corpus.Kind{corpus.Crashes, corpus.Unconfirmed, corpus.Reached, corpus.Queued}
	}
	for _, kind := range kinds {
		names, err := corpus.Names(folder, kind)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			err := t.take(filepath.Join(corpus.Dir(folder, kind), name), kind)
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return nil, err
			}
		}
	}
	t.NotSaved = max(t.progress.Unconfirmed-len(t.Unconfirmed), 0)
	slices.SortStableFunc(t.Groups, func(a, b *Group) int { return len(b.Reached) - len(a.Reached) })
	return &t.Triage, nil
}

func (t *triager) take(path string, kind corpus.Kind) error {
	name := filepath.Base(path)
	unjudged := corpus.ID(name) >= t.progress.FirstUnjudged
	if kind == corpus.Queued && !unjudged && t.oldBuild == "" {
		return nil
	}
	input, err := ReadInput(path)
	if err != nil {
		return err
	}
	if kind == corpus.Queued {
		if worth, err := t.isWorthTrying(input, unjudged); !worth {
			return err
		}
	}
	result, err := t.examine(input)
	if err != nil {
		return err
	}
	if kind == corpus.Unconfirmed {
		t.Unconfirmed = append(t.Unconfirmed, Unconfirmed{path, corpus.Field(name, "kind"), corpus.Field(name, "why"), *result})
	}
	crash, verdict, err := t.compare(input, result.Crash)
	if crash != nil {
		t.add(crash, verdict, path, len(input), result.Reached)
	} else if kind == corpus.Crashes {
		t.NotRepeated = append(t.NotRepeated, path)
	}
	return err
}

// isWorthTrying takes a quick look at an entry of the queue.
func (t *triager) isWorthTrying(input []byte, unjudged bool) (bool, error) {
	seen, err := t.Observe(input, false)
	switch {
	case err != nil:
		return false, err
	case t.oldBuild != "" && len(seen.Reached) > 0:
		return true, nil
	case !unjudged:
		return false, nil
	case seen.Handled != 0:
		return true, nil
	}
	ending, err := t.Judge.Glance(input, t.Timeout)
	return ending.Suspect, err
}

// compare tries the old build, if there is one. It returns the crash to show, if either has one.
func (t *triager) compare(input []byte, now *trace.Crash) (_ *trace.Crash, verdict string, _ error) {
	if t.oldBuild == "" {
		return now, "", nil
	}
	before, err := t.Judge.TryOld(t.oldBuild, input, t.Timeout)
	switch {
	case now == nil:
		return before, Fixed, err
	case before == nil:
		return now, New, err
	}
	return now, StillThere, err
}

func (t *triager) add(crash *trace.Crash, verdict, path string, size int, reached []string) {
	i := slices.IndexFunc(t.Groups, func(g *Group) bool { return g.Verdict == verdict && g.Cause() == crash.Cause() })
	if i < 0 {
		i = len(t.Groups)
		t.Groups = append(t.Groups, &Group{Verdict: verdict, Reached: []string{}})
	}
	g := t.Groups[i]
	if g.Crash == nil || size < g.smallest {
		g.Inputs = slices.Insert(g.Inputs, 0, path)
		g.Crash, g.Title, g.smallest = crash, crash.Title(), size
		g.Command = t.Command(crash, path)
	} else {
		g.Inputs = append(g.Inputs, path)
	}
	if len(reached) > len(g.Reached) {
		g.Passed, g.Reached = true, reached
	}
}
