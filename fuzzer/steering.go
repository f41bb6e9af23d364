package fuzzer

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/text"
)

// The user's files are looked at every steerPause, unless that would take more than one part in steerParts of the time.
const steerPause, steerParts = 500 * time.Millisecond, 50

// steering takes in the seeds and the tokens that the user adds while a campaign runs.
type steering struct {
	campaign     *campaign
	seeds        map[stamp]bool
	skipped      map[string]bool // paths that it has told of
	dictionaries []stamp         // their files, as they were last read
	tokens       atomic.Pointer[[][]byte]
}

// stamp is a file as it was at one time.
type stamp struct {
	path          string
	size, changed int64
}

func stampOf(path string, info os.FileInfo) stamp {
	return stamp{path, info.Size(), info.ModTime().UnixNano()}
}

func newSteering(c *campaign) *steering {
	s := &steering{campaign: c, seeds: map[stamp]bool{}, skipped: map[string]bool{}, dictionaries: c.subject.dictionaryFiles}
	for _, seed := range c.subject.seeds {
		// One that has changed since it was listed may have run as it was.
		if info, err := os.Stat(seed.Path); err == nil && info.Size() == seed.Size {
			s.seeds[stampOf(seed.Path, info)] = true
		}
	}
	for _, path := range c.subject.skippedSeeds {
		s.skipped[path] = true
	}
	s.tokens.Store(&c.subject.tokens)
	return s
}

// Tokens returns the user's. The pointer changes when they do. Any goroutine may call it.
func (s *steering) Tokens() *[][]byte { return s.tokens.Load() }

func (s *steering) watch(ctx context.Context) error {
	for pause := steerPause; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		began := time.Now()
		s.takeSeeds()
		s.takeTokens()
		pause = max(steerPause, steerParts*time.Since(began))
	}
}

// takeSeeds takes a file again if it changes, so one that was still being written is seen whole in the end.
func (s *steering) takeSeeds() {
	c := s.campaign
	seeds, _ := c.subject.listSeeds(&c.options, s.skip) // the folder may be gone, or be back the next time
	count := 0
	for _, seed := range seeds {
		info, err := os.Stat(seed.Path)
		if err != nil || s.seeds[stampOf(seed.Path, info)] || c.board.Full() || isInside(seed.Path, c.options.Folder) {
			continue
		}
		s.seeds[stampOf(seed.Path, info)] = true
		data, err := limited.ReadFile(seed.Path, corpus.MaxInput)
		if err != nil {
			s.skip(seed.Path, corpus.Cause(err))
			continue
		}
		inputs, warning := c.reader().Read(data)
		if warning != "" {
			c.teller.log("warning: the seed %s: %s", seed.Path, warning)
		}
		for _, input := range inputs {
			c.board.Import(exchange.Input{Data: input, From: queue.Origin{Source: "orig:" + corpus.Label(seed.Path)}})
		}
		c.backlog.AddSeed(seed.Path)
		count++
	}
	if count > 0 {
		c.teller.log("taking in %s", text.Count(count, "new seed"))
	}
}

func (s *steering) skip(path, why string) {
	if !s.skipped[path] {
		s.skipped[path] = true
		s.campaign.teller.log(skippingSeed, path, why)
	}
}

// isInside tells a campaign's own files, for one that was given its own queue as its seeds.
func isInside(path, folder string) bool {
	path, _ = filepath.Abs(path) // both fail only if the working folder is gone
	folder, _ = filepath.Abs(filepath.Join(folder, corpus.Instance))
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

func (s *steering) takeTokens() {
	c := s.campaign
	files := dictionaryFiles(c.options.Dictionaries)
	if slices.Equal(files, s.dictionaries) {
		return
	}
	s.dictionaries = files
	tokens, err := readDictionaries(c.options.Dictionaries, c.teller)
	if err != nil {
		c.teller.log("warning: keeping the earlier tokens: %v", err)
		return
	}
	s.tokens.Store(&tokens)
	c.teller.log("the dictionary has changed, and has %s", text.Count(len(tokens), "token"))
}

func dictionaryFiles(names []string) (files []stamp) {
	for _, name := range names {
		path, _ := cutLevel(name)
		paths := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			inside, _ := tokenFiles(path) // reading them says what is wrong
			for _, file := range inside {
				paths = append(paths, filepath.Join(path, file))
			}
		}
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, stampOf(path, info))
			}
		}
	}
	return files
}
