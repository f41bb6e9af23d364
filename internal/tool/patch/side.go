package patch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/tree"
)

// side is one of the two builds.
type side struct {
	source  string    // as the user named it
	tree    tree.Tree // or ""
	sysroot string
	program *loader.Object   // or a library with none
	given   []*loader.Object // the build's own libraries, which the loader would not take by itself
	loaded  []*loader.Object // all that the program needs, and the plug-ins that --lib names

	rewritten string
	targets   []string
	calls     []string
}

func (j *job) openSides(ctx context.Context) error {
	for i, source := range []string{j.Old, j.New} {
		s := &side{source: source, sysroot: j.Rewrite.Sysroot}
		if err := s.openTree(ctx, filepath.Join(j.Fuzz.Folder, treesDir)); err != nil {
			return err
		}
		if err := s.openProgram(j.Program); err != nil {
			return err
		}
		if err := s.findLibraries(j.Rewrite.Libraries); err != nil {
			return err
		}
		if !s.isUsed() {
			return s.lacks(j.Program)
		}
		j.sides[i] = s
	}
	return nil
}

// openTree unpacks a package once. The folder is named by its hash, so that no other package replaces it.
func (s *side) openTree(ctx context.Context, trees string) error {
	if info, err := os.Stat(s.source); err == nil && info.IsDir() {
		s.tree = tree.Tree(absolute(s.source))
	}
	if s.tree != "" || !tree.IsPackage(s.source) {
		return nil
	}
	file, err := image.OpenRegular(s.source)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, tree.MaxBytes)); err != nil {
		return err
	}
	folder := absolute(filepath.Join(trees, fmt.Sprintf("%.8x", hash.Sum(nil))))
	s.tree = tree.Tree(folder)
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	partial := folder + ".part"
	if err := cmp.Or(os.RemoveAll(partial), tree.Unpack(ctx, file, partial)); err != nil {
		return err
	}
	return os.Rename(partial, folder)
}

func absolute(path string) string {
	full, _ := filepath.Abs(path) // it fails only if the working folder is gone
	return full
}

func (s *side) openProgram(name string) (err error) {
	switch {
	case s.tree == "" && name == "":
		s.program, err = loader.Open(s.source)
		return err
	case s.tree == "":
		library, err := loader.Open(s.source)
		if err != nil {
			return err
		}
		if library.Image.IsProgram() {
			return fmt.Errorf("%s is a program itself; leave out --program", s.source)
		}
		s.given = []*loader.Object{library}
	case name != "" && s.tree.Find(name) != "":
		name = s.tree.Find(name)
	case !filepath.IsAbs(name) || !tree.IsELF(name):
		return s.lacks(name)
	}
	s.program, err = loader.Open(name)
	return err
}

// lacks says that a build has no such program, and which it does have.
func (s *side) lacks(name string) error {
	const shown = 5
	if s.tree == "" {
		return fmt.Errorf("%s does not load %s; give --program one that does, or use --call", name, s.source)
	}
	names := slices.DeleteFunc(s.tree.Names(), func(name string) bool { return !tree.IsELF(s.tree.Find(name)) })
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, ".so") - strings.Count(b, ".so") })
	if len(names) == 0 {
		return fmt.Errorf("%s holds no program and no library; name the package or the folder that does", s.source)
	}
	choices := strings.Join(names[:min(len(names), shown)], ", ")
	if name == "" {
		return fmt.Errorf("name the program inside %s with --program; it has %s", s.source, choices)
	}
	return fmt.Errorf("%s has no program %s; give --program one of %s, or the whole path of an installed program that loads its libraries",
		s.source, name, choices)
}

func (s *side) holds(o *loader.Object) bool {
	return s.tree != "" && strings.HasPrefix(o.Path, string(s.tree)+"/") || o.Is(s.source)
}

func (s *side) isUsed() bool { return s.holds(s.program) || slices.ContainsFunc(s.loaded, s.holds) }

// findLibraries loads the program as its loader would, but with the build's own libraries in place of the machine's.
func (s *side) findLibraries(named []string) error {
	if interp := s.program.Image.Interp; s.tree != "" && interp != "" && s.tree.Find(interp) != "" && s.holds(s.program) {
		s.sysroot = string(s.tree)
	}
	plugins, err := s.openPlugins(named)
	if err != nil {
		return err
	}
	s.given = append(s.given, plugins...)
	own := s.ownLibraries()
	for {
		process, err := s.load(plugins)
		if err != nil {
			return err
		}
		s.loaded = process.Libraries
		path := takeWanted(process, own)
		if path == "" {
			s.given = slices.DeleteFunc(s.given, func(o *loader.Object) bool { return !slices.Contains(s.loaded, o) })
			return nil
		}
		library, err := loader.Open(path)
		if err != nil {
			return err
		}
		s.given = append(s.given, library)
	}
}

// openPlugins opens the files that --lib names inside the tree.
func (s *side) openPlugins(named []string) (plugins []*loader.Object, _ error) {
	for _, name := range named {
		if !s.hasPlugin(name) {
			continue
		}
		plugin, err := loader.Open(s.tree.Find(name))
		if err != nil {
			return nil, err
		}
		plugins = append(plugins, plugin)
	}
	return plugins, nil
}

func (s *side) hasPlugin(name string) bool { return s.tree != "" && s.tree.Find(name) != "" }

func (s *side) load(plugins []*loader.Object) (*loader.Process, error) {
	world := loader.Here()
	if s.sysroot != "" {
		world = loader.World{Sysroot: s.sysroot}
	}
	world.Given = s.given
	process := loader.New(s.program, world)
	errs := []error{process.Start()}
	for _, plugin := range plugins {
		if !slices.Contains(process.Libraries, plugin) {
			errs = append(errs, process.Dlopen(plugin))
		}
	}
	return process, errors.Join(errs...)
}

// ownLibraries gives the paths of the tree's, by the names that a program may ask for. A sysroot's loader finds them itself.
func (s *side) ownLibraries() map[string]string {
	own := map[string]string{}
	if s.tree == "" || s.sysroot == string(s.tree) {
		return own
	}
	for _, name := range s.tree.Names() {
		if base := filepath.Base(name); strings.Contains(base, ".so") && own[base] == "" && tree.IsELF(s.tree.Find(name)) {
			own[base] = s.tree.Find(name)
		}
	}
	for _, given := range s.given {
		delete(own, nameOf(given))
	}
	return own
}

// takeWanted takes out of own one library that the process asks for, and returns its path, or "".
func takeWanted(process *loader.Process, own map[string]string) string {
	var wanted []string
	for _, library := range process.Libraries {
		wanted = append(wanted, library.Names...)
	}
	for _, missing := range process.Missing {
		wanted = append(wanted, missing.Name)
	}
	for _, name := range wanted {
		if path := own[filepath.Base(name)]; path != "" {
			delete(own, filepath.Base(name))
			return path
		}
	}
	return ""
}

// nameOf returns the name that a rewrite gives a module.
func nameOf(o *loader.Object) string {
	switch {
	case o.Image.Soname != "" && !o.Image.IsProgram():
		return o.Image.Soname
	case len(o.Names) > 0:
		return filepath.Base(o.Names[0])
	}
	return filepath.Base(o.Path)
}
