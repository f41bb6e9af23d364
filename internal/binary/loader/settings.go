package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/base/limited"
)

// Limits on ld.so.conf with what it includes, ld.so.preload, and musl's list of folders.
const (
	MaxSettings      = 1 << 20 // bytes in one file
	MaxSettingsFiles = 256
	maxFolders       = 1024
)

// readOptional gives nothing for a file that the loader could not open either.
func readOptional(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s, which the loader reads, is not a regular file; remove it", path)
	}
	if info.Size() == 0 {
		return nil, nil // also a file in /proc, whose reading may never end
	}
	data, err := limited.ReadFile(path, limit)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return data, err
}

func readSettings(path string) (string, error) {
	data, err := readOptional(path, MaxSettings)
	return string(data), err
}

// configuredFolders returns the folders that ldconfig would put in the cache.
func configuredFolders(r root) ([]string, error) {
	c := configuration{root: r, seen: map[string]bool{}}
	err := c.read("/etc/ld.so.conf")
	return c.folders, err
}

type configuration struct {
	root     root
	folders  []string
	seen     map[string]bool
	includes int
}

func (c *configuration) read(path string) error {
	if c.seen[path] {
		return nil
	}
	c.seen[path] = true
	text, err := readSettings(c.root.find(path))
	if err != nil {
		return err
	}
	for _, entry := range parseConfiguration(text) {
		if entry.include {
			err = c.include(entry.path, filepath.Dir(path))
		} else {
			c.folders = append(c.folders, entry.path)
		}
		if err != nil {
			return err
		}
		if max(len(c.seen), c.includes) > MaxSettingsFiles || len(c.folders) > maxFolders {
			return fmt.Errorf("%s leads to more than the limit of %d files or %d folders",
				c.root.join(path), MaxSettingsFiles, maxFolders)
		}
	}
	return nil
}

func (c *configuration) include(pattern, from string) error {
	c.includes++
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(from, pattern)
	}
	folder := filepath.Dir(pattern)
	entries, _ := os.ReadDir(c.root.find(folder)) // a folder that is missing holds nothing
	for _, entry := range entries {
		matches, _ := filepath.Match(filepath.Base(pattern), entry.Name())
		if !matches || len(c.seen) > MaxSettingsFiles {
			continue
		}
		if err := c.read(filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// setting is a folder, or a pattern of files to include.
type setting struct {
	path    string
	include bool
}

func parseConfiguration(text string) []setting {
	var settings []setting
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) > 1 && words[0] == "include" {
			for _, pattern := range words[1:] {
				settings = append(settings, setting{pattern, true})
			}
			continue
		}
		for _, folder := range filepath.SplitList(strings.TrimSpace(line)) {
			if filepath.IsAbs(folder) {
				settings = append(settings, setting{filepath.Clean(folder), false})
			}
		}
	}
	return settings
}
