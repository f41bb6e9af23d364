package target

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/program"
)

func (r resolver) callersOfImport(name string) ([]Place, error) {
	var places []Place
	var names []string
	name, _, _ = strings.Cut(name, "@")
	for _, m := range r.scope {
		for _, imported := range m.Imports {
			names = append(names, program.Demangled(imported.Name))
		}
		for id := range cfg.BlockID(len(m.Blocks)) {
			b := &m.Blocks[id]
			if b.Exit != cfg.CallImport && b.Exit != cfg.JumpImport {
				continue
			} else if called := m.Imports[b.Callee].Name; name == "" || called != name && called != "__"+name+"_chk" && program.Demangled(called) != name {
				continue
			}
			place := Place{Node: r.Graph.Node(m.Index, id)}
			if list := m.Instructions(id, nil); len(list) > 0 {
				place.Addr = cfg.Addr(list[len(list)-1].Addr)
			}
			places = append(places, place)
		}
	}
	if near := nearest(name, names); len(places) == 0 && len(near) > 0 {
		return nil, fmt.Errorf("is never called; did you mean import:%s?", strings.Join(near, ", import:"))
	} else if len(places) == 0 {
		return nil, errors.New(`is never called; "sieverw inspect" lists each function's imports`)
	}
	return places, nil
}

// changedSince gives a target for each function that differs from an old build: its changed blocks.
func (r resolver) changedSince(path string) ([]Target, error) {
	old, err := program.Lift(path)
	if err != nil {
		return nil, err
	}
	m := r.Modules[0]
	if !old.Image.IsProgram() {
		base, _, _ := strings.Cut(filepath.Base(old.Name), ".so")
		if m = r.module(base); m == nil {
			return nil, fmt.Errorf("target diff:%s is a library, and no new build of it was rewritten; add that with --lib", path)
		}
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
		targets = append(targets, Target{"diff:" + m.Qualify(m.FunctionName(added.Func)), []Place{{r.Graph.Node(m.Index, f.Entry), f.Addr, true}}})
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("target diff:%s has the same code as %s; check that it is the old build", path, m.Name)
	}
	return targets, nil
}
