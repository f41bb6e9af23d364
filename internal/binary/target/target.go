// Package target turns the ways in which people name a place in a binary into blocks of its graph.
package target

import (
	"fmt"
	"os"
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
	lines      map[*program.Module]*debugInfo
	debugFiles []string
}

func newResolver(p *program.Program, debugFiles []string) resolver {
	return resolver{Program: p, scope: p.Modules, lines: map[*program.Module]*debugInfo{}, debugFiles: debugFiles}
}

// Resolve finds the targets that the user named. One name may give several, as a diff does.
// debugFiles are more files and folders in which to look for debug data.
func Resolve(p *program.Program, specs []string, debugFiles ...string) ([]Target, error) {
	r := newResolver(p, debugFiles)
	var targets []Target
	for _, spec := range specs {
		found, err := r.resolve(spec)
		if err != nil {
			return nil, err
		}
		for _, t := range found {
			if t, err = r.watchable(t); err != nil {
				return nil, err
			} else if !slices.ContainsFunc(targets, func(other Target) bool { return slices.Equal(other.Places, t.Places) }) {
				targets = append(targets, t)
			}
		}
	}
	if len(targets) > abi.MaxTargets {
		return nil, fmt.Errorf("%d targets are more than the limit of %d; name fewer", len(targets), abi.MaxTargets)
	}
	return targets, nil
}

// Function finds the one function that a name or an address means.
func Function(p *program.Program, spec string, debugFiles ...string) (cfg.Node, error) {
	r := newResolver(p, debugFiles)
	found, err := r.resolve(spec)
	if err != nil {
		return cfg.NoNode, err
	}
	return p.Graph.Entry(found[0].Places[0].Node), nil
}

func (r resolver) resolve(spec string) ([]Target, error) {
	name, rest := spec, strings.TrimSpace(spec)
	if module, place, ok := cutModule(rest); ok {
		if m := r.module(module); m != nil {
			r.scope, rest = []*program.Module{m}, place
		} else if strings.Contains(module, ".so") && !sourceLine.MatchString(rest) {
			return nil, fmt.Errorf("target %s: %s was not rewritten with this program; rewrite it again with --lib %s", spec, module, module)
		}
	}
	var places []Place
	var err error
	switch kind, value, _ := strings.Cut(spec, ":"); {
	case rest == "":
		return nil, fmt.Errorf(`a target is empty; name a function or an address, which "sieverw inspect" lists`)
	case kind == "diff":
		return r.changedSince(value)
	case kind == "file":
		return r.listedIn(value)
	case kind == "trace":
		return r.reportedIn(value)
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
	return []Target{{name, places}}, nil
}

// cutModule splits "libz.so.1:inflate", and also "libz.so.1+0x1234" and "libz.so.1!inflate" as debuggers write them.
func cutModule(spec string) (module, place string, ok bool) {
	if at := strings.IndexAny(spec, ":!"); at > 0 && !strings.HasPrefix(spec[at:], "::") {
		return spec[:at], spec[at+1:], true
	} else if at := strings.LastIndex(spec, "+0x"); at > 0 {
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
			return m.Index > 0 && (strings.HasPrefix(name, m.Name+".") || strings.HasPrefix(name, "lib") && strings.HasPrefix(m.Name, name))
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
		return t, fmt.Errorf("target %s is in a function that is not instrumented, because %s; aim at its caller", t.Name, reason)
	}
	return t, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w; check the path", err)
	}
	return colourCode.ReplaceAllString(text.Decode(data), ""), nil
}

// listedIn reads a file with a target on each line, as AFLGo's BBtargets.txt has them.
func (r resolver) listedIn(path string) ([]Target, error) {
	list, err := readText(path)
	var targets []Target
	for i, line := range strings.Split(list, "\n") {
		if line = strings.TrimSpace(logPrefix.ReplaceAllString(line, "")); line == "" || line[0] == '#' {
			continue
		} else if strings.HasPrefix(line, "file:") {
			return nil, fmt.Errorf("%s:%d: a file of targets cannot name another; give each its own -t", path, i+1)
		}
		found, err := r.resolve(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		targets = append(targets, found...)
	}
	if err == nil && len(targets) == 0 {
		err = fmt.Errorf("%s lists no target; put one on each line", path)
	}
	return targets, err
}

// Goals gives the analysis its targets.
func Goals(targets []Target) []cfg.Target {
	var goals []cfg.Target
	for _, t := range targets {
		for _, p := range t.Places {
			goals = append(goals, cfg.Target{Node: p.Node, IsFunction: p.IsFunction})
		}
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
		return "nothing that the program runs calls " + p.Label(t.Places[0].Node) + " or takes its address, or the way to it lies past a call that never returns"
	}
	return "it is used only by " + some(tops) + ", which the program never calls and whose addresses it never takes"
}

// some lists the first few of many names.
func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return strings.Join(names, ", ")
}
