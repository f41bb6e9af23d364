package rewriter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/trampolines"
)

const librariesSuffix = ".libs"

// output gathers the new files in a hidden folder, and moves them into place once all are written.
// It replaces and removes only what an earlier rewrite made.
type output struct {
	path, staging string
	set           *fileSet
	heapChecks    bool
	links         map[string]string // in the folder of copies, with what each leads to
	earlier       []string          // the files of an earlier rewrite in that folder
}

func newOutput(options Options, set *fileSet) (*output, error) {
	o := &output{path: options.Output, set: set, heapChecks: options.HeapChecks, links: planLinks(set)}
	if err := o.checkPath(); err != nil {
		return nil, err
	}
	if err := o.checkFolder(); err != nil {
		return nil, err
	}
	var err error
	o.staging, err = os.MkdirTemp(filepath.Dir(o.path), ".rewriting-")
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s; give -o a folder that exists and is yours", filepath.Dir(o.path))
	}
	return o, os.Mkdir(o.stagedFolder(), 0o755)
}

// planLinks gives each copy its other names. In a sysroot, every other library gets a link too.
func planLinks(set *fileSet) map[string]string {
	links := map[string]string{}
	for _, o := range set.needed {
		isCopied := set.copyOf(o) != nil
		if !isCopied && !set.sysroot {
			continue
		}
		first := filepath.Base(o.Names[0])
		if !isCopied {
			links[first] = o.Path
		}
		for _, other := range o.Names {
			if other != first && !strings.Contains(other, "/") {
				links[other] = first
			}
		}
	}
	return links
}

func (o *output) folder() string       { return o.path + librariesSuffix }
func (o *output) stagedFolder() string { return filepath.Join(o.staging, "libs") }

func (o *output) pathOf(f *file) string {
	if f == o.set.program {
		return filepath.Join(o.staging, "program")
	}
	return filepath.Join(o.stagedFolder(), f.loadName)
}

// names lists what goes in the folder of copies.
func (o *output) names() []string {
	var names []string
	for _, f := range o.set.libraries {
		names = append(names, f.loadName)
	}
	for name := range o.links {
		names = append(names, name)
	}
	if o.heapChecks {
		names = append(names, trampolines.HeapLibraryName)
	}
	return names
}

func (o *output) checkPath() error {
	if strings.ContainsAny(filepath.Base(o.path), ":$") {
		return fmt.Errorf("the loader cannot find libraries beside a name with ':' or '$'; "+
			"give -o another name than %s", o.path)
	}
	existing, err := os.Stat(o.path)
	if err != nil && o.path != "" && !strings.HasSuffix(o.path, "/") {
		return nil
	}
	if err != nil || !existing.Mode().IsRegular() {
		return fmt.Errorf("the output %s is not a regular file; give -o a file name", o.path)
	}
	if existing.Size() == 0 || stored.PresentAt(o.path) {
		return nil
	}
	return o.refuseToReplace(o.path)
}

func (o *output) checkFolder() error {
	names := o.names()
	entries, err := os.ReadDir(o.folder())
	if err != nil && !errors.Is(err, fs.ErrNotExist) && len(names) > 0 {
		return fmt.Errorf("the libraries cannot go in %s: %w; give -o another name", o.folder(), errors.Unwrap(err))
	}
	var sysrootLinks []string
	if len(entries) > 0 {
		sysrootLinks = linksOfEarlierSysroot(o.path)
	}
	for _, entry := range entries {
		path := filepath.Join(o.folder(), entry.Name())
		if o.isOurs(entry.Name(), sysrootLinks) {
			o.earlier = append(o.earlier, path)
		} else if slices.Contains(names, entry.Name()) {
			return o.refuseToReplace(path)
		}
	}
	return nil
}

func (o *output) refuseToReplace(path string) error {
	for _, original := range append([]*loader.Object{o.set.program.object}, o.set.process.Libraries...) {
		if original.Is(path) {
			return fmt.Errorf("the output would replace the original %s; give -o another name", original.Path)
		}
	}
	return fmt.Errorf("the output would replace %s, which no rewrite made; remove that, or give -o another name", path)
}

// linksOfEarlierSysroot returns the links that came with a program, if that was rewritten with a sysroot.
func linksOfEarlierSysroot(path string) []string {
	im, err := image.Open(path)
	if err != nil {
		return nil
	}
	m, err := stored.Decode(im.Data)
	if err != nil {
		return nil
	}
	original, err := image.Parse(m.Original(im.Data))
	if err != nil || original.Interp == im.Interp {
		return nil
	}
	return im.Needed
}

// isOurs reports whether an entry in the folder of copies is one that a rewrite makes.
func (o *output) isOurs(name string, sysrootLinks []string) bool {
	path := filepath.Join(o.folder(), name)
	target, err := os.Readlink(path)
	if err != nil {
		return name == trampolines.HeapLibraryName || stored.PresentAt(path)
	}
	isOtherName := !strings.Contains(target, "/") && (stored.PresentAt(path) || slices.Contains(sysrootLinks, target))
	return isOtherName || slices.Contains(sysrootLinks, name) || o.links[name] == target
}

// addSupport adds what the program needs besides rewritten files.
func (o *output) addSupport() error {
	for name, target := range o.links {
		if err := os.Symlink(target, filepath.Join(o.stagedFolder(), name)); err != nil {
			return err
		}
	}
	if !o.heapChecks {
		return nil
	}
	return os.WriteFile(filepath.Join(o.stagedFolder(), trampolines.HeapLibraryName), trampolines.HeapLibrary(), 0o755)
}

func (o *output) commit() error {
	// A copy that an earlier rewrite left there would be loaded in place of the real library.
	for _, path := range o.earlier {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range o.names() {
		if err := os.MkdirAll(o.folder(), 0o755); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(o.stagedFolder(), name), filepath.Join(o.folder(), name)); err != nil {
			return err
		}
	}
	return os.Rename(o.pathOf(o.set.program), o.path)
}

func (o *output) discard() { _ = os.RemoveAll(o.staging) } // nothing more can be done about a failure
