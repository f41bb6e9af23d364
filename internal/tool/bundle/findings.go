package bundle

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/patch"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// build is one that the script finds, and the session that knows how it is run.
type build struct {
	*replay.Session
	name  string
	there trace.Build
}

// addBuild has the script look for a program's original files. name is "old", "new", or "" for the only one.
func (b *Bundle) addBuild(s *replay.Session, name string) build {
	folder := cmp.Or(name, "original")
	word := `"$work"/` + folder
	own := build{s, folder, trace.Build{Path: b.places.standIn(word + "/" + text.Quote(s.Program.Modules[0].Name))}}
	for _, m := range s.Program.Shown() {
		id := record.Identify(m.Image)
		b.manifest.Modules = append(b.manifest.Modules, module{m.Name, name, len(m.Image.Data), id})
		fmt.Fprintln(&b.script, text.Command("locate", folder, filepath.Base(m.Name), fmt.Sprint(len(m.Image.Data)), id.SHA256))
	}
	if len(s.Program.Modules) > 1 {
		own.there.Links = b.places.standIn(word)
	}
	if s.Program.IsLibrary() {
		own.there.Path = b.places.standIn(b.keep("files/host-"+folder, s.Program.Modules[0].Image.Data))
	}
	return own
}

const commandWarning = "the program runs a command that this input makes; run it only in a sandbox"

// addFinding has the script run the input of a file in some builds.
func (b *Bundle) addFinding(f finding, path string, builds ...build) error {
	const checker, limit = "valgrind -q --error-exitcode=99", "timeout 30"
	input, err := replay.ReadInput(path)
	if err != nil {
		return err
	}
	number := len(b.manifest.Findings) + 1
	f.Input = fmt.Sprint("inputs/", number)
	b.manifest.Findings = append(b.manifest.Findings, f)
	path, _ = filepath.Abs(path) // it was just read
	b.places.words[path] = b.keep(f.Input, input)
	fmt.Fprintf(&b.script, "\nif wanted %d %s; then\n", number, text.Quote(text.Safe(withoutPaths(f.Title))))
	for _, own := range builds {
		makes, err := own.MakesCommand(input)
		if err != nil {
			return err
		}
		if makes {
			b.manifest.Findings[number-1].Warning = commandWarning
			fmt.Fprintf(&b.script, "  echo %s\n", text.Quote("not run in the "+own.name+" build: "+commandWarning))
			continue
		}
		there := replay.Elsewhere{
			Build: own.there, Word: b.places.wordFor, Keep: func(name string, data []byte) string { return b.keep("files/"+name, data) },
		}
		switch {
		case f.Crash != nil && f.Crash.Heap != nil:
			there.Checker = checker
		case f.isHang:
			there.Checker = limit
		}
		command, err := own.Portable(path, there)
		if err != nil {
			return err
		}
		fmt.Fprintf(&b.script, "  (export TMPDIR=\"$work\"; %s)\n  echo \"the %s build ends with status $?\"\n", command, own.name)
	}
	b.script.WriteString("fi\n")
	return nil
}

// AddCampaign adds a minimised input for each cause of a crash in the campaign's own build.
func (b *Bundle) AddCampaign(ctx context.Context, s *replay.Session, t *replay.Triage) error {
	scratch, err := os.MkdirTemp("", "sieverw-bundle-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	own := b.addBuild(s, "")
	for i, g := range t.Groups {
		input, err := replay.ReadInput(g.Inputs[0])
		if err != nil {
			return err
		}
		if small, kept, err := s.Minimize(ctx, input); err == nil && kept == g.Title {
			input = small
		}
		path, f := filepath.Join(scratch, fmt.Sprint(i)), finding{Title: g.Title, Crash: g.Crash}
		if g.Verdict != "" {
			f.Title += " (" + g.Verdict + ")"
		}
		if err := cmp.Or(ctx.Err(), os.WriteFile(path, input, 0o600), b.addFinding(f, path, own)); err != nil {
			return err
		}
	}
	return nil
}

// AddPatch adds each difference, to be run in both builds.
func (b *Bundle) AddPatch(folder string, r *patch.Result) error {
	if r.Identical {
		return fmt.Errorf("%s; leave out --bundle", r.Summary())
	}
	var builds []build
	for _, name := range []string{"old", "new"} {
		subject, err := record.Source{Folder: patch.CampaignIn(folder, name == "old")}.Load()
		if err != nil {
			return err
		}
		subject.Campaign.Invocation = subject.Campaign.Invocation.ShowingResults()
		s, err := replay.Resume(subject)
		if err != nil {
			return err
		}
		defer s.Close()
		builds = append(builds, b.addBuild(s, name))
	}
	for _, d := range r.Differences {
		title := fmt.Sprintf("%s, %s; old: %s; new: %s", d.Kind, r.Cause(d), d.Old, d.New)
		f := finding{Title: title, Crash: cmp.Or(d.NewCrash, d.OldCrash), isHang: d.Kind == patch.Hang}
		if err := b.addFinding(f, d.Input, builds...); err != nil {
			return err
		}
	}
	return nil
}
