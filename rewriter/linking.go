package rewriter

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/loader"
)

// This file decides what a copy asks of the loader. It must get the copies of the rewritten libraries,
// and for every other library, the file that the original would get.

// folderOfCopies returns that folder as this file's copy names it, or "" if it has no need to.
func (j *job) folderOfCopies() string {
	if j.file != j.set.program {
		return "$ORIGIN"
	}
	if len(j.set.libraries) > 0 || j.options.HeapChecks || j.set.sysroot {
		return "$ORIGIN/" + filepath.Base(j.options.Output) + librariesSuffix
	}
	return ""
}

// keepsRunpath reports whether the copy has a DT_RUNPATH as its original does, so that LD_LIBRARY_PATH comes first.
// Others get a DT_RPATH. That includes all in a sysroot, where this machine's libraries must not be taken.
func (s *fileSet) keepsRunpath(f *file) bool { return f.object.HasRunpath() && !s.sysroot }

// newRunPath puts the folder of copies first, and keeps $ORIGIN meaning the original's folder.
func (j *job) newRunPath() string {
	var folders []string
	if folder := j.folderOfCopies(); folder != "" {
		folders = append(folders, folder)
	}
	folders = append(folders, j.set.process.AnchoredRunPath(j.file.object)...)
	if j.file == j.set.program && strings.Contains(j.Image.RunPath, "ORIGIN") {
		folders = append(folders, j.Image.RunPath) // for a copy that is moved along with the original's libraries
	}
	if j.file == j.set.program && j.set.sysroot {
		folders = append(folders, j.set.process.SystemFolders()...)
	}
	return strings.Join(folders, ":")
}

// nameOfCopy is how this file asks for a library's copy: by path, where LD_LIBRARY_PATH would win over a bare name.
// musl knows no $ORIGIN there.
func (j *job) nameOfCopy(library *file) string {
	if j.set.keepsRunpath(j.file) && !j.set.process.IsMusl() {
		return j.folderOfCopies() + "/" + library.loadName
	}
	return library.loadName
}

// neededFor returns what the copy asks for in place of one DT_NEEDED entry.
func (j *job) neededFor(name string) []string {
	process := j.set.process
	library := j.set.copyOf(process.Named(process.Expand(name, j.file.object)))
	name = j.file.object.Anchor(name)
	switch {
	case library == nil || j.nameOfCopy(library) == name:
		return []string{name}
	case process.IsMusl():
		return []string{j.nameOfCopy(library)}
	}
	// Symbol versions refer to the old name, so it stays. It then finds the copy, which is loaded, by its soname.
	return []string{j.nameOfCopy(library), name}
}

// newSoname returns the name by which the loader knows a library's copy once it is loaded.
func (j *job) newSoname() string {
	asked := j.file.object.Names[0]
	byPath := strings.Contains(asked, "/") || slices.ContainsFunc(j.set.rewritten(), j.set.keepsRunpath)
	if byPath && (j.file.needed || j.Image.Soname == "") {
		return asked
	}
	return j.Image.Soname
}

// indirectlyNeeded returns libraries for the program to ask for itself, if another would miss a copy.
// They are all of them or none, so that they keep their order, and none is searched for by new rules.
func (j *job) indirectlyNeeded() []string {
	s := j.set
	if !s.sysroot && !slices.ContainsFunc(s.libraries, s.wouldBeMissed) {
		return nil
	}
	var names []string
	for _, o := range s.needed {
		switch {
		case o.Parent == s.program.object || o.Preloaded:
		case s.copyOf(o) != nil:
			names = append(names, j.neededFor(o.Names[0])...)
		case s.sysroot || s.process.FindsAsItIs(o):
			names = append(names, o.Names[0])
		default:
			names = append(names, o.Path)
		}
	}
	return names
}

// wouldBeMissed reports whether the first to ask for a library would not look in the folder of copies first.
func (s *fileSet) wouldBeMissed(library *file) bool {
	parent := library.object.Parent
	if !library.needed || parent == s.program.object || s.copyOf(parent) != nil {
		return false
	}
	for o := parent; o != s.program.object; o = o.Parent {
		if o.Image.RunPath != "" {
			return true
		}
	}
	return s.keepsRunpath(s.program) || strings.Contains(library.object.Names[0], "/")
}

// checkLinking follows the loader through the files that were written, and says where it would go astray.
func (s *fileSet) checkLinking(output string) []string {
	if len(s.libraries) == 0 && !s.sysroot {
		return nil
	}
	program, err := loader.Open(output)
	if err != nil {
		return []string{err.Error()}
	}
	process := loader.New(program, loader.Here())
	if err := process.Start(); err != nil {
		return []string{err.Error()}
	}
	var warnings []string
	for _, o := range s.needed {
		want := o.Path
		if library := s.copyOf(o); library != nil {
			want = filepath.Join(output+librariesSuffix, library.loadName)
		}
		for _, name := range append([]string{filepath.Base(o.Names[0])}, o.Names...) {
			if got := process.Named(name); got != nil && !got.Is(want) {
				warnings = append(warnings, fmt.Sprintf("%s would load %s in place of %s; %s",
					output, got.Path, want, adviceOn(got, output)))
				break
			}
		}
	}
	for _, missing := range process.Missing {
		warnings = append(warnings, fmt.Sprintf("%s would not find %s; name its folder in LD_LIBRARY_PATH",
			output, missing.Name))
	}
	return warnings
}

func adviceOn(wrong *loader.Object, output string) string {
	switch {
	case wrong.Preloaded:
		return "take it out of LD_PRELOAD"
	case filepath.Base(filepath.Dir(wrong.Path)) == filepath.Base(output)+librariesSuffix:
		return "move that file away"
	}
	return "put " + output + librariesSuffix + " first in LD_LIBRARY_PATH"
}
