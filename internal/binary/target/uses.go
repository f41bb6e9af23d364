package target

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/program"
)

func (r resolver) callersOfImport(name string) ([]Place, error) {
	name, _, _ = strings.Cut(name, "@")
	isMeant := func(called string) bool {
		return name != "" && (called == name || called == "__"+name+"_chk" || program.Demangled(called) == name)
	}
	var places []Place
	for _, m := range r.scope {
		for _, call := range m.ImportCalls(isMeant) {
			places = append(places, Place{Node: r.Graph.Node(m.Index, call.Block), Addr: call.Addr})
		}
	}
	if len(places) > 0 {
		return places, nil
	}
	var names []string
	for _, m := range r.scope {
		for _, imported := range m.Imports {
			names = append(names, program.Demangled(imported.Name))
		}
	}
	if near := nearest(name, names); len(near) > 0 {
		return nil, fmt.Errorf("is never called; did you mean import:%s?", strings.Join(near, ", import:"))
	}
	return nil, errors.New(`is never called; "sieverw inspect" lists each function's imports`)
}

// changedSince gives a target for each function of a module that differs from an old build: its changed blocks.
// With no module, it takes the one that the file is a build of.
func (r resolver) changedSince(path string, m *program.Module) ([]Target, error) {
	old, err := program.Lift(path)
	if err != nil {
		return nil, err
	}
	if m == nil {
		m = r.NewBuildOf(old.Image, old.Name)
	}
	if m == nil {
		return nil, fmt.Errorf("target diff:%s is a library, and no new build of it was rewritten; add that with --lib", path)
	}
	var targets []Target
	result := diff.Compare(old, m)
	for _, change := range result.Changed {
		t := Target{Name: "diff:" + m.Qualify(m.FunctionName(change.Func))}
		for _, id := range change.Blocks {
			t.Places = append(t.Places, Place{Node: r.Graph.Node(m.Index, id), Addr: m.Blocks[id].Addr})
		}
		targets = append(targets, t)
	}
	for _, added := range result.Added {
		f := &m.Funcs[added.Func]
		entry := Place{r.Graph.Node(m.Index, f.Entry), f.Addr, true}
		targets = append(targets, Target{Name: "diff:" + m.Qualify(m.FunctionName(added.Func)), Places: []Place{entry}})
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("target diff:%s has the same code as %s; check that it is the old build", path, m.Name)
	}
	return targets, nil
}
