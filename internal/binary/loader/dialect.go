package loader

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// dialect is how one build of a loader searches on this processor.
type dialect struct {
	musl       bool
	names      []string // of the loader itself
	system     []string // its own folders
	likely     []string // more folders for a sysroot, whose cache may be missing or stale
	lib        string   // $LIB
	cacheFile  string
	subfolders []string // each empty or with a slash at its end, the best first
	processor
}

// usualFolders are those of the common distributions.
var usualFolders = []string{
	"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib",
}

func readDialect(r root, interp string) (dialect, error) {
	d := dialect{names: []string{interp, filepath.Base(interp)}, subfolders: []string{""}}
	var code []byte // a loader that cannot be read is taken for a recent glibc's
	if im, err := image.Open(r.find(interp)); err == nil {
		code = im.Data
		d.names = append(d.names, im.Soname)
	}
	d.musl = strings.Contains(filepath.Base(interp), "musl") || bytes.Contains(code, []byte("musl libc"))
	var err error
	if d.musl {
		d.system, err = muslFolders(r, interp)
	} else {
		d.learnGlibc(code, thisProcessor())
	}
	if r != "" && err == nil {
		d.likely, err = configuredFolders(r)
		d.likely = append(d.likely, usualFolders...)
	}
	return d, err
}

// What a distribution chose when it built glibc is in the loader's strings.
var (
	systemFolders = regexp.MustCompile(`\x00((?:/[\w./+-]*lib[\w./+-]*/\x00)+)`)
	cacheName     = regexp.MustCompile(`\x00(/[\w./+-]*/ld\.so\.cache)\x00`)
)

func (d *dialect) learnGlibc(code []byte, cpu processor) {
	const largestLoader = 4 << 20 // glibc's has a twentieth of it before its debug data
	code = code[:min(len(code), largestLoader)]
	has := func(text string) bool { return bytes.Contains(code, []byte(text)) }

	d.system = usualFolders
	if match := systemFolders.FindSubmatch(code); match != nil {
		d.system = strings.Split(strings.TrimSuffix(string(match[1]), "/\x00"), "/\x00")
	}
	// Debian has lib/x86_64-linux-gnu, and others lib64 or lib.
	d.lib = strings.TrimPrefix(strings.TrimPrefix(d.system[0], "/usr"), "/")
	if !has("\x00" + d.lib + "\x00") {
		d.lib = filepath.Base(d.lib)
	}
	d.cacheFile = "/etc/ld.so.cache"
	if match := cacheName.FindSubmatch(code); match != nil {
		d.cacheFile = string(match[1])
	}

	// glibc-hwcaps came with 2.33, and the older subfolders went with 2.37.
	d.processor = cpu
	if len(code) > 0 && !has("glibc-hwcaps") {
		d.levels = nil
	} else if !has("Legacy HWCAP") {
		d.legacy = nil
	}
	d.subfolders = d.processor.subfolders()
}

// muslFolders reads the list that lies in the "etc" beside the loader's folder.
func muslFolders(r root, interp string) ([]string, error) {
	path := filepath.Join("/", filepath.Dir(filepath.Dir(interp)), "etc/ld-musl-x86_64.path")
	listed, err := readSettings(r.find(path))
	if listed == "" {
		listed = "/lib:/usr/local/lib:/usr/lib"
	}
	return split(listed, ":\n"), err
}

// musl's loader is its C library, and answers to the names of glibc's parts too.
var muslParts = regexp.MustCompile(`^lib(c|pthread|rt|m|dl|util|xnet)\.`)

func (d *dialect) isItself(name string) bool {
	return slices.Contains(d.names, name) || d.musl && muslParts.MatchString(name)
}

func (d *dialect) isSystemFile(path string) bool {
	return slices.ContainsFunc(d.system, func(folder string) bool { return strings.HasPrefix(path, folder+"/") })
}
