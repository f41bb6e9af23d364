package replay

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/severity"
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
	Assessment
	AllocationSite string   `json:"allocation_site,omitempty"` // of the heap block
	Title          string   `json:"title"`
	Passed         bool     `json:"passed_target"`
	Reached        []string `json:"reached"`
	Verdict        string   `json:"verdict,omitempty"`
	Inputs         []string `json:"inputs"` // the smallest first
	Command        string   `json:"command"`
	Script         string   `json:"script,omitempty"` // the same for a session, with all that it needs but the input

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
	other    *rival // nil without another build
}

// Triage replays a campaign's crashes, its unconfirmed findings, and the queue entries that it had no time to judge.
// With another build, it also replays what reached a target there, as that shows what a patch fixed.
func (s *Session) Triage(ctx context.Context, folder string, other OtherBuild) (*Triage, error) {
	defer context.AfterFunc(ctx, s.interrupt)()
	t := &triager{Session: s}
	t.Triage = Triage{Groups: []*Group{}, NotRepeated: []string{}, Unconfirmed: []Unconfirmed{}, Changed: s.changed}
	if record.Read(folder, record.StatusFile, &t.progress) != nil {
		t.progress = progress{} // then every entry is judged
	}
	kinds := []corpus.Kind{corpus.Crashes, corpus.Unconfirmed, corpus.Queued}
	if other.Path != "" {
		r, err := s.openRival(ctx, other)
		if err != nil {
			return nil, err
		}
		defer r.close()
		t.other = r
		kinds = []corpus.Kind{corpus.Crashes, corpus.Unconfirmed, corpus.Reached, corpus.Queued}
	}
	for _, kind := range kinds {
		if err := t.takeAll(ctx, folder, kind); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	t.NotSaved = max(t.progress.Unconfirmed-len(t.Unconfirmed), 0)
	if err := t.assessAll(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	t.Groups = sortGroups(t.Groups)
	return &t.Triage, nil
}

// nowAndThen returns a function that tells of progress, once the work has gone on for a while since it last did.
func (t *triager) nowAndThen() func(format string, args ...any) {
	told := time.Now()
	return func(format string, args ...any) {
		if t.Tell != nil && time.Since(told) >= 2*tellEvery {
			told = time.Now()
			t.Tell(fmt.Sprintf(format, args...))
		}
	}
}

func (t *triager) assessAll(ctx context.Context) error {
	tell := t.nowAndThen()
	for i, g := range t.Groups {
		tell("ranking cause %d of %d", i+1, len(t.Groups))
		input, err := ReadInput(g.Inputs[0])
		if err != nil {
			return err
		}
		g.Assessment, err = t.assess(ctx, g.Crash, input)
		if err != nil {
			return err
		}
		g.AllocationSite = allocationSite(g.Crash)
		if g.Warning != "" {
			g.Command, g.Script = text.Command("sieverw", "replay", g.Inputs[0]), ""
		}
	}
	return ctx.Err()
}

// Worst returns the highest rank of a crash that is not mended, or "" if there is none.
func (t *Triage) Worst() (worst severity.Rank) {
	for _, g := range t.Groups {
		if g.Verdict != Fixed && severity.Compare(g.Severity, worst) > 0 {
			worst = g.Severity
		}
	}
	return worst
}

func (t *triager) takeAll(ctx context.Context, folder string, kind corpus.Kind) error {
	paths, err := corpus.Names(folder, kind)
	if err != nil {
		return err
	}
	for i, name := range paths {
		paths[i] = filepath.Join(corpus.Dir(folder, kind), name)
	}
	if kind == corpus.Queued {
		paths, err = t.worthTrying(ctx, paths)
		if err != nil {
			return err
		}
	}
	tell := t.nowAndThen()
	for i, path := range paths {
		tell("replaying input %d of %d in %s", i+1, len(paths), kind)
		if err := t.take(path, kind); err != nil {
			return err
		}
	}
	return nil
}

func (t *triager) take(path string, kind corpus.Kind) error {
	input, err := ReadInput(path)
	if err != nil {
		return err
	}
	result, err := t.examine(input)
	if err != nil {
		return err
	}
	if kind == corpus.Unconfirmed {
		name := filepath.Base(path)
		t.Unconfirmed = append(t.Unconfirmed, Unconfirmed{path, corpus.Field(name, "kind"), corpus.Field(name, "why"), *result})
	}
	crash, verdict, err := t.other.compare(input, result.Crash)
	if crash != nil {
		t.add(crash, verdict, path, len(input), result.Reached)
	} else if kind == corpus.Crashes {
		t.NotRepeated = append(t.NotRepeated, path)
	}
	return err
}

// worthTrying returns the entries of the queue that may crash, or that reach a target if there is another build.
func (t *triager) worthTrying(ctx context.Context, queue []string) ([]string, error) {
	const worthTelling = 200 // fewer take a second or so
	judged := len(queue)
	for judged > 0 && corpus.ID(filepath.Base(queue[judged-1])) >= t.progress.FirstUnjudged {
		judged--
	}
	if unjudged := len(queue) - judged; unjudged >= worthTelling && t.Tell != nil {
		t.Tell("running " + text.Count(unjudged, "input") + " of the queue in the original")
	}
	suspect, err := t.screen(ctx, queue[judged:])
	if err != nil {
		return nil, err
	}
	var worth []string
	for i, path := range queue {
		if i < judged && t.other == nil {
			continue
		}
		input, err := ReadInput(path)
		if err != nil {
			return nil, err
		}
		seen, err := t.Observe(input, false)
		if err != nil {
			return nil, err
		}
		mayCrash := i >= judged && (suspect[i-judged] || seen.Handled != 0)
		if mayCrash || t.other != nil && len(seen.Reached) > 0 {
			worth = append(worth, path)
		}
	}
	return worth, nil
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
		g.Command, g.Script = t.Command(crash, path), t.Script(crash, path)
	} else {
		g.Inputs = append(g.Inputs, path)
	}
	if len(reached) > len(g.Reached) {
		g.Passed, g.Reached = true, reached
	}
}
