package executor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// mostExaminations bounds how often plug-ins are looked for, which means reading all of the program's libraries.
const mostExaminations = 16

// dlopen is one call of it.
type dlopen struct {
	name   string
	from   uint64
	caller string // the file that holds from, or "" if that is gone
}

// plugins is what some calls of dlopen load.
type plugins struct {
	paths []string // by call; "" for a call that loads nothing new
	lazy  bool     // they need lazy binding
}

// foundPlugins holds a func() plugins for each list of calls, since all of a campaign's executors meet the same.
var foundPlugins sync.Map

func (e *Executor) examinePlugins(calls []dlopen) {
	calls = slices.DeleteFunc(calls, func(c dlopen) bool {
		_, err := os.Stat(c.name)
		isMissing := strings.Contains(c.name, "/") && err != nil && moduleCalled(e.Program, c.name) == nil
		return loader.IsRuntime(filepath.Base(c.name)) || isMissing
	})
	if len(calls) == 0 || e.adviser.examinations == mostExaminations {
		return
	}
	e.adviser.examinations++
	files := e.mappings()
	for i, c := range calls {
		calls[i] = dlopen{name: c.name, caller: files.FileAt(c.from)}
	}
	world := loader.World{LibraryPath: Lookup(e.Workspace.Env, "LD_LIBRARY_PATH"), Preload: Lookup(e.Workspace.Env, "LD_PRELOAD")}
	find := sync.OnceValue(func() plugins { return findPlugins(e.Program, world, calls) })
	first, _ := foundPlugins.LoadOrStore(fmt.Sprint(e.Program.Modules[0].File, e.Program.Modules[0].Header.ID, world, calls), find)
	found := first.(func() plugins)()
	if found.lazy && e.bindsAtStart() {
		e.need(&e.Workspace.Needs.LazyBinding)
	}
	e.adviser.loaded(e.Program, calls, found.paths)
}

// moduleCalled returns the rewritten library that a call of dlopen with this name gets, or nil.
func moduleCalled(p *program.Program, name string) *program.Module {
	for _, m := range p.Modules[1:] {
		if filepath.Base(m.File) == filepath.Base(name) {
			return m
		}
	}
	return nil
}

// findPlugins follows the loader through the originals. What it cannot read, it does not find.
func findPlugins(p *program.Program, world loader.World, calls []dlopen) plugins {
	found := plugins{paths: make([]string, len(calls))}
	first, err := loader.Open(p.Modules[0].Path)
	if err != nil {
		first, err = loader.Open(p.Modules[0].File)
	}
	if err != nil {
		return found
	}
	process := loader.New(first, world)
	if process.Start() != nil {
		return found
	}
	needed := len(process.Libraries)
	for i, c := range calls {
		if m := moduleCalled(p, c.name); m != nil {
			c.name = m.Path
		}
		if m := moduleCalled(p, c.caller); m != nil {
			c.caller = m.Path
		}
		if o, _ := process.Plugin(c.name, c.caller); o != nil {
			found.paths[i] = o.Path
		}
	}
	found.lazy = process.NeedsLazyBinding(process.Libraries[needed:])
	return found
}

// loaded tells of the plug-ins that were not rewritten, and of the libraries that load any and were not.
func (a *adviser) loaded(p *program.Program, calls []dlopen, paths []string) {
	const mostNamed = 3
	var unseen []string
	for i, c := range calls {
		if paths[i] == "" {
			continue
		}
		if isWorthRewriting(p, c.caller) {
			a.give("host", c.caller, "the plug-in %s is loaded by %s, which was not rewritten; to see its code, add %s",
				filepath.Base(paths[i]), filepath.Base(c.caller), libFlags(c.caller))
		}
		if moduleCalled(p, c.name) == nil {
			unseen = append(unseen, paths[i])
		}
	}
	if len(unseen) == 0 {
		return
	}
	others := ""
	if len(unseen) > mostNamed {
		others = fmt.Sprintf(", and likewise for %d more", len(unseen)-mostNamed)
	}
	a.give("plug-in", unseen[0], "the program loads plug-ins that were not rewritten; to see their code, add %s%s",
		libFlags(unseen[:min(len(unseen), mostNamed)]...), others)
}
