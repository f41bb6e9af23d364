package loader

import (
	"debug/elf"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// HasRunpath reports whether the file has a DT_RUNPATH, which hides any DT_RPATH.
// For glibc, it comes after LD_LIBRARY_PATH, and holds only for what the file itself asks for.
func (o *Object) HasRunpath() bool {
	_, has := o.Image.Tag(elf.DT_RUNPATH)
	return has
}

// candidates yields the paths that the loader would try for a bare name, in order.
func (p *Process) candidates(name string, parent *Object) iter.Seq[string] {
	flags, _ := parent.Image.Tag(elf.DT_FLAGS_1)
	usesSystem := elf.DynFlag1(flags)&elf.DF_1_NODEFLIB == 0 || p.dialect.musl
	return func(yield func(string) bool) {
		if !p.inFolders(name, p.ownFolders(parent), yield) {
			return
		}
		cached := p.cache.lookUp(name, p.dialect)
		if cached != "" && (usesSystem || !p.dialect.isSystemFile(cached)) && !yield(p.root.join(cached)) {
			return
		}
		if usesSystem {
			p.inFolders(name, p.SystemFolders(), yield)
		}
	}
}

// ownFolders returns those that come before the system's.
func (p *Process) ownFolders(parent *Object) []string {
	switch {
	case p.dialect.musl:
		return slices.Concat(p.libraryPath(), p.inherited(parent))
	case parent.HasRunpath():
		return slices.Concat(p.libraryPath(), p.runPath(parent))
	}
	return slices.Concat(p.inherited(parent), p.libraryPath())
}

// inFolders reports whether the search goes on after these folders.
func (p *Process) inFolders(name string, folders []string, yield func(string) bool) bool {
	for _, folder := range folders {
		for _, subfolder := range p.dialect.subfolders {
			p.tries++
			if p.tries > maxTries {
				return false
			}
			if !p.exists(folder) {
				break
			}
			if within := folder + "/" + subfolder; p.exists(within) && !yield(within+name) {
				return false
			}
		}
	}
	return true
}

func (p *Process) exists(folder string) bool {
	is, known := p.isFolder[folder]
	if !known {
		info, err := os.Stat(p.root.resolve(folder))
		is = err == nil && info.IsDir()
		p.isFolder[folder] = is
	}
	return is
}

// inherited returns the DT_RPATH of a file and of all that led to it. To musl, DT_RUNPATH is the same.
func (p *Process) inherited(o *Object) []string {
	var folders []string
	for ; o != nil; o = o.Parent {
		if p.dialect.musl || !o.HasRunpath() {
			folders = append(folders, p.runPath(o)...)
		}
	}
	return folders
}

func (p *Process) runPath(o *Object) []string {
	return p.folders(o.Image.RunPath, o)
}

func (p *Process) libraryPath() []string {
	if p.dialect.musl {
		return split(p.world.LibraryPath, ":\n")
	}
	return p.folders(strings.ReplaceAll(p.world.LibraryPath, ";", ":"), p.Program)
}

// folders reads a list, in which glibc takes an empty entry for the working folder.
func (p *Process) folders(list string, o *Object) []string {
	var folders []string
	for folder := range strings.SplitSeq(list, ":") {
		switch {
		case folder != "":
			folders = append(folders, p.place(folder, o))
		case list != "" && !p.dialect.musl:
			folders = append(folders, ".")
		}
	}
	p.tries += len(folders)
	return folders
}

// place says where on this machine a path that o holds lies. $ORIGIN is on this machine already.
func (p *Process) place(path string, o *Object) string {
	if filepath.IsAbs(path) {
		return p.root.join(p.Expand(path, o))
	}
	return p.Expand(path, o)
}

// SystemFolders returns where the loader looks last.
func (p *Process) SystemFolders() []string {
	var folders []string
	for _, folder := range slices.Concat(p.dialect.system, p.dialect.likely) {
		if folder := p.root.join(folder); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

var token = regexp.MustCompile(`\$(\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)`)

func replaceTokens(text string, values map[string]string) string {
	return token.ReplaceAllStringFunc(text, func(found string) string {
		if value, ok := values[strings.Trim(found, "${}")]; ok {
			return value
		}
		return found
	})
}

// Expand replaces $ORIGIN, $LIB and $PLATFORM in a path that o holds.
func (p *Process) Expand(path string, o *Object) string {
	if p.dialect.musl {
		return o.Anchor(path)
	}
	return replaceTokens(path, map[string]string{"ORIGIN": o.origin, "LIB": p.dialect.lib, "PLATFORM": p.dialect.platform})
}

// Anchor replaces only $ORIGIN, so that a path keeps its meaning in a copy of o that lies elsewhere.
func (o *Object) Anchor(path string) string {
	return replaceTokens(path, map[string]string{"ORIGIN": o.origin})
}

// AnchoredRunPath returns the run path that such a copy needs, if it runs outside the sysroot.
func (p *Process) AnchoredRunPath(o *Object) []string {
	var folders []string
	for _, folder := range filepath.SplitList(o.Image.RunPath) {
		if filepath.IsAbs(folder) {
			folder = p.root.find(folder)
		}
		folders = append(folders, o.Anchor(folder))
	}
	return folders
}
