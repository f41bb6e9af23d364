package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/binary/copies"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// A CampaignFile has the lowest version that holds what it says. A release that knows only a lower one would run the program wrongly.
const (
	settingsVersion = 2 // it has variables, exit statuses, a pipe or ordered targets
	campaignVersion = 3 // it has a socket, further parts or calls
)

// Campaign says what a folder's inputs are inputs of.
type Campaign struct {
	Version    int                 `json:"version"`
	Program    string              `json:"program"`        // the rewritten file
	Relative   string              `json:"relative"`       // the same, from the folder, for when both are moved
	Copy       string              `json:"copy,omitempty"` // the folder's own copy of it, from the folder
	Digest     string              `json:"sha256"`         // of the original
	Rewritten  string              `json:"rewritten_sha256,omitempty"`
	Guests     []string            `json:"guests,omitempty"` // the rewritten programs that it executes
	Invocation executor.Invocation `json:"invocation"`
	Inherited  *Fingerprint        `json:"inherited,omitempty"`
	Targets    []target.Saved      `json:"targets"`
	Timeout    float64             `json:"timeout_seconds"` // for a hang
	OldBuild   string              `json:"old_build,omitempty"`
	Settings   *Settings           `json:"settings,omitempty"` // nil if an earlier release wrote it
}

// Settings is what a campaign that resumes from its folder alone needs beside its program and its targets.
type Settings struct {
	Seeds        string   `json:"seeds,omitempty"`
	Dictionaries []string `json:"dictionaries,omitempty"`
	DebugFiles   []string `json:"debug_files,omitempty"`
	Tripwires    string   `json:"tripwires,omitempty"`
	Without      []string `json:"without,omitempty"`
	Executor     string   `json:"executor,omitempty"`
	Timeout      float64  `json:"timeout_seconds,omitempty"` // as the user gave it
	MaxLen       int      `json:"max_len,omitempty"`
}

// Digest identifies the original program.
func Digest(p *program.Program) string { return fmt.Sprintf("%x", p.Modules[0].Digest) }

func rewrittenDigest(p *program.Program) string { return fmt.Sprintf("%x", p.Digest()) }

// copiesIn returns where a campaign keeps its program's files.
func copiesIn(folder string) string {
	path, _ := filepath.Abs(filepath.Join(folder, corpus.Instance, "copies")) // it fails only if the working folder is gone
	return path
}

// InvocationIn returns how a program is run by a campaign in folder, which may resume an earlier one.
func InvocationIn(folder string, p *program.Program, how executor.Invocation) executor.Invocation {
	var earlier Campaign
	if Read(folder, CampaignFile, &earlier) == nil && earlier.Digest == Digest(p) &&
		earlier.Invocation.Channel.Validate(len(earlier.Invocation.Args)) == nil {
		how = how.Continuing(earlier.Invocation)
	}
	how.Copies = copiesIn(folder)
	return how
}

// KeepCopy puts a copy of p in a campaign's folder, where its description says that there is one.
func KeepCopy(ctx context.Context, folder string, p *program.Program) error {
	_, err := copies.Folder(copiesIn(folder)).Rewritten(ctx, p)
	return err
}

// Save writes the description of a campaign on p. It fills in all but Invocation, Targets, Timeout, OldBuild and Settings.
func (c Campaign) Save(folder string, p *program.Program) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	c.Version = Version
	isOrdered := len(c.Targets) > 0 && c.Targets[0].Ordered
	if len(c.Invocation.Env) > 0 || len(c.Invocation.CrashExits) > 0 || c.Invocation.Pipe || isOrdered {
		c.Version = settingsVersion
	}
	if !c.Invocation.Channel.IsZero() {
		c.Version = campaignVersion
	}
	c.Program, c.Digest, c.Rewritten = p.Modules[0].File, Digest(p), rewrittenDigest(p)
	c.Guests = p.GuestFiles()
	c.Relative, _ = filepath.Rel(folder, c.Program) // all three are absolute
	c.Copy, _ = filepath.Rel(folder, copies.Folder(copiesIn(folder)).PathOf(p))
	c.Inherited = fingerprintOf(c.Invocation.Inherited())
	return Write(folder, CampaignFile, c)
}

// Open reads a campaign's description and opens its program.
func Open(folder string) (*Campaign, *program.Program, error) {
	c := &Campaign{}
	err := Read(folder, CampaignFile, c)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`%s is not a campaign folder; name the one that "sieverw fuzz" was given with -o`, folder)
	}
	if err != nil {
		return nil, nil, err
	}
	c.Invocation.Copies = copiesIn(folder)
	if err := c.Invocation.Channel.Validate(len(c.Invocation.Args)); err != nil {
		return nil, nil, fmt.Errorf("%s is damaged: %w", filepath.Join(folder, CampaignFile), err)
	}
	p, err := c.openProgram(folder)
	if err != nil {
		return nil, nil, err
	}
	return c, channel.Calling(p, c.Invocation.Channel.Calls), nil
}

// openProgram prefers the very rewrite that was fuzzed, in place or else the copy, to another of the same original.
func (c *Campaign) openProgram(folder string) (*program.Program, error) {
	paths := []string{filepath.Join(folder, c.Relative), c.Program}
	if c.Copy != "" {
		paths = append(paths, filepath.Join(folder, c.Copy))
	}
	var another *program.Program
	var failure error
	for _, path := range paths {
		p, err := program.Open(path)
		if err == nil {
			p, err = p.With(c.Guests...)
		}
		switch {
		case err != nil:
		case Digest(p) != c.Digest:
			err = fmt.Errorf("%s is no longer the program of this campaign; rewrite the right one to that path", path)
		case c.Rewritten == "" || rewrittenDigest(p) == c.Rewritten && copies.HasSupport(p):
			return p, nil
		case another == nil:
			another = p
		}
		if path == c.Program {
			failure = err
		}
	}
	if another != nil {
		return another, nil
	}
	return nil, failure
}
