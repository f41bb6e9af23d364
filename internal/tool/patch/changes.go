package patch

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/tree"
)

// couple is one module in both builds.
type couple struct {
	objects [2]*loader.Object
	differs bool
	diff    diff.Result
}

// findCouples returns the program, and each library that both builds load.
func (j *job) findCouples() []*couple {
	couples := []*couple{{objects: [2]*loader.Object{j.sides[old].program, j.sides[current].program}}}
	for _, library := range j.sides[current].loaded {
		isSame := func(o *loader.Object) bool {
			return stemOf(o) == stemOf(library) || o.Is(j.Old) && library.Is(j.New)
		}
		if i := slices.IndexFunc(j.sides[old].loaded, isSame); i >= 0 {
			couples = append(couples, &couple{objects: [2]*loader.Object{j.sides[old].loaded[i], library}})
		} else {
			j.note("only the new build loads %s, so none of its functions counts as a change", nameOf(library))
		}
	}
	for _, c := range couples {
		c.differs = !bytes.Equal(c.objects[old].Image.Data, c.objects[current].Image.Data)
	}
	return couples
}

// stemOf leaves out a library's version, which an update may raise.
func stemOf(o *loader.Object) string {
	stem, _, _ := strings.Cut(nameOf(o), ".so")
	return stem
}

// findChanges lists them, and keeps what an earlier test of the same builds has found.
func (j *job) findChanges() error {
	j.couples = j.findCouples()
	modules, changes := []Module{}, []*Change{}
	for i, c := range j.couples {
		before, after := c.objects[old], c.objects[current]
		if i == 0 || c.differs || slices.Contains(j.sides[current].given, after) {
			modules = append(modules, Module{nameOf(after), record.Identify(before.Image), record.Identify(after.Image)})
		}
		if c.differs {
			if err := c.compare(); err != nil {
				return err
			}
			changes = append(changes, c.changes()...)
		}
	}
	slices.SortStableFunc(changes, func(a, b *Change) int { return b.Rank() - a.Rank() })
	r := j.result
	if r.Modules != nil && !slices.Equal(r.Modules, modules) && r.Compared > 0 {
		return fmt.Errorf("%s holds the test of two other builds; give -o a new folder", j.Fuzz.Folder)
	}
	r.takeChanges(changes)
	others := j.noteOtherFiles()
	r.Modules, r.Identical = modules, !slices.ContainsFunc(j.couples, func(c *couple) bool { return c.differs })
	switch {
	case r.Identical && others > 0:
		return fmt.Errorf("the program and all that it needs are identical in both builds, but %s", r.Notes[len(r.Notes)-1])
	case !r.Identical && len(changes) == 0:
		j.note("no function has changed, so only the inputs that the campaigns keep are compared")
	}
	return nil
}

func (c *couple) compare() error {
	var lifted [2]*program.Module
	for i, object := range c.objects {
		m, err := program.Lift(object.Path)
		if err != nil {
			return err
		}
		lifted[i] = m
	}
	before, after := c.objects[old], c.objects[current]
	if before.Image.IsProgram() != after.Image.IsProgram() || !diff.AreRelated(lifted[old], lifted[current]) {
		return fmt.Errorf("%s and %s are unrelated: they have few strings and symbols in common; name two builds of one program",
			before.Path, after.Path)
	}
	c.diff = diff.Compare(lifted[old], lifted[current])
	return nil
}

func (c *couple) changes() (all []*Change) {
	module := nameOf(c.objects[current])
	for _, f := range c.diff.Changed {
		all = append(all, &Change{Module: module, Addr: f.Addr, OldAddr: f.OldAddr, Name: f.Name, Detail: f.Detail})
	}
	for _, f := range c.diff.Added {
		all = append(all, &Change{Module: module, Addr: f.Addr, Name: f.Name})
	}
	for _, f := range c.diff.Removed {
		all = append(all, &Change{Module: module, OldAddr: f.Addr, Name: f.Name})
	}
	return all
}

// takeChanges replaces the list, which another release may make otherwise.
func (r *Result) takeChanges(changes []*Change) {
	type place struct {
		module        string
		addr, oldAddr cfg.Addr
	}
	indexes := map[place]int{}
	for i, c := range changes {
		indexes[place{c.Module, c.Addr, c.OldAddr}] = i
	}
	moved := map[int]*int{}
	for was, c := range r.Changes {
		if i, ok := indexes[place{c.Module, c.Addr, c.OldAddr}]; ok {
			changes[i].Reached, changes[i].Inputs, moved[was] = c.Reached, c.Inputs, &i
		}
	}
	for _, d := range r.Differences {
		if d.Change != nil {
			d.Change = moved[*d.Change]
		}
	}
	r.Changes = changes
}

// noteOtherFiles names the programs and libraries of two trees that differ and are not loaded, and counts them.
func (j *job) noteOtherFiles() int {
	const shown = 5
	before, after := j.sides[old], j.sides[current]
	if before.tree == "" || after.tree == "" {
		return 0
	}
	var others []string
	for _, name := range after.tree.Names() {
		path := after.tree.Find(name)
		isLoaded := func(c *couple) bool { return c.objects[current].Is(path) }
		if path != filepath.Join(string(after.tree), name) || !tree.IsELF(path) || slices.ContainsFunc(j.couples, isLoaded) {
			continue
		}
		was, _ := limited.ReadFile(before.tree.Find(name), image.MaxSize) // a missing file differs
		if is, _ := limited.ReadFile(path, image.MaxSize); !bytes.Equal(was, is) {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		j.note("the update changes %s that the program does not need: %s; test a program with --program, and add a plug-in with --lib",
			text.Count(len(others), "file"), strings.Join(others[:min(len(others), shown)], ", "))
	}
	return len(others)
}
