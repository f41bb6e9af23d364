package trace

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/binary/copies"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// Build is a file to start, with what makes its loader take the right libraries.
type Build struct {
	Path     string
	Links    string   // a folder of libraries that is searched before the user's
	RunPath  []string // folders that are searched after them
	Preloads []string
	Fleeting bool // it has files that go when the workspace does
}

// Env returns an environment with the build's settings added.
func (b Build) Env(env []string) []string {
	const search = "LD_LIBRARY_PATH"
	env = executor.Appended(env, search, b.RunPath...)
	if b.Links != "" {
		env = executor.Prepended(env, search, b.Links)
	}
	return executor.Preloading(env, b.Preloads...)
}

func (b Build) paths() []string {
	return slices.Concat([]string{b.Path, b.Links}, b.RunPath, b.Preloads)
}

// choice is a build, and the state of the files for which it was chosen.
type choice struct {
	Build
	stamps   []stamp
	compared map[stamp]*byte // the files that were found to hold some data, by its start
}

// stamp changes whenever a file may have. That spares reading it for each run.
type stamp struct {
	path          string
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

func stampOf(path string) stamp {
	var info unix.Stat_t
	_ = unix.Stat(path, &info) // a missing file has a stamp too
	return stamp{path, info.Dev, info.Ino, info.Size, info.Ctim}
}

func (c *choice) watch(paths ...string) {
	for _, path := range paths {
		c.stamps = append(c.stamps, stampOf(path))
	}
}

// compare reports whether a file holds some data. One file under two names is read once.
func (c *choice) compare(file stamp, data []byte) bool {
	content := file
	content.path = ""
	if c.compared[content] != &data[0] && !copies.Holds(file.path, data) {
		return false
	}
	if c.compared == nil {
		c.compared = map[stamp]*byte{}
	}
	c.compared[content] = &data[0]
	return true
}

func (c *choice) holds() bool {
	return c.Path != "" && !slices.ContainsFunc(c.stamps, func(s stamp) bool { return s != stampOf(s.path) })
}

// Original returns the build of the very files that were rewritten: those in place while they are unchanged,
// and else copies. A copy is the second choice, as it has another $ORIGIN and /proc/self/exe.
// The rewritten program stands in where no loader can be made to take them.
func (j *Judge) Original() (Build, error) { return j.current(&j.original, j.chooseOriginal) }

// Rewritten returns the rewritten program as it was when it was opened.
func (j *Judge) Rewritten() (Build, error) { return j.current(&j.rewritten, j.chooseRewritten) }

func (j *Judge) current(c *choice, choose func(*choice, copies.Folder) (Build, error)) (_ Build, err error) {
	if c.holds() {
		return c.Build, nil
	}
	j.forget()
	j.runner.closeBox() // its view of /tmp may be of folders that are gone
	fleeting := j.workspace.Scratch + executor.CopiesSuffix
	for _, folder := range []string{cmp.Or(j.workspace.Copies, fleeting), fleeting} { // a campaign may be read-only
		*c = choice{}
		c.Build, err = choose(c, copies.Folder(folder))
		if err == nil {
			c.Fleeting = slices.ContainsFunc(c.paths(), func(path string) bool { return strings.HasPrefix(path, fleeting) })
			return c.Build, nil
		}
	}
	*c = choice{}
	return Build{}, err
}

func (j *Judge) chooseRewritten(c *choice, folder copies.Folder) (Build, error) {
	first := j.program.Modules[0]
	intact := copies.Runnable(first.File) && copies.HasSupport(j.program)
	for _, m := range j.program.Own() {
		c.watch(m.File)
		intact = intact && copies.Holds(m.File, m.Rewritten.Data)
	}
	c.watch(copies.Support(j.program)...)
	if intact {
		return Build{Path: first.File}, nil
	}
	path, err := folder.Rewritten(context.Background(), j.program)
	c.watch(path)
	return Build{Path: path}, err
}

func (j *Judge) chooseOriginal(c *choice, folder copies.Folder) (Build, error) {
	first := j.program.Modules[0]
	if first.Rewritten.Interp != first.Image.Interp { // the original runs only inside its sysroot
		return j.chooseRewritten(c, folder)
	}
	paths, inPlace, err := j.findOriginals(c, folder)
	if err != nil {
		return Build{}, err
	}
	build := Build{Path: paths[0]}
	if first.Image.Interp == "" || inPlace && len(paths) == 1 {
		return build, nil
	}
	// The loader cannot be asked about a library that dlopen loads.
	allNeeded := !slices.ContainsFunc(j.program.Own(), func(m *program.Module) bool { return !m.Needed })
	if inPlace && allNeeded {
		if loads, err := j.loadsOriginals(c, build); loads || err != nil {
			return build, err
		}
	}
	build, err = j.steered(build, paths[1:], folder)
	if err != nil {
		return Build{}, err
	}
	if loads, err := j.loadsOriginals(c, build); loads || err != nil {
		return build, err
	}
	for i, library := range first.Libraries { // DT_RPATH comes before any search path, but not before a preload
		if library.Needed {
			build.Preloads = append(build.Preloads, paths[i+1])
		}
	}
	if loads, err := j.loadsOriginals(c, build); loads || err != nil {
		return build, err
	}
	return j.chooseRewritten(c, folder)
}

// findOriginals returns a path for each module's original, and whether they are all in place.
func (j *Judge) findOriginals(c *choice, folder copies.Folder) (paths []string, inPlace bool, err error) {
	inPlace = true
	for _, m := range j.program.Own() {
		path, file := m.Path, stampOf(m.Path)
		c.stamps = append(c.stamps, file)
		if !c.compare(file, m.Image.Data) || m.Index == 0 && !copies.Runnable(path) {
			path, err = folder.Original(m)
			if err != nil {
				return nil, false, err
			}
			c.watch(path)
			inPlace = false
		}
		paths = append(paths, path)
	}
	return paths, inPlace, nil
}

// steered gives a build the search path that the rewritten program has, with the originals in place of their copies.
func (j *Judge) steered(build Build, libraries []string, folder copies.Folder) (_ Build, err error) {
	for _, m := range j.program.Own() {
		for _, entry := range filepath.SplitList(m.Rewritten.RunPath) {
			if filepath.IsAbs(entry) && !slices.Contains(build.RunPath, entry) {
				build.RunPath = append(build.RunPath, entry)
			}
		}
	}
	links := map[string]string{}
	for i, library := range j.program.Modules[0].Libraries {
		links[library.File] = libraries[i]
	}
	if len(links) > 0 {
		build.Links, err = folder.Links(links)
	}
	return build, err
}

// listedLibrary matches a line of "ld.so --list", in which a preloaded file has no name.
var listedLibrary = regexp.MustCompile(`(?m)^\s*(?:(\S+) => )?(/.*) \(0x[0-9a-f]+\)$`)

// loadsOriginals asks the program's own loader whether a build gets the libraries that were rewritten, and no others of
// their names. What the loader found is watched too.
func (j *Judge) loadsOriginals(c *choice, build Build) (bool, error) {
	const patience = 10 * time.Second
	first := j.program.Modules[0]
	listing, err := j.runner.run(request{build: build, timeout: patience, scrutiny: heard, loader: first.Image.Interp})
	if err != nil {
		return false, err
	}
	if listing.Ending != (Ending{}) || strings.Contains(listing.stderr, "=> not found") {
		return false, nil
	}
	listed := listedLibrary.FindAllStringSubmatch(listing.stderr, -1)
	stamps := make([]stamp, len(listed))
	for i, match := range listed {
		stamps[i] = stampOf(match[2])
	}
	for i, library := range first.Libraries {
		loaded, original := !library.Needed, j.program.Modules[i+1].Image.Data
		for k, file := range stamps {
			isOriginal := file.size == int64(len(original)) && c.compare(file, original)
			if listed[k][1] == library.File && !isOriginal {
				return false, nil
			}
			if isOriginal {
				c.stamps = append(c.stamps, file)
				loaded = true
			}
		}
		if !loaded {
			return false, nil
		}
	}
	return true, nil
}

// withoutLinks returns the path from which the kernel would have the loader take $ORIGIN.
func withoutLinks(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}
