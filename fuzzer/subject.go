package fuzzer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/launcher"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// subject is what a campaign fuzzes and what it starts from: the options, read and checked. It never changes.
type subject struct {
	program    *program.Program
	coverage   *program.CoverageMap
	invocation executor.Invocation
	form       channel.Form
	reader     channel.Reader
	crashExits trace.CrashExits
	targets    []target.Target
	routes     []hooks.Route
	graph      *cfg.Graph             // with no observed edges
	pointers   func() *pointers.Model // nil without targets
	oldBuild   string                 // of a diff: target
	tokens     [][]byte
	seeds      []corpus.Seed

	dictionaryFiles []stamp
	skippedSeeds    []string
}

func openSubject(ctx context.Context, o *Options, tell *teller) (*subject, error) {
	if len(o.Command) == 0 {
		return reopenSubject(o, tell)
	}
	how, err := o.invocation()
	if err != nil {
		return nil, err
	}
	s := &subject{invocation: how, reader: how.Reader(o.MaxLen)}
	if err := s.findSeeds(o, tell); err != nil {
		return nil, err
	}
	if err := s.openProgram(ctx, o, tell); err != nil {
		return nil, err
	}
	for _, step := range []func(*Options, *teller) error{s.setInvocation, s.bindCalls, s.resolveTargets, s.studyCode, s.readTokens} {
		if err := step(o, tell); err != nil {
			return nil, err
		}
	}
	p := s.program
	if trace.NeedsPipe(ctx, p, s.invocation, s.middleSeed()) {
		s.invocation.Pipe = true
		tell.log("the program reads standard input only from a pipe, so it gets one")
	}
	s.crashExits = trace.CrashExitsOf(p, s.invocation)
	return s, nil
}

func (s *subject) openProgram(ctx context.Context, o *Options, tell *teller) error {
	start, err := launcher.Open(ctx, o.Command[0], s.invocation, s.samples())
	if err != nil {
		return err
	}
	for _, note := range start.Notes {
		tell.log("%s", note)
	}
	for _, warning := range start.Program.Warnings() {
		tell.log("warning: %s", warning)
	}
	s.program, s.coverage, s.invocation = start.Program, start.Program.NewCoverageMap(), start.Invocation
	return nil
}

func (s *subject) bindCalls(o *Options, tell *teller) (err error) {
	calls := &s.invocation.Channel.Calls
	*calls, err = channel.Bind(*calls, s.program, o.DebugFiles...)
	if err != nil {
		return err
	}
	s.program = channel.Calling(s.program, *calls)
	if s.program.IsCalledInside() {
		tell.log("the calls lead into the program directly, so what they find may not be reachable from real input")
	}
	return nil
}

func (s *subject) resolveTargets(o *Options, tell *teller) (err error) {
	request := target.Request{Specs: o.Targets, DebugFiles: o.DebugFiles, Ordered: o.Ordered, Note: func(words string) { tell.log("note: %s", words) }}
	if len(o.Targets) > 0 {
		s.oldBuild = ""
		s.targets, err = request.Resolve(s.program)
	}
	if err != nil {
		return err
	}
	if len(s.targets) == 0 && o.StopOn == Reach {
		return errors.New("--stop-on reach needs a target; name one with -t")
	}
	for _, warning := range target.Warnings(s.program, s.targets) {
		tell.log("warning: %s", warning)
	}
	for _, spec := range o.Targets {
		if old, ok := strings.CutPrefix(spec, "diff:"); ok {
			s.oldBuild, _ = filepath.Abs(old) // it was just read
		}
	}
	return nil
}

// studyCode works out what only a campaign with targets needs.
func (s *subject) studyCode(o *Options, _ *teller) error {
	s.graph = s.program.Graph
	if len(s.targets) == 0 {
		return nil
	}
	sites := parallel.Later(func() *pointers.Sites { return pointers.ReadSites(s.program) })
	s.pointers = parallel.Later(func() *pointers.Model { return sites().Model() })
	if o.Tripwires == On {
		s.graph = sites().Graph()
	}
	s.routes = hooks.Routes(s.targets)
	hooks.AddSteps(s.routes, s.graph)
	return nil
}

// watches returns one for each target that is a call site, by target; or nil if none is.
func (s *subject) watches() (watches []*control.Watch) {
	for i, t := range s.targets {
		if t.Callee == "" {
			continue
		}
		if watches == nil {
			watches = make([]*control.Watch, len(s.targets))
		}
		watches[i] = control.NewWatch(s.program, t)
	}
	return watches
}

func (s *subject) targetNames() []string {
	names := make([]string, len(s.targets))
	for i, t := range s.targets {
		names[i] = t.Name
	}
	return names
}

func (s *subject) findSeeds(o *Options, tell *teller) (err error) {
	s.seeds, err = s.listSeeds(o, func(path, why string) {
		s.skippedSeeds = append(s.skippedSeeds, path)
		tell.log(skippingSeed, path, why)
	})
	return err
}

func (s *subject) listSeeds(o *Options, skip func(path, why string)) ([]corpus.Seed, error) {
	if o.Seeds == "" || o.Seeds == "-" { // "-i -" is how AFL++ resumes
		return nil, nil
	}
	limit := o.MaxLen
	if s.reader.Form.IsSession() {
		limit = max(limit, channel.MaxCapture)
	}
	return corpus.FindSeeds(o.Seeds, limit, skip)
}

func (s *subject) setInvocation(o *Options, tell *teller) error {
	given := s.invocation.Anchored()
	// The program sees its original's name, by which it may decide what to be or where its files are.
	given.Name = cmp.Or(given.Name, s.program.Modules[0].Path)
	s.invocation = record.InvocationIn(o.Folder, s.program, given)
	s.form, s.reader = s.invocation.Form(o.MaxLen), s.invocation.Reader(o.MaxLen)
	if o.MaxLen < s.form.LeastSize() {
		return fmt.Errorf("--max-len %d has no room for the lengths of the input's parts; give at least %d", o.MaxLen, s.form.LeastSize())
	}
	for _, variable := range s.invocation.Env {
		if !slices.Contains(given.Env, variable) {
			name, _, _ := strings.Cut(variable, "=")
			tell.log("keeping the earlier campaign's %s; --env changes it", name)
		}
	}
	if info, err := os.Stat(s.invocation.Folder); o.WorkFolder != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("the working folder %s does not exist; check --cwd", o.WorkFolder)
	}
	for _, path := range s.invocation.Policy.Writable {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%s does not exist; make it before giving it to --allow-write", path)
		}
	}
	if given.OutsideInput() != "" && o.Workers > 1 && sandbox.NamespaceError() != nil {
		return fmt.Errorf("workers cannot share the one file %s; give -f a bare name, and each gets its own", o.InputName)
	}
	return nil
}
