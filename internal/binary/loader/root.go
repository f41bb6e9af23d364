package loader

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// root is the absolute path of a sysroot, or "" for the machine's own root.
type root string

// join returns a path of the sysroot as one of this machine.
func (r root) join(path string) string { return strings.TrimSuffix(string(r), "/") + path }

// find is join, with the links followed.
func (r root) find(path string) string { return r.resolve(r.join(path)) }

// resolve follows the links in a path that lies in the sysroot, as if that were the root.
func (r root) resolve(path string) string {
	const maxLinks = 40 // as in Linux
	inside, ok := strings.CutPrefix(path, string(r)+"/")
	if r == "" || !ok {
		return path
	}
	done := "/"
	rest := strings.Split(inside, "/")
	for links := 0; len(rest) > 0 && links < maxLinks; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(r.join(next))
		if err != nil {
			done = next
			continue
		}
		if filepath.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
		links++
	}
	return r.join(done)
}

// absolute keeps the links in a path, unless ".." follows one: the kernel goes up from where that leads.
func absolute(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd() // without it, the path is not found later
		path = here + "/" + path
	}
	parts := strings.Split(path, "/")
	for i, part := range slices.Backward(parts) {
		if part != ".." {
			continue
		}
		if real, err := filepath.EvalSymlinks(strings.Join(parts[:i+1], "/")); err == nil {
			return filepath.Join(real, filepath.Join(parts[i+1:]...))
		}
		break
	}
	return filepath.Clean(path)
}
