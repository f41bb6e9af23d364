package target

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/callee"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// dangerousPreset is the pattern that stands for all that callee.IsDangerous knows.
const dangerousPreset = "dangerous"

// callSites gives a target for each call of the imports that some patterns name. One that names none is only a note.
func (r resolver) callSites(list string) ([]Target, error) {
	patterns := strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' || c == '\t' })
	if len(patterns) == 0 {
		return nil, errors.New("target calls: names no import; give the likes of calls:strcpy,mem* or calls:dangerous")
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("target calls:%s has a bracket or a backslash that is not closed; a glob takes *, ? and [a-z]", pattern)
		}
	}
	targets := r.watchableSites(func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return matchesImport(pattern, name) })
	})
	var absent []string
	for _, pattern := range patterns {
		if !slices.ContainsFunc(targets, func(t Target) bool { return matchesImport(pattern, t.Callee) }) {
			absent = append(absent, pattern+" matches no call"+r.importsNear(pattern))
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("target calls:%s", strings.Join(absent, "; and "))
	}
	for _, words := range absent {
		r.note("calls:" + words)
	}
	return targets, nil
}

func matchesImport(pattern, name string) bool {
	if strings.EqualFold(pattern, dangerousPreset) {
		return callee.IsDangerous(name)
	}
	pattern, _, _ = strings.Cut(pattern, "@")
	return name != "" && slices.ContainsFunc([]string{name, callee.Plain(name), program.Demangled(name)}, func(spelling string) bool {
		matches, _ := path.Match(pattern, spelling) // it is well formed
		return matches
	})
}

func (r resolver) watchableSites(isMeant func(name string) bool) []Target {
	var targets []Target
	left := 0
	for _, m := range r.scope {
		for _, t := range CallsIn(r.Program, m, isMeant) {
			if _, err := r.watchable(t); err != nil {
				left++
			} else {
				targets = append(targets, t)
			}
		}
	}
	if left > 0 {
		r.note(fmt.Sprintf("%d of the calls lie in functions that are not instrumented, and are no targets", left))
	}
	return targets
}

// CallsIn returns a target for each call that a module makes of the imports that are meant, by address.
func CallsIn(p *program.Program, m *program.Module, isMeant func(name string) bool) (targets []Target) {
	calls := m.ImportCalls(isMeant)
	slices.SortStableFunc(calls, func(a, b program.ImportCall) int { return int(m.SiteOf(a)) - int(m.SiteOf(b)) })
	for _, call := range calls {
		targets = append(targets, Target{
			Name:   program.Demangled(call.Name) + " at " + m.Qualify(m.SiteOf(call).String()),
			Callee: call.Name, Places: []Place{{Node: p.Graph.Node(m.Index, call.Block), Addr: call.Addr}},
		})
	}
	return targets
}

// importsNear ends a sentence with the imports that a pattern may have meant.
func (r resolver) importsNear(pattern string) string {
	var names []string
	for _, m := range r.scope {
		for _, call := range m.DirectCalls(func(i cfg.Import) bool { return i.Name != "" }) {
			names = append(names, callee.Plain(program.Demangled(call.Name)))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) == 0 {
		return ", as the program imports nothing; in a static one, name a function or an address"
	}
	word := strings.Trim(pattern, "*?")
	near := slices.DeleteFunc(nearest(word, append(slices.Clone(names), dangerousPreset)), func(name string) bool { return name == pattern })
	if len(near) == 0 {
		const shown = 5
		slices.SortStableFunc(names, func(a, b string) int { return editDistance(word, a) - editDistance(word, b) })
		near = names[:min(len(names), shown)]
	}
	return "; the nearest imports are " + strings.Join(near, ", ")
}
