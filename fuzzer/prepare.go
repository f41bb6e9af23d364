package fuzzer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// prepare checks everything that the user gave before it changes anything.
func prepare(o Options) (*campaign, error) {
	if len(o.Command) == 0 || o.Folder == "" {
		return nil, errors.New("a campaign needs a command and a folder")
	}
	o.Workers, o.MaxLen, o.Memory = max(o.Workers, 1), cmp.Or(o.MaxLen, DefaultMaxLen), cmp.Or(o.Memory, DefaultMemory)
	o.Executor, o.Tripwires = cmp.Or(o.Executor, string(executor.Auto)), cmp.Or(o.Tripwires, On)
	c := newCampaign(o)
	for _, step := range []func() error{c.openProgram, c.resolveTargets, c.readDictionaries, c.findSeeds, c.checkInvocation, c.connect, c.claimFolder} {
		if err := step(); err != nil {
			if c.folder != nil {
				c.folder.Close()
			}
			return nil, err
		}
	}
	for _, warning := range sandbox.Missing() {
		c.log("warning: %s", warning)
	}
	return c, nil
}

func (c *campaign) openProgram() (err error) {
	if c.program, err = program.Open(c.Command[0]); err != nil {
		return err
	}
	c.coverage, c.buckets = c.program.NewCoverageMap(), make([]byte, c.program.Counters)
	// The program sees its original's name, by which it may decide what to be or where its files are.
	c.invocation = executor.Invocation{
		Name: c.program.Modules[0].Path, Args: c.Command[1:], InputName: c.InputName, Folder: c.WorkFolder,
		Policy: sandbox.Policy{Writable: c.Writable, Network: c.Network, Memory: c.Memory},
	}.Anchored()
	return nil
}

func (c *campaign) resolveTargets() (err error) {
	if c.targets, err = target.Resolve(c.program, c.Targets, c.DebugFiles...); err != nil {
		return err
	}
	if len(c.targets) == 0 && c.StopOn == Reach {
		return errors.New("--stop-on reach needs a target; name one with -t")
	}
	for _, t := range c.targets {
		c.targetStatus = append(c.targetStatus, TargetStatus{Name: t.Name})
		if why := target.Unreachable(c.program, t); why != "" {
			c.log("warning: %s cannot be reached: %s", t.Name, why)
		}
	}
	return nil
}

func (c *campaign) readDictionaries() error {
	for _, path := range c.Dictionaries {
		files, err := os.ReadDir(path)
		for _, file := range files { // as in AFL++, a folder holds one token a file
			if token, err := os.ReadFile(filepath.Join(path, file.Name())); err == nil && len(token) > 0 {
				c.userTokens = append(c.userTokens, token)
			}
		}
		if err == nil {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("cannot read the dictionary %s: %s; check the path after -x", path, corpus.Cause(err))
		}
		tokens, err := mutate.ParseDictionary(data)
		if err != nil {
			return fmt.Errorf("%s:%w", path, err)
		}
		c.userTokens = append(c.userTokens, tokens...)
	}
	return nil
}

func (c *campaign) skipSeed(path, why string) { c.log("skipping the seed %s: %s", path, why) }

func (c *campaign) findSeeds() (err error) {
	if c.Seeds != "" && c.Seeds != "-" { // "-i -" is how AFL++ resumes
		c.seeds, err = corpus.FindSeeds(c.Seeds, c.MaxLen, c.skipSeed)
	}
	return err
}

func (c *campaign) checkInvocation() error {
	if info, err := os.Stat(c.invocation.Folder); c.WorkFolder != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("the working folder %s does not exist; check --cwd", c.WorkFolder)
	}
	for _, path := range c.invocation.Policy.Writable {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%s does not exist; make it before giving it to --allow-write", path)
		}
	}
	if shared := c.InputName != filepath.Base(c.InputName) || c.WorkFolder != ""; c.InputName != "" && shared && c.Workers > 1 {
		return fmt.Errorf("workers cannot share the one file %s; give -f a bare name, and each gets its own", c.InputName)
	}
	return nil
}

// claimFolder locks the folder, checks that it is this program's, and takes up what is there.
func (c *campaign) claimFolder() (err error) {
	if c.folder, err = corpus.Lock(c.Folder); err != nil {
		return err
	}
	var earlier record.Campaign
	switch err := record.Read(c.Folder, record.CampaignFile, &earlier); {
	case errors.Is(err, fs.ErrNotExist):
		if stats, _ := os.ReadFile(filepath.Join(c.Folder, corpus.Instance, statsFile)); len(stats) > 0 && !strings.Contains(string(stats), ownVersion) {
			return fmt.Errorf("%s belongs to AFL++; give -o another folder, or start AFL++ with -M or -S to share this one", filepath.Join(c.Folder, corpus.Instance))
		}
	case err != nil:
		return err
	case earlier.Digest != record.Digest(c.program) && holdsInputs(c.Folder): // a campaign that never started has no claim
		return fmt.Errorf("%s holds a campaign on another program (%s); give -o another folder, and -i %s to start from its queue",
			c.Folder, earlier.Program, corpus.Dir(c.Folder, corpus.Queued))
	}
	if err := c.folder.Prepare(); err != nil {
		return err
	}
	c.resume()
	return c.describe(cmp.Or(c.Timeout, time.Second))
}

func holdsInputs(folder string) bool {
	return slices.ContainsFunc([]corpus.Kind{corpus.Queued, corpus.Crashes, corpus.Hangs, corpus.Reached}, func(kind corpus.Kind) bool {
		return len(corpus.List(folder, kind)) > 0
	})
}

func (c *campaign) describe(hang time.Duration) error {
	folder, err := filepath.Abs(c.Folder)
	if err != nil {
		return err
	}
	described := record.Campaign{
		Version: record.Version, Program: c.program.Modules[0].File, Digest: record.Digest(c.program),
		Invocation: c.invocation, Targets: target.Store(c.program, c.targets), Timeout: hang.Seconds(),
	}
	described.Relative, _ = filepath.Rel(folder, described.Program) // both are absolute
	for _, spec := range c.Targets {
		if old, ok := strings.CutPrefix(spec, "diff:"); ok {
			described.OldBuild, _ = filepath.Abs(old)
		}
	}
	return record.Write(c.Folder, record.CampaignFile, described)
}

// resume takes up the counts, findings and edges of earlier campaigns in the folder.
func (c *campaign) resume() {
	c.earlierQueue = corpus.List(c.Folder, corpus.Queued)
	for _, name := range corpus.List(c.Folder, corpus.Crashes) {
		c.causes[causeKey{corpus.Field(name, "cause"), corpus.Field(name, "reached") != ""}] = true
		c.crashes++
	}
	c.hangs = len(corpus.List(c.Folder, corpus.Hangs))
	for _, kind := range []corpus.Kind{corpus.Reached, corpus.Hangs} {
		for _, name := range corpus.List(c.Folder, kind) {
			if data, err := os.ReadFile(filepath.Join(corpus.Dir(c.Folder, kind), name)); err == nil {
				c.saved[savedKey(kind, data)] = true
				c.earlierFindings = append(c.earlierFindings, shared{data: data, kind: kind})
			}
		}
	}
	edges, _ := record.ReadKnowledge(c.Folder, c.program)
	if c.postEdges(edges); c.store != nil {
		c.shareEarlier()
	}
	if record.Read(c.Folder, record.StatusFile, &c.earlier) != nil {
		c.earlier = Status{} // only counts are lost
	}
	for i := range c.targetStatus {
		t := &c.targetStatus[i]
		if k := slices.IndexFunc(c.earlier.Targets, func(old TargetStatus) bool { return old.Name == t.Name }); k >= 0 {
			t.earlier = c.earlier.Targets[k].FirstSeconds
		}
	}
	if len(c.earlierQueue) > 0 {
		c.log("resuming with %d inputs from %s", len(c.earlierQueue), c.Folder)
	}
}
