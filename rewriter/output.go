package rewriter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/trampolines"
)

const librariesSuffix = ".libs"

// output gathers the new files in a hidden folder, and moves them into place once all are written.
type output struct {
	path, staging string
	set           *fileSet
}

func newOutput(path string, set *fileSet) (*output, error) {
	existing, _ := os.Stat(path)
	if existing != nil && !existing.Mode().IsRegular() {
		return nil, fmt.Errorf("the output %s is not a regular file; give -o a file name", path)
	}
	if strings.ContainsAny(filepath.Base(path), ":$") {
		return nil, fmt.Errorf("the loader cannot find libraries beside a name with ':' or '$'; give -o another name than %s", path)
	}
	for _, f := range slices.Concat(set.rewritten(), set.closure) {
		original, _ := os.Stat(f.path)
		copied, _ := os.Lstat(filepath.Join(path+librariesSuffix, f.loadName))
		if os.SameFile(existing, original) || os.SameFile(copied, original) {
			return nil, fmt.Errorf("the output would replace the original %s; give -o another name", f.path)
		}
	}
	staging, err := os.MkdirTemp(filepath.Dir(path), ".rewriting-")
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s; give -o a folder that exists and is yours", filepath.Dir(path))
	}
	o := &output{path, staging, set}
	return o, os.Mkdir(o.libraries(), 0o755)
}

func (o *output) libraries() string { return filepath.Join(o.staging, "libs") }

func (o *output) pathOf(f *file) string {
	if f == o.set.program {
		return filepath.Join(o.staging, "program")
	}
	return filepath.Join(o.libraries(), filepath.Base(f.loadName))
}

// addSupport adds what the program needs besides rewritten files.
func (o *output) addSupport(heapChecks bool) error {
	for _, f := range o.set.closure {
		if o.set.sysroot != "" && !slices.Contains(o.set.libraries, f) {
			if err := os.Symlink(f.path, o.pathOf(f)); err != nil {
				return err
			}
		}
	}
	if !heapChecks {
		return nil
	}
	return os.WriteFile(filepath.Join(o.libraries(), trampolines.HeapLibraryName), trampolines.HeapLibrary(), 0o755)
}

func (o *output) commit() error {
	folder := o.path + librariesSuffix
	// A copy that an earlier rewrite left there would be loaded in place of the real library.
	old, _ := os.ReadDir(folder)
	for _, entry := range old {
		if path := filepath.Join(folder, entry.Name()); isOurs(path, entry) {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(o.libraries())
	if len(entries) > 0 {
		err = os.MkdirAll(folder, 0o755)
	}
	for _, entry := range entries {
		if err == nil {
			err = os.Rename(filepath.Join(o.libraries(), entry.Name()), filepath.Join(folder, entry.Name()))
		}
	}
	if err != nil {
		return err
	}
	return os.Rename(o.pathOf(o.set.program), o.path)
}

func (o *output) discard() { _ = os.RemoveAll(o.staging) } // nothing more can be done about a failure

func isOurs(path string, entry os.DirEntry) bool {
	if entry.Type()&os.ModeSymlink != 0 || entry.Name() == trampolines.HeapLibraryName {
		return true
	}
	data, err := os.ReadFile(path)
	return err == nil && stored.Present(data)
}
