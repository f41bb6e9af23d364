// Package target turns the ways in which people name a place in a binary into blocks of its graph.
package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Target is reached when any of its places is.
type Target struct {
	Name   string
	Places []Place
	// Way has the places that a run should pass first, in turn. They steer, and are not needed for a reach.
	Way [][]Place
	// Ordered is set in all of a campaign's targets or in none. They are then reached all at once, by a run that passes them in turn.
	Ordered bool
	// Callee is the import that it calls, if it was named as a call site.
	Callee string
}

// Place is an instruction, or the entry of a function.
type Place struct {
	Node       cfg.Node
	Addr       cfg.Addr
	IsFunction bool
}

// resolver looks for targets in some of a program's modules.
type resolver struct {
	*program.Program
	scope      []*program.Module
	debugFiles []string
	note       func(string)
	// These keep what was worked out for one target for the next.
	debug   map[*program.Module]*debugInfo
	names   map[nameTable]map[string][]named
	strings map[*program.Module]*stringTable
	rows    map[string][]lineRow // by the file's path as it was given
}

func newResolver(p *program.Program, debugFiles []string) (resolver, error) {
	for _, path := range debugFiles {
		if err := checkDebugFile(path); err != nil {
			return resolver{}, err
		}
	}
	return resolver{
		Program: p, scope: p.Shown(), debugFiles: debugFiles, note: func(string) {},
		debug:   map[*program.Module]*debugInfo{},
		names:   map[nameTable]map[string][]named{},
		strings: map[*program.Module]*stringTable{},
		rows:    map[string][]lineRow{},
	}, nil
}

// Resolve finds the targets that the user named. One name may give several, as a diff does.
// debugFiles are more files and folders in which to look for debug data.
func Resolve(p *program.Program, specs []string, debugFiles ...string) ([]Target, error) {
	return Request{Specs: specs, DebugFiles: debugFiles}.Resolve(p)
}

// Request is all that the user has said of some targets.
type Request struct {
	Specs, DebugFiles []string
	Ordered           bool // a run must pass them in turn, and one may come several times
	// Note, if set, is told of what was named and is not there, where that is no error.
	Note func(string)
}

// Resolve finds them.
func (q Request) Resolve(p *program.Program) ([]Target, error) {
	r, err := newResolver(p, q.DebugFiles)
	if err != nil {
		return nil, err
	}
	if q.Note != nil {
		r.note = q.Note
	}
	if q.Ordered {
		return r.resolveInOrder(q.Specs)
	}
	var targets targetSet
	for _, spec := range q.Specs {
		if err := r.resolveInto(&targets, spec); err != nil {
			return nil, err
		}
	}
	return targets.list, nil
}

// MaxOrdered is the most targets that can be in order.
const MaxOrdered = 64

func (r resolver) resolveInOrder(specs []string) ([]Target, error) {
	var all []Target
	for _, spec := range specs {
		var own targetSet
		if err := r.resolveInto(&own, spec); err != nil {
			return nil, err
		}
		for _, t := range own.list {
			all = append(all, Target{Name: t.Name, Places: t.Places, Ordered: true})
		}
	}
	if len(all) > MaxOrdered {
		return nil, fmt.Errorf("%d targets are more than the limit of %d for --ordered; name fewer", len(all), MaxOrdered)
	}
	return all, nil
}

// Function finds the one function that a name or an address means.
func Function(p *program.Program, spec string, debugFiles ...string) (cfg.Node, error) {
	r, err := newResolver(p, debugFiles)
	if err != nil {
		return cfg.NoNode, err
	}
	found, err := r.resolve(spec)
	if err != nil {
		return cfg.NoNode, err
	}
	return p.Graph.Entry(found[0].Places[0].Node), nil
}

// targetSet holds each set of places once, under the first name that it was given.
type targetSet struct {
	list    []Target
	byFirst map[Place][][]Place
}

func (s *targetSet) add(t Target) {
	if s.byFirst == nil {
		s.byFirst = map[Place][][]Place{}
	}
	alike := s.byFirst[t.Places[0]]
	if !slices.ContainsFunc(alike, func(places []Place) bool { return slices.Equal(places, t.Places) }) {
		s.byFirst[t.Places[0]] = append(alike, t.Places)
		s.list = append(s.list, t)
	}
}

func (r resolver) resolveInto(targets *targetSet, spec string) error {
	found, err := r.resolve(spec)
	if err != nil {
		return err
	}
	for _, t := range found {
		watched, err := r.watchable(t)
		if err != nil {
			return err
		}
		targets.add(watched)
	}
	if len(targets.list) > abi.MaxTargets {
		return fmt.Errorf("%d targets are more than the limit of %d; name fewer", len(targets.list), abi.MaxTargets)
	}
	return nil
}

func (r resolver) resolve(spec string) ([]Target, error) {
	name, rest := spec, strings.TrimSpace(spec)
	if module, place, ok := cutModule(rest); ok {
		if m := r.module(module); m != nil {
			r.scope, rest = []*program.Module{m}, place
		} else if strings.Contains(module, ".so") && !sourceLine.MatchString(rest) {
			return nil, fmt.Errorf("target %s: %s was not rewritten with this program; rewrite it again with --lib %s", spec,
				module, module)
		}
	}
	var places []Place
	var err error
	kind, value, _ := strings.Cut(spec, ":")
	switch {
	case rest == "":
		return nil, fmt.Errorf(`a target is empty; name a function or an address, which "sieverw inspect" lists`)
	case strings.HasPrefix(rest, "diff:") && rest != strings.TrimSpace(spec):
		return r.changedSince(strings.TrimPrefix(rest, "diff:"), r.scope[0])
	case kind == "diff":
		return r.changedSince(value, nil)
	case kind == "file":
		return r.listedIn(value)
	case kind == "trace":
		return r.reportedIn(value)
	case strings.HasPrefix(rest, "calls:") && !strings.HasPrefix(rest, "calls::"):
		return r.callSites(strings.TrimPrefix(rest, "calls:"))
	case kind == "string":
		places, err = r.usersOfString(value)
	case strings.HasPrefix(rest, "string:"):
		places, err = r.usersOfString(strings.TrimPrefix(rest, "string:"))
	case strings.HasPrefix(rest, "import:"):
		places, err = r.callersOfImport(strings.TrimPrefix(rest, "import:"))
	case sourceLine.MatchString(rest):
		places, err = r.sourceLine(rest)
	default:
		name = strings.TrimSpace(spec)
		places, err = r.symbolOrAddress(rest)
	}
	if err != nil {
		return nil, fmt.Errorf("target %s %w", spec, err)
	}
	return []Target{{Name: name, Places: places}}, nil
}

// cutModule splits "libz.so.1:inflate", and also "libz.so.1+0x1234" and "libz.so.1!inflate" as debuggers write them.
func cutModule(spec string) (module, place string, ok bool) {
	if at := strings.IndexAny(spec, ":!"); at > 0 && !strings.HasPrefix(spec[at:], "::") {
		return spec[:at], spec[at+1:], true
	}
	if at := strings.LastIndex(spec, "+0x"); at > 0 {
		return spec[:at], spec[at+1:], true
	}
	return "", "", false
}

// module finds a module by its name, a file name that it goes by, or the start of its soname.
func (r resolver) module(name string) *program.Module {
	name = name[strings.LastIndexByte(name, '/')+1:]
	for _, matches := range []func(*program.Module) bool{
		func(m *program.Module) bool {
			return m.Name == name || strings.HasSuffix(m.File, "/"+name) || strings.HasSuffix(m.Path, "/"+name)
		},
		func(m *program.Module) bool {
			return m.Index > 0 && (strings.HasPrefix(name, m.Name+".") || strings.HasPrefix(name, "lib") &&
				strings.HasPrefix(m.Name, name))
		},
	} {
		if i := slices.IndexFunc(r.Modules, matches); i >= 0 {
			return r.Modules[i]
		}
	}
	return nil
}

// placeAt returns the place of the instruction that holds addr.
func (r resolver) placeAt(m *program.Module, addr cfg.Addr) (Place, bool) {
	id := m.BlockAt(addr)
	if id == cfg.NoBlock {
		return Place{}, false
	}
	for _, in := range m.Instructions(id, nil) {
		if uint64(addr)-in.Addr < uint64(in.Len) {
			addr = cfg.Addr(in.Addr)
		}
	}
	return Place{r.Graph.Node(m.Index, id), addr, m.Funcs[m.Blocks[id].Func].Addr == addr}, true
}

// watchable drops the places that no probe would see, and fails if that leaves none.
func (r resolver) watchable(t Target) (Target, error) {
	reason := ""
	t.Places = slices.DeleteFunc(t.Places, func(p Place) bool {
		m, id := r.Locate(p.Node)
		_, copied := m.CopyAddr(id)
		if !copied {
			reason = m.LeftReason(m.Blocks[id].Func)
		}
		return !copied
	})
	if len(t.Places) == 0 {
		return t, fmt.Errorf("target %s is in a function that is not instrumented, because %s; aim at its caller", t.Name,
			reason)
	}
	return t, nil
}

// Goals gives the analysis its targets.
func Goals(targets []Target) []cfg.Target {
	var goals []cfg.Target
	for _, t := range targets {
		goals = append(goals, GoalsAt(t.Places)...)
	}
	return goals
}

// GoalsAt is Goals for some places.
func GoalsAt(places []Place) []cfg.Target {
	goals := make([]cfg.Target, len(places))
	for i, p := range places {
		goals[i] = cfg.Target{Node: p.Node, IsFunction: p.IsFunction}
	}
	return goals
}

// In returns the indexes of the targets that a trace shows to be reached.
func In(trace abi.Trace, targets []Target) []int {
	var reached []int
	for hit := range trace.Hits() {
		if int(hit.Counter()) < len(targets) {
			reached = append(reached, int(hit.Counter()))
		}
	}
	slices.Sort(reached)
	return reached
}

// Warnings tells of the targets that not even the sound graph has a way to.
// It walks forward from the start once, because an analysis for each of a thousand targets takes seconds.
func Warnings(p *program.Program, targets []Target) (warnings []string) {
	const explained = 8
	if len(targets) == 0 {
		return nil
	}
	mayRun := MayRun(p)
	var others []string
	for _, t := range targets {
		switch {
		case mayRun(t):
		case len(warnings) == explained:
			others = append(others, t.Name)
		default:
			if why := Unreachable(p, t); why != "" {
				warnings = append(warnings, fmt.Sprintf("%s cannot be reached: %s", t.Name, why))
			}
		}
	}
	if len(others) > 0 {
		warnings = append(warnings, text.Some(others)+" cannot be reached either")
	}
	return warnings
}

// MayRun returns a quick test of whether the sound graph has a way to a target. Where that says no, Unreachable has the last word.
func MayRun(p *program.Program) func(Target) bool {
	start := cfg.Target{Node: cfg.Node(p.Graph.Blocks()), IsFunction: true} // the root's first step follows the blocks
	a := p.Graph.Analyze([]cfg.Target{start}, cfg.SoundView)
	return func(t Target) bool {
		return slices.ContainsFunc(t.Places, func(place Place) bool { return a.InWhole(place.Node) })
	}
}

// Unreachable says why not even the sound graph has a way to a target, or "" if it has one.
func Unreachable(p *program.Program, t Target) string {
	a := p.Graph.Analyze(Goals([]Target{t}), cfg.SoundView)
	if a.Reachable {
		return ""
	}
	var tops []string
	for _, m := range p.Modules {
		for f := range m.Funcs {
			if entry := p.Graph.Node(m.Index, m.Funcs[f].Entry); a.InLead(entry) {
				tops = append(tops, p.Label(entry))
			}
		}
	}
	if len(tops) <= 1 {
		return "nothing that the program runs calls " + p.Label(t.Places[0].Node) +
			" or takes its address, or the way to it lies past a call that never returns"
	}
	return "it is used only by " + text.Some(tops) + ", which the program never calls and whose addresses it never takes"
}
