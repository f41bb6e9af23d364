package record

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// Source names what a command is to look at: a campaign, or a rewritten program alone.
type Source struct {
	Folder     string
	Program    string   // if set, Folder is ignored
	Targets    []string // if there are none, the campaign's are taken
	DebugFiles []string // the same
}

// Subject is a program, with its targets and all that a campaign knows of it.
type Subject struct {
	Campaign   *Campaign // empty for a program alone
	Program    *program.Program
	Targets    []target.Target
	Edges      []cfg.Edge
	DebugNames target.DebugNames
}

// Load opens the source.
func (from Source) Load() (*Subject, error) {
	s, err := from.open()
	if err != nil {
		return nil, err
	}
	if settings := s.Campaign.Settings; len(from.DebugFiles) == 0 && settings != nil {
		from.DebugFiles = slices.DeleteFunc(slices.Clone(settings.DebugFiles), func(path string) bool {
			_, err := os.Stat(path)
			return err != nil // the folder may be on another machine
		})
	}
	s.DebugNames, err = target.NamesIn(s.Program, from.DebugFiles)
	if err != nil {
		return nil, err
	}
	if len(from.Targets) == 0 {
		s.Targets = target.Restore(s.Program, s.Campaign.Targets)
		return s, nil
	}
	s.Targets, err = target.Resolve(s.Program, from.Targets, from.DebugFiles...)
	return s, err
}

func (from Source) open() (*Subject, error) {
	if from.Program != "" {
		p, err := program.Open(from.Program)
		return &Subject{Campaign: &Campaign{}, Program: p}, err
	}
	c, p, err := Open(from.Folder)
	if err != nil {
		return nil, err
	}
	edges, _ := ReadKnowledge(from.Folder, p)
	return &Subject{Campaign: c, Program: p, Edges: edges}, nil
}

// SourceAt takes a folder for a campaign, and anything else for a program.
func SourceAt(path string) Source {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Source{Folder: path}
	}
	return Source{Program: path}
}

// FolderOf returns the campaign's folder that holds a path, or "".
func FolderOf(path string) string {
	const levels = 4 // the input, its kind, the instance and the campaign
	path, _ = filepath.Abs(path)
	for range levels {
		if _, err := os.Stat(filepath.Join(path, CampaignFile)); err == nil {
			return path
		}
		path = filepath.Dir(path)
	}
	return ""
}
