package rewriter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// findClosure finds the needed libraries as the loader would, breadth first, without running anything.
func (s *fileSet) findClosure(o Options) error {
	if o.Sysroot != "" {
		var err error
		s.sysroot, err = filepath.Abs(o.Sysroot)
		if err != nil {
			return err
		}
		if info, err := os.Stat(s.sysroot); err != nil || !info.IsDir() {
			return fmt.Errorf("the sysroot %s is not a folder; name the one that holds the program's lib and usr", o.Sysroot)
		}
		if interp := s.program.image.Interp; interp != "" {
			s.interp = s.rooted(interp)
			if !isFile(s.interp) {
				return fmt.Errorf("the sysroot %s lacks the program's loader %q; name the folder that has it", o.Sysroot, interp)
			}
		}
	} else if len(o.Libraries) == 0 && !slices.ContainsFunc(s.program.image.DynSyms, isExportedFunction) {
		return nil
	}
	system := s.systemFolders()
	seen := map[string]bool{filepath.Base(s.program.image.Interp): true}
	if loader, err := openFile(s.interp); err == nil {
		seen[loader.name] = true
	}
	for queue := []*file{s.program}; len(queue) > 0; queue = queue[1:] {
		folders := slices.Concat(s.runPath(queue[0]), s.runPath(s.program), system)
		for _, name := range queue[0].image.Needed {
			if seen[name] {
				continue
			}
			seen[name] = true
			if f := s.find(name, folders); f != nil {
				s.closure = append(s.closure, f)
				queue = append(queue, f)
			} else if s.sysroot != "" && name != "libc.so" { // musl's loader is its own C library
				return fmt.Errorf("the sysroot %s lacks %q, which %s needs; add it", o.Sysroot, name, queue[0].name)
			}
		}
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (s *fileSet) find(name string, folders []string) *file {
	if strings.Contains(name, "/") {
		folders = []string{s.sysroot}
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if inside, ok := strings.CutPrefix(path, s.sysroot+"/"); ok && s.sysroot != "" {
			path = s.rooted(inside)
		}
		if f, err := openFile(path); err == nil {
			f.loadName, f.needed = name, true
			return f
		}
	}
	return nil
}

// rooted returns where a path of the sysroot is, following its links as if it were the root.
func (s *fileSet) rooted(path string) string {
	done, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0 && links < 40; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(filepath.Join(s.sysroot, next))
		if err != nil {
			done = next
			continue
		}
		if filepath.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
		links = links + 1
	}
	return filepath.Join(s.sysroot, done)
}

// runPath returns the folders that a file's own run path names, as seen from where the original is.
func (s *fileSet) runPath(f *file) []string {
	origin := filepath.Dir(f.path)
	if real, err := filepath.EvalSymlinks(f.path); err == nil && f == s.program {
		origin = filepath.Dir(real)
	}
	var folders []string
	for _, folder := range filepath.SplitList(f.image.RunPath) {
		if filepath.IsAbs(folder) && s.sysroot != "" {
			folder = s.rooted(folder)
		}
		folders = append(folders, strings.NewReplacer("${ORIGIN}", origin, "$ORIGIN", origin).Replace(folder))
	}
	return folders
}

func (s *fileSet) systemFolders() []string {
	var folders []string
	if s.sysroot == "" {
		folders = filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	}
	listed := s.configured("/etc/ld.so.conf", 0)
	if strings.Contains(s.program.image.Interp, "musl") {
		listed = s.configured("/etc/ld-musl-x86_64.path", 0)
	}
	for _, folder := range append(listed, "/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib") {
		folders = append(folders, filepath.Join(s.sysroot, folder))
	}
	return folders
}

// configured reads the folders that a loader's configuration lists.
func (s *fileSet) configured(path string, depth int) []string {
	text, err := os.ReadFile(filepath.Join(s.sysroot, path))
	if err != nil || depth > 4 {
		return nil
	}
	var folders []string
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		pattern, included := strings.CutPrefix(strings.TrimSpace(line), "include ")
		if !included {
			folders = append(folders, filepath.SplitList(pattern)...)
			continue
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join("/etc", pattern)
		}
		matches, _ := filepath.Glob(filepath.Join(s.sysroot, pattern)) // a bad pattern matches nothing
		for _, match := range matches {
			folders = append(folders, s.configured(strings.TrimPrefix(match, s.sysroot), depth+1)...)
		}
	}
	return folders
}
