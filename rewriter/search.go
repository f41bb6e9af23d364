package rewriter

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/loader"
)

// findLibraries finds what the program loads, and which of that each --lib means.
func (s *fileSet) findLibraries(o Options) error {
	world, err := worldOf(o)
	if err != nil {
		return err
	}
	given := map[string]*loader.Object{}
	for _, name := range o.Libraries {
		if strings.Contains(name, "/") {
			given[name] = nil
		}
	}
	if err := s.load(o, world, given); err != nil {
		return err
	}
	// A name that fits no library may be that of a file here, which may bring more libraries.
	before := len(given)
	for _, name := range o.Libraries {
		if _, err := os.Stat(name); err == nil && given[name] == nil && len(s.match(name)) == 0 {
			given[name] = nil
		}
	}
	if len(given) > before {
		if err := s.load(o, world, given); err != nil {
			return err
		}
	}
	if err := s.checkSysroot(o); err != nil {
		return err
	}
	return s.choose(o, given)
}

func worldOf(o Options) (loader.World, error) {
	if o.Sysroot == "" {
		return loader.Here(), nil
	}
	if info, err := os.Stat(o.Sysroot); err != nil || !info.IsDir() {
		return loader.World{}, fmt.Errorf("the sysroot %s is not a folder; "+
			"name the one that holds the program's lib and usr", o.Sysroot)
	}
	return loader.World{Sysroot: o.Sysroot}, nil
}

// load opens the files that are given by path, and searches for the rest.
// One that the program does not need is taken for a library that dlopen loads.
func (s *fileSet) load(o Options, world loader.World, given map[string]*loader.Object) error {
	var err error
	for _, name := range o.Libraries {
		if _, isPath := given[name]; !isPath {
			continue
		}
		if i := slices.IndexFunc(world.Given, func(other *loader.Object) bool { return other.Is(name) }); i >= 0 {
			given[name] = world.Given[i]
			continue
		}
		given[name], err = loader.Open(name)
		if err != nil {
			return err
		}
		world.Given = append(world.Given, given[name])
	}
	s.process = loader.New(s.program.object, world)
	if !s.librariesMatter(o) {
		return nil
	}
	if err := s.process.Start(); err != nil {
		return err
	}
	s.needed = slices.Clone(s.process.Libraries)
	for _, object := range world.Given {
		if slices.Contains(s.process.Libraries, object) {
			continue
		}
		if err := s.process.Dlopen(object); err != nil {
			return err
		}
	}
	return nil
}

// librariesMatter is false if none is rewritten or moved, and none can call the program.
func (s *fileSet) librariesMatter(o Options) bool {
	im := s.program.image
	isExportedFunction := func(s image.Symbol) bool { return s.Defined && s.Type == elf.STT_FUNC }
	someAreWanted := len(o.Libraries) > 0 || s.auto
	return im.Interp != "" && (someAreWanted || s.sysroot || slices.ContainsFunc(im.DynSyms, isExportedFunction))
}

func (s *fileSet) checkSysroot(o Options) error {
	interp := s.program.image.Interp
	if !s.sysroot || interp == "" {
		return nil
	}
	if info, err := os.Stat(s.process.Interp); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("the sysroot %s lacks the program's loader %q; name the folder that has it", o.Sysroot, interp)
	}
	if len(s.process.Missing) == 0 {
		return nil
	}
	missing := s.process.Missing[0]
	return cmp.Or(missing.Cause, fmt.Errorf("the sysroot %s lacks %q, which %s needs; add it",
		o.Sysroot, missing.Name, filepath.Base(missing.Parent.Path)))
}

// choose lists the libraries to rewrite.
func (s *fileSet) choose(o Options, given map[string]*loader.Object) error {
	flags := map[*loader.Object]string{}
	for _, name := range o.Libraries {
		matches := s.match(name)
		if given[name] != nil {
			matches = []*loader.Object{given[name]}
		}
		if len(matches) == 0 {
			return s.explainNoMatch(name)
		}
		for _, object := range matches {
			flags[object] = name
		}
	}
	for _, object := range s.process.Libraries {
		flag, isNamed := flags[object]
		switch {
		case isNamed:
			if err := s.take(o, s.newLibrary(object), flag); err != nil {
				return err
			}
		case s.auto:
			s.offer(o, s.newLibrary(object))
		}
	}
	return nil
}

func (s *fileSet) newLibrary(object *loader.Object) *file {
	f := newFile(object, object.Names[0])
	f.needed = slices.Contains(s.needed, object)
	return f
}

// take lists a library that a --lib flag asks for, or says why it cannot be rewritten.
func (s *fileSet) take(o Options, f *file, flag string) error {
	if err := refuseLibrary(o, f, flag); err != nil {
		return err
	}
	if i := slices.IndexFunc(s.libraries, func(other *file) bool { return other.loadName == f.loadName }); i >= 0 {
		return fmt.Errorf("%s and %s have one name, so their copies cannot share a folder; name only one with --lib",
			s.libraries[i].path, f.path)
	}
	s.libraries = append(s.libraries, f)
	return nil
}

// match returns the libraries that a prefix means. "libc" means libc.so.6, and not libcrypto too.
func (s *fileSet) match(prefix string) []*loader.Object {
	var whole, partial []*loader.Object
	for _, object := range s.process.Libraries {
		for _, name := range append([]string{object.Image.Soname}, object.Names...) {
			rest, fits := strings.CutPrefix(filepath.Base(name), prefix)
			switch {
			case !fits || prefix == "" || name == "":
			case rest == "" || rest[0] == '.':
				whole = append(whole, object)
			default:
				partial = append(partial, object)
			}
		}
	}
	if len(whole) > 0 {
		return whole
	}
	return partial
}

func (s *fileSet) explainNoMatch(prefix string) error {
	for _, missing := range s.process.Missing {
		if prefix == "" || !strings.HasPrefix(filepath.Base(missing.Name), prefix) {
			continue
		}
		if missing.Cause != nil {
			return fmt.Errorf("the loader's search for %s ends at a bad file: %w", missing.Name, missing.Cause)
		}
		return fmt.Errorf("%s needs %s, but the loader would not find it; give --lib its path, or set LD_LIBRARY_PATH",
			filepath.Base(missing.Parent.Path), missing.Name)
	}
	var names []string
	for _, object := range s.process.Libraries {
		names = append(names, filepath.Base(object.Names[0]))
	}
	return fmt.Errorf("%s needs no library %q that could be found; name one of %s, or give a path",
		s.program.name, prefix, strings.Join(names, ", "))
}
