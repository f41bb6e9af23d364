// Package tree owns the files of one build that lie in a folder, and unpacks a Debian package into one.
package tree

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Tree is the path of a folder that stands for the root.
type Tree string

// Find returns where a regular file of the tree really lies, or "". No link leads out of the tree.
func (t Tree) Find(name string) string {
	const maxLinks = 40 // as in Linux
	at, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0 && links <= maxLinks; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		to, err := os.Readlink(filepath.Join(string(t), next))
		if err != nil {
			at = next
			continue
		}
		if path.IsAbs(to) {
			at = "/"
		}
		rest, links = append(strings.Split(to, "/"), rest...), links+1
	}
	found := filepath.Join(string(t), at)
	if info, err := os.Lstat(found); err != nil || !info.Mode().IsRegular() || len(rest) > 0 {
		return ""
	}
	return found
}

// Names lists its files and links, from its root.
func (t Tree) Names() (names []string) {
	_ = fs.WalkDir(os.DirFS(string(t)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // the program cannot read the others either
			names = append(names, name)
		}
		return nil
	})
	return names
}

// IsELF reports whether a file starts as a program or a library does.
func IsELF(file string) bool { return startsWith(file, "\x7fELF") }

func startsWith(file, mark string) bool {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, len(mark))
	n, _ := f.Read(head)
	return string(head[:n]) == mark
}
