package corpus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sieverw/sieverw/internal/base/text"
)

// Seed is a file of the user's to start from.
type Seed struct {
	Path string
	Size int64
}

// FindSeeds lists the files under path, which may also be one file, smallest first.
// It follows links, and tells skip of each file that it leaves out, and why.
func FindSeeds(path string, maxLen int, skip func(path, why string)) ([]Seed, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the seeds %s do not exist; give -i a folder of sample inputs, or leave it out", path)
	} else if err != nil {
		return nil, err
	}
	var seeds []Seed
	visited := map[[2]uint64]bool{}
	var visit func(path string)
	visit = func(path string) {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			skip(path, "it is a link to nothing")
		case err != nil:
			skip(path, Cause(err))
		case info.Mode().IsRegular() && info.Size() > int64(maxLen):
			skip(path, fmt.Sprintf("its %s are more than --max-len %d", text.Count(info.Size(), "byte"), maxLen))
		case info.Mode().IsRegular():
			seeds = append(seeds, Seed{path, info.Size()})
		case !info.IsDir():
			skip(path, "it is not a regular file")
		default:
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				if visited[[2]uint64{stat.Dev, stat.Ino}] {
					return
				}
				visited[[2]uint64{stat.Dev, stat.Ino}] = true
			}
			entries, err := os.ReadDir(path)
			if err != nil {
				skip(path, Cause(err))
			}
			for _, entry := range entries {
				if !entry.IsDir() || entry.Name() != ".git" && entry.Name() != ".state" { // the second is AFL++'s
					visit(filepath.Join(path, entry.Name()))
				}
			}
		}
	}
	visit(path)
	slices.SortStableFunc(seeds, func(a, b Seed) int { return int(a.Size - b.Size) })
	return seeds, nil
}

// Cause returns an error's text without the path that it is about.
func Cause(err error) string {
	if path := (*fs.PathError)(nil); errors.As(err, &path) {
		return path.Err.Error()
	}
	return err.Error()
}

// Label turns a file's name into something that is safe inside an input's name.
func Label(path string) string {
	const longest = 64
	name := filepath.Base(path)
	return strings.Map(func(r rune) rune {
		if r < 128 && (r == '.' || r == '-' || r >= '0' && r <= '9' || r|32 >= 'a' && r|32 <= 'z') {
			return r
		}
		return '_'
	}, name[:min(len(name), longest)])
}
