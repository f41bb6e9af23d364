package fuzzer

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// folder is a campaign's folder, locked, and what earlier campaigns left in it.
type folder struct {
	path    string
	subject *subject
	inputs  *corpus.Folder
	earlier earlier
}

// earlier is what a campaign resumes from.
type earlier struct {
	status   Status
	queue    []string
	findings []finding.Earlier
	edges    []cfg.Edge
}

func (e *earlier) firstReaches() map[string]float64 {
	seconds := map[string]float64{}
	for _, t := range e.status.Targets {
		if t.FirstSeconds != nil {
			seconds[t.Name] = *t.FirstSeconds
		}
	}
	return seconds
}

// claimFolder locks a folder, checks that it is this program's, and reads what is there.
func claimFolder(path string, s *subject) (*folder, error) {
	inputs, err := corpus.Lock(path)
	if err != nil {
		return nil, err
	}
	f := &folder{path: path, subject: s, inputs: inputs}
	for _, step := range []func() error{f.checkOwner, inputs.Prepare, f.readEarlier, func() error { return f.describe(time.Second) }} {
		if err := step(); err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

func (f *folder) close() { f.inputs.Close() }

// scratch is where a worker's program runs.
func (f *folder) scratch(worker int) string {
	return filepath.Join(f.path, corpus.Instance, ".scratch", strconv.Itoa(worker))
}

func (f *folder) checkOwner() error {
	var described record.Campaign
	err := record.Read(f.path, record.CampaignFile, &described)
	switch {
	case errors.Is(err, fs.ErrNotExist) && exchange.BelongsToAFL(f.path):
		return fmt.Errorf("%s belongs to AFL++; give -o another folder, or start AFL++ with -M or -S to share this one",
			filepath.Join(f.path, corpus.Instance))
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && described.Digest != record.Digest(f.subject.program) && f.holdsInputs():
		return fmt.Errorf("%s holds a campaign on another program (%s); give -o another folder, and -i %s to start from its queue",
			f.path, described.Program, corpus.Dir(f.path, corpus.Queued))
	}
	return err
}

// holdsInputs is false for a campaign that never started, which has no claim to its folder.
func (f *folder) holdsInputs() bool {
	return slices.ContainsFunc([]corpus.Kind{corpus.Queued, corpus.Crashes, corpus.Hangs, corpus.Reached}, func(kind corpus.Kind) bool {
		return len(corpus.List(f.path, kind)) > 0
	})
}

func (f *folder) readEarlier() error {
	e := &f.earlier
	e.queue = corpus.List(f.path, corpus.Queued)
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Reached, corpus.Hangs} {
		for _, name := range corpus.List(f.path, kind) {
			if data, err := corpus.Read(f.path, kind, name); err == nil {
				e.findings = append(e.findings, finding.Earlier{Kind: kind, Name: name, Data: data})
			}
		}
	}
	e.edges, _ = record.ReadKnowledge(f.path, f.subject.program)
	if record.Read(f.path, record.StatusFile, &e.status) != nil {
		e.status = Status{} // only counts are lost
	}
	return nil
}

// describe records what the folder's inputs are inputs of, and how long a hang lasts.
func (f *folder) describe(hang time.Duration) error {
	path, err := filepath.Abs(f.path)
	if err != nil {
		return err
	}
	s := f.subject
	described := record.Campaign{
		Version: record.Version, Program: s.program.Modules[0].File, Digest: record.Digest(s.program),
		Invocation: s.invocation, Targets: target.Store(s.program, s.targets), Timeout: hang.Seconds(), OldBuild: s.oldBuild,
	}
	described.Relative, _ = filepath.Rel(path, described.Program) // both are absolute
	return record.Write(f.path, record.CampaignFile, described)
}

// saveKnowledge records what runs have shown.
func (f *folder) saveKnowledge(edges []cfg.Edge, buckets []byte) error {
	return record.Write(f.path, record.KnowledgeFile, record.Knowledge{
		Version: record.Version, Rewrite: record.RewriteID(f.subject.program), Edges: record.EncodeEdges(edges), Buckets: buckets,
	})
}
