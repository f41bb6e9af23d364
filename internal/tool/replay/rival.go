package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/copies"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/rewriter"
)

// OtherBuild is one of the program or of a library, rewritten or not.
type OtherBuild struct {
	Path    string
	IsLater bool // the campaign's is the old one
}

// rival sets another build against a session's. If either has heap checks, both get them: else a bug of both would seem to be of one.
type rival struct {
	OtherBuild
	session    *Session
	own, other *trace.Judge // each is nil unless that build was rewritten here
}

func (s *Session) openRival(ctx context.Context, other OtherBuild) (*rival, error) {
	if channel.HasCallByAddress(s.how.Channel.Calls) {
		return nil, errors.New(`a --call names a function that is not exported, which cannot be found in another build; use "sieverw patch"`)
	}
	if _, err := os.Stat(other.Path); err != nil {
		return nil, err
	}
	r := &rival{OtherBuild: other, session: s}
	rewritten, err := program.Open(other.Path)
	switch {
	case err == nil && rewritten.HeapChecks() && !s.Program.HeapChecks():
		r.own, err = s.withHeapChecks(ctx, s.Program, nil)
	case !s.Program.HeapChecks() || err == nil && rewritten.HeapChecks():
		return r, nil
	case err == nil:
		r.other, err = s.withHeapChecks(ctx, rewritten, nil)
	default:
		var m *program.Module
		m, err = program.Lift(other.Path)
		if err == nil {
			r.other, err = s.withHeapChecks(ctx, s.Program, m)
		}
	}
	return r, err
}

// withHeapChecks rewrites a program anew, with another build in the place of one of its files unless that is nil.
func (s *Session) withHeapChecks(ctx context.Context, p *program.Program, other *program.Module) (*trace.Judge, error) {
	folder := filepath.Join(s.scratch, "rival")
	paths, err := originalsOf(p, other, copies.Folder(folder))
	if err != nil {
		return nil, err
	}
	o := rewriter.Options{Program: paths[0], Libraries: paths[1:], Output: folder + ".sieve", HeapChecks: true}
	if _, err := rewriter.Rewrite(ctx, o); err != nil {
		return nil, fmt.Errorf("both builds need heap checks: %w", err)
	}
	checked, err := program.Open(o.Output)
	if err != nil {
		return nil, err
	}
	how := s.how
	how.Copies = ""
	workspace, err := executor.NewWorkspace(how, folder+".run")
	if err != nil {
		return nil, err
	}
	return trace.NewJudge(checked, workspace), nil
}

func originalsOf(p *program.Program, other *program.Module, folder copies.Folder) (paths []string, _ error) {
	var replaced *program.Module
	if other != nil {
		replaced = p.NewBuildOf(other.Image, other.Name)
		if replaced == nil {
			return nil, fmt.Errorf("%s is a library, and the campaign has no build of it; rewrite with --lib", other.Name)
		}
	}
	for _, m := range p.Shown() {
		path, data := m.Path, m.Image.Data
		if m == replaced {
			path, data = cmp.Or(other.File, other.Path), other.Image.Data
		}
		if !copies.Holds(path, data) || m == replaced && m.Index > 0 {
			var err error
			path, err = folder.Keep(m.Name, data)
			if err != nil {
				return nil, err
			}
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (r *rival) close() {
	if judge := cmp.Or(r.own, r.other); judge != nil {
		judge.Close()
	}
}

// compare takes an input's crash in the session's build, or nil. It returns the crash to show, if either build has one.
func (r *rival) compare(input []byte, own *trace.Crash) (_ *trace.Crash, verdict string, err error) {
	if r == nil {
		return own, "", nil
	}
	s := r.session
	if own == nil && r.own != nil {
		own, _, err = r.own.Try(input, s.Timeout)
		if err != nil {
			return nil, "", err
		}
	}
	var other *trace.Crash
	if r.other != nil {
		other, _, err = r.other.Try(input, s.Timeout)
	} else {
		other, err = s.Judge.TryOld(r.Path, input, s.Timeout)
	}
	switch {
	case own != nil && other != nil:
		verdict = StillThere
	case own != nil == r.IsLater:
		verdict = Fixed
	default:
		verdict = New
	}
	return r.lasting(cmp.Or(own, other), own == nil), verdict, err
}

// lasting gives a crash a build that outlives the session, for the command that repeats it.
func (r *rival) lasting(crash *trace.Crash, isOthers bool) *trace.Crash {
	if crash == nil || !strings.HasPrefix(crash.Build.Path, r.session.scratch) {
		return crash
	}
	crash.Build, _ = r.session.Judge.Original() // it has run already
	if other, err := image.Open(r.Path); isOthers && err == nil && other.IsProgram() {
		crash.Build = trace.Build{Path: r.Path}
	} else if isOthers {
		crash.Build.Preloads = append([]string{r.Path}, crash.Build.Preloads...)
	}
	return crash
}
