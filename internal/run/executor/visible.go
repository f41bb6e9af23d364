package executor

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// neededPaths returns the paths that a private /tmp must not hide from a program. Many of them will not exist.
func (w *Workspace) neededPaths(modules []*program.Module) []string {
	paths := []string{w.Name, w.Folder, w.Input, w.caller}
	for _, extra := range w.Extras {
		paths = append(paths, extra.Path)
	}
	for _, text := range slices.Concat(w.Args, w.Env, w.Inherited()) {
		paths = append(paths, pathsIn(text)...)
	}
	for _, arg := range w.Args {
		paths = append(paths, filepath.Join(w.Folder, arg))
	}
	searched := filepath.SplitList(Lookup(w.Env, "LD_LIBRARY_PATH"))
	for _, m := range modules {
		paths = append(paths, m.File, m.Path, m.Rewritten.Interp)
		paths = append(paths, foldersNamedIn(m.Image.Data)...)
		searched = append(searched, filepath.SplitList(m.Rewritten.RunPath)...)
	}
	if slices.ContainsFunc(searched, func(folder string) bool { return filepath.Clean(folder) == sandbox.Tmp }) {
		libraries, _ := filepath.Glob(sandbox.Tmp + "/*.so*") // the pattern is well formed
		paths = append(paths, libraries...)
	}
	return slices.DeleteFunc(append(paths, searched...), func(path string) bool { return !filepath.IsAbs(path) })
}

// pathsIn returns each part of an argument or a variable that may be a path.
func pathsIn(text string) []string {
	paths := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n=:;,\"'", r) })
	paths = append(paths, strings.Split(text, ":")...)
	// A path may hold spaces, or follow an option's letter.
	for _, rest := range strings.Split(text, sandbox.Tmp+"/")[1:] {
		untilColon, _, _ := strings.Cut(rest, ":")
		paths = append(paths, sandbox.Tmp+"/"+rest, sandbox.Tmp+"/"+untilColon)
	}
	return paths
}

// foldersNamedIn returns the folders in /tmp that a binary names, as one that was built or installed there does.
// A file that it names is most likely one that it means to write.
func foldersNamedIn(data []byte) []string {
	const mostMentions, longestName = 4096, 255
	var folders []string
	for range mostMentions {
		_, rest, found := bytes.Cut(data, []byte(sandbox.Tmp+"/"))
		if !found {
			break
		}
		data = rest
		if end := bytes.IndexAny(rest[:min(len(rest), longestName+1)], "/\x00"); end > 0 {
			folders = append(folders, sandbox.Tmp+"/"+string(rest[:end]))
		}
	}
	slices.Sort(folders)
	return slices.DeleteFunc(slices.Compact(folders), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.IsDir()
	})
}
