package rewriter

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/trampolines"
)

// A library with no program gets a host: a small program that only loads it. The rest of the rewrite is the usual one.

const hostName = "host"

// gatherHosted returns the files of a library's host.
func gatherHosted(o Options, library *loader.Object, failed failures) (*fileSet, error) {
	name := cmp.Or(library.Image.Soname, filepath.Base(library.Path))
	if len(name) > trampolines.MaxHostName || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%s has a soname that no loader can look for; rewrite a program that uses it, with --lib", o.Program)
	}
	if err := refuse(o.Program, library.Image); err != nil {
		return nil, err
	}
	host, err := openHost(trampolines.Host(loaderOf(library), name, sha256.Sum256(library.Image.Data)))
	if err != nil {
		return nil, err
	}
	host.Path = library.Path + "." + hostName // nothing is there, so the judge makes a copy
	o.Program, o.Libraries = hostName, append([]string{library.Path}, o.Libraries...)
	s, err := gatherFor(o, host, failed)
	if err == nil {
		s.isHosted = true
	}
	return s, err
}

func loaderOf(library *loader.Object) string {
	isMusl := func(name string) bool { return name == "libc.so" || strings.HasPrefix(name, "libc.musl") }
	if slices.ContainsFunc(library.Image.Needed, isMusl) {
		return "/lib/ld-musl-x86_64.so.1"
	}
	return "/lib64/ld-linux-x86-64.so.2"
}

func openHost(data []byte) (*loader.Object, error) {
	file, err := os.CreateTemp("", "sieverw-host-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Close()); err != nil {
		return nil, err
	}
	return loader.Open(file.Name())
}
