// Package loader finds the libraries that a program's dynamic loader would load, without running anything.
// It follows glibc's loader and musl's.
package loader

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// MaxLibraries is the most that one program may load. Large desktop programs load a few hundred.
const MaxLibraries = 1024

// Object is the program or a library.
type Object struct {
	Path      string // absolute
	Image     *image.Image
	Names     []string // by which it was asked for, with $ORIGIN and its like expanded
	Parent    *Object  // the first to ask for it
	Preloaded bool     // it, or what asked for it, comes from LD_PRELOAD

	origin string
	info   os.FileInfo
}

// Open reads a file that the user names.
func Open(path string) (*Object, error) {
	im, err := image.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	o := &Object{Path: absolute(path), Image: im, info: info}
	o.origin = filepath.Dir(o.Path)
	return o, err
}

// Is reports whether the object is the file at path.
func (o *Object) Is(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, o.info)
}

// Missing is a library that the loader would give up on.
type Missing struct {
	Name   string
	Parent *Object
	Cause  error // nil if there is no such file
}

// World is what a search depends on besides the files.
type World struct {
	Sysroot     string // a folder that stands for the root, or ""
	LibraryPath string // LD_LIBRARY_PATH
	Preload     string // LD_PRELOAD
	// Given are libraries to take in place of those of the same name, wherever the search would lead.
	Given []*Object
}

// Here is the world of a program that this process would start.
func Here() World {
	return World{LibraryPath: os.Getenv("LD_LIBRARY_PATH"), Preload: os.Getenv("LD_PRELOAD")}
}

// Process is what a program has loaded.
type Process struct {
	Program   *Object
	Libraries []*Object // in the order in which symbols are looked up, without the loader itself
	Missing   []Missing
	Interp    string // where the loader is

	world    World
	root     root
	dialect  dialect
	cache    cache
	isFolder map[string]bool
	tries    int
}

// New returns a process that has loaded nothing but its program.
func New(program *Object, world World) *Process {
	p := &Process{Program: program, world: world, isFolder: map[string]bool{}}
	if world.Sysroot != "" {
		p.root = root(absolute(world.Sysroot))
	}
	if real, err := filepath.EvalSymlinks(program.Path); err == nil {
		program.origin = filepath.Dir(real) // as /proc/self/exe has it
	}
	p.Interp = p.root.find(program.Image.Interp)
	return p
}

// Start loads the libraries that the program needs.
func (p *Process) Start() error {
	var err error
	p.dialect, err = readDialect(p.root, p.Program.Image.Interp)
	if err != nil {
		return err
	}
	p.cache, err = readCache(p.root, p.dialect)
	if err != nil {
		return err
	}
	if err := p.preload(); err != nil {
		return err
	}
	return p.loadNeeded(append([]*Object{p.Program}, p.Libraries...))
}

// IsMusl reports whether the loader is musl's.
func (p *Process) IsMusl() bool { return p.dialect.musl }

// Dlopen loads a library as the program could later, and what that needs.
func (p *Process) Dlopen(o *Object) error {
	o.Names = []string{filepath.Base(o.Path)}
	o.Parent = p.Program
	p.Libraries = append(p.Libraries, o)
	return p.loadNeeded([]*Object{o})
}

func (p *Process) preload() error {
	names := split(p.world.Preload, " :")
	if !p.dialect.musl {
		listed, err := readSettings(p.root.find("/etc/ld.so.preload"))
		if err != nil {
			return err
		}
		names = append(names, split(listed, " :\t\n")...)
	}
	for _, name := range names[:min(len(names), MaxLibraries)] {
		if o := p.load(name, p.Program); o != nil {
			o.Preloaded = true
		}
	}
	p.Missing = nil // the loader goes on without them
	return nil
}

// loadNeeded goes breadth first.
func (p *Process) loadNeeded(queue []*Object) error {
	for i := 0; i < len(queue); i++ {
		for _, name := range queue[i].Image.Needed {
			if o := p.load(name, queue[i]); o != nil {
				queue = append(queue, o)
			}
			if len(p.Libraries)+len(p.Missing) > MaxLibraries {
				return fmt.Errorf("%s needs more than the limit of %d libraries", p.Program.Path, MaxLibraries)
			}
			if p.tries > maxTries {
				return fmt.Errorf("%s has run paths too long to search: more than %d places", p.Program.Path, maxTries)
			}
		}
	}
	return nil
}

// load returns the library if it is new.
func (p *Process) load(written string, parent *Object) *Object {
	name := p.Expand(written, parent)
	isMissing := func(m Missing) bool { return m.Name == name }
	if p.dialect.isItself(name) || slices.ContainsFunc(p.Missing, isMissing) {
		return nil
	}
	if known := p.Named(name); known != nil {
		known.addName(name)
		return nil
	}
	o, err := p.find(written, parent)
	if given := p.given(name, o); given != nil {
		o = given
	}
	if o == nil {
		p.Missing = append(p.Missing, Missing{name, parent, err})
		return nil
	}
	if i := slices.IndexFunc(p.Libraries, func(known *Object) bool { return os.SameFile(known.info, o.info) }); i >= 0 {
		p.Libraries[i].addName(name)
		return nil
	}
	o.Names = []string{name}
	o.Parent = parent
	o.Preloaded = parent.Preloaded
	p.Libraries = append(p.Libraries, o)
	return o
}

func (o *Object) addName(name string) {
	if !slices.Contains(o.Names, name) {
		o.Names = append(o.Names, name)
	}
}

// Named returns the loaded library that a request for name would get, or nil.
func (p *Process) Named(name string) *Object {
	for _, o := range p.Libraries {
		if slices.Contains(o.Names, name) || !p.dialect.musl && o.Image.Soname == name {
			return o
		}
	}
	return nil
}

// given returns what stands in for the library of that name, which may have been found.
func (p *Process) given(name string, found *Object) *Object {
	for _, o := range p.world.Given {
		soname := o.Image.Soname
		isLike := found != nil && (os.SameFile(o.info, found.info) || soname != "" && soname == found.Image.Soname)
		if isLike || soname == name || filepath.Base(o.Path) == filepath.Base(name) {
			return o
		}
	}
	return nil
}

// FindsAsItIs reports whether the program would get the same file if it asked for the library itself.
func (p *Process) FindsAsItIs(o *Object) bool {
	found, _ := p.find(o.Names[0], p.Program)
	return found != nil && os.SameFile(found.info, o.info)
}

// maxTries bounds the files that are looked for. The largest programs need a few thousand.
const maxTries = 1 << 20

// find searches for a file. It returns neither that nor an error if there is none.
func (p *Process) find(name string, parent *Object) (*Object, error) {
	if strings.Contains(name, "/") {
		return p.try(p.place(name, parent))
	}
	for path := range p.candidates(p.Expand(name, parent), parent) {
		if o, err := p.try(path); o != nil || err != nil {
			return o, err
		}
	}
	return nil, nil
}

// try passes over a file that is absent or built for another machine. Any other bad file ends the search.
func (p *Process) try(path string) (*Object, error) {
	real := p.root.resolve(path)
	file, err := image.OpenRegular(real)
	if errors.Is(err, image.ErrNotRegular) {
		return nil, err
	}
	if err != nil {
		return nil, nil
	}
	isForeign := image.IsForeign(file)
	_ = file.Close() // it was only read
	if isForeign && !p.dialect.musl {
		return nil, nil
	}
	o, err := Open(real)
	if err != nil {
		return nil, err
	}
	folder, _ := filepath.Split(path)
	o.origin = absolute(p.root.resolve(folder))
	return o, nil
}

func split(list, separators string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(separators, r) })
}
