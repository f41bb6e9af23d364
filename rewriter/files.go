package rewriter

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/loader"
)

// file is the program, or a library to rewrite.
type file struct {
	object   *loader.Object
	path     string // absolute
	name     string // the soname, or else the base name
	loadName string // the name of a library's copy, in the folder of copies
	image    *image.Image
	digest   [32]byte
	needed   bool // it is loaded at the start
	optional bool // nobody named it, so the rewrite can do without it
}

func newFile(o *loader.Object, name string) *file {
	base := filepath.Base(name)
	return &file{
		object: o, path: o.Path, image: o.Image,
		name: cmp.Or(o.Image.Soname, base), loadName: base, digest: sha256.Sum256(o.Image.Data),
	}
}

// fileSet is everything that the program loads.
type fileSet struct {
	program   *file
	libraries []*file // those to rewrite, in the loader's order, and then those that dlopen loads
	process   *loader.Process
	needed    []*loader.Object // all that are loaded at the start
	sysroot   bool
	isHosted  bool // the program only stands for the first library
	pointedAt map[string]bool

	auto   bool
	failed failures
	notes  []string // on the libraries that auto leaves out
}

func (s *fileSet) rewritten() []*file { return append([]*file{s.program}, s.libraries...) }

// copyOf returns the library to rewrite that an object is, or nil.
func (s *fileSet) copyOf(o *loader.Object) *file {
	if i := slices.IndexFunc(s.libraries, func(f *file) bool { return f.object == o }); i >= 0 {
		return s.libraries[i]
	}
	return nil
}

// gather opens the program and finds its libraries.
func gather(o Options, failed failures) (*fileSet, error) {
	program, err := loader.Open(o.Program)
	if err != nil {
		return nil, err
	}
	if !program.Image.IsProgram() {
		return gatherHosted(o, program, failed)
	}
	return gatherFor(o, program, failed)
}

func gatherFor(o Options, program *loader.Object, failed failures) (*fileSet, error) {
	named, auto := withoutAuto(o.Libraries)
	o.Libraries = named
	if err := refuseProgram(o, program.Image); err != nil {
		return nil, err
	}
	s := &fileSet{program: newFile(program, o.Program), sysroot: o.Sysroot != "", auto: auto, failed: failed}
	s.program.name = s.program.loadName
	if err := s.findLibraries(o); err != nil {
		return nil, err
	}
	if len(s.libraries) >= abi.MaxModules {
		return nil, fmt.Errorf("%d libraries are more than the limit of %d; name fewer with --lib",
			len(s.libraries), abi.MaxModules-1)
	}
	s.findPointedAt()
	return s, nil
}

func (s *fileSet) mayBePointedAt(symbol string) bool {
	return s.pointedAt == nil || s.pointedAt[symbol]
}

// findPointedAt lists the exported functions that may be called other than from rewritten code's own imports.
func (s *fileSet) findPointedAt() {
	if slices.ContainsFunc(s.libraries, func(f *file) bool { return !f.needed }) {
		return // whoever loads a plug-in looks its functions up by name
	}
	names := map[string]bool{}
	for _, o := range append([]*loader.Object{s.program.object}, s.process.Libraries...) {
		opaque := o != s.program.object && s.copyOf(o) == nil
		for _, symbol := range o.Image.DynSyms {
			if !symbol.Defined && (opaque || symbol.Addr != 0) {
				names[symbol.Name] = true
			}
			if !symbol.Defined && !opaque && (symbol.Name == "dlsym" || symbol.Name == "dlopen") {
				return
			}
		}
		for _, r := range o.Image.Relocs {
			if r.Sym != 0 && (opaque || r.Type != elf.R_X86_64_JMP_SLOT) {
				names[o.Image.DynSyms[r.Sym].Name] = true
			}
		}
	}
	s.pointedAt = names
}
