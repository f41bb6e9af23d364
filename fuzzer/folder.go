package fuzzer

import (
	"fmt"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// folder is a campaign's folder, locked, and what earlier campaigns left in it.
type folder struct {
	path     string
	subject  *subject
	settings *record.Settings
	inputs   *corpus.Folder
	earlier  earlier
	copier   copier
	ours     atomic.Bool    // its records may be replaced
	needs    executor.Needs // as the first worker has found them at its start
}

// claimFolder locks a folder, checks that it is this program's, and reads what is there.
func claimFolder(path string, s *subject, settings *record.Settings) (*folder, error) {
	inputs, err := corpus.Lock(path)
	if err != nil {
		return nil, err
	}
	f := &folder{path: path, subject: s, settings: settings, inputs: inputs}
	if err := f.open(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) open() error {
	described, err := readOwner(f.path)
	if err != nil {
		return err
	}
	f.earlier, err = readEarlier(f.path, f.subject.program)
	if err != nil {
		return err
	}
	for i, found := range f.earlier.findings {
		f.earlier.findings[i].Data = f.subject.form.Marked(found.Data)
	}
	// A campaign that never started has no claim to its folder, and nothing to lose.
	resumes := len(f.earlier.queue) > 0 || len(f.earlier.findings) > 0
	if resumes && described != nil && described.Digest != record.Digest(f.subject.program) {
		return fmt.Errorf(
			"%s holds a campaign on another program (%s); give -o another folder, and -i %s to start from its queue",
			f.path,
			described.Program,
			corpus.Dir(f.path, corpus.Queued),
		)
	}
	if resumes && described != nil && !described.Invocation.HasSameForm(f.subject.invocation) {
		return fmt.Errorf("%s holds a campaign whose inputs have other parts; give the flags that it had, or give -o another folder", f.path)
	}
	if err := f.inputs.Prepare(); err != nil || resumes {
		return err
	}
	return f.takeOver()
}

// takeOver makes the records this campaign's. One that resumes does so only when its program has started,
// so that a mistake on the command line leaves them as they were.
func (f *folder) takeOver() error {
	if f.ours.Swap(true) {
		return nil
	}
	if err := f.copier.start(f.path, f.subject.program); err != nil {
		return err
	}
	return f.describe(finding.MinHangTimeout)
}

func (f *folder) isOurs() bool { return f.ours.Load() }

func (f *folder) close() {
	_ = f.copier.finish() // a campaign that has run has asked already
	f.inputs.Close()
}

func (f *folder) entryPath(name string) string {
	return filepath.Join(corpus.Dir(f.path, corpus.Queued), name)
}

// scratch is where a worker's program runs.
func (f *folder) scratch(worker int) string {
	return filepath.Join(f.path, corpus.Instance, ".scratch", strconv.Itoa(worker))
}

// describe records what the folder's inputs are inputs of, and how long a hang lasts.
func (f *folder) describe(hang time.Duration) error {
	s := f.subject
	described := record.Campaign{
		Invocation: s.invocation, Targets: target.Store(s.program, s.targets), Timeout: hang.Seconds(), OldBuild: s.oldBuild,
		Settings: f.settings,
	}
	described.Invocation.Needs = f.needs
	return described.Save(f.path, s.program)
}

// saveKnowledge records what runs have shown.
func (f *folder) saveKnowledge(edges []cfg.Edge, buckets []byte) error {
	return record.Write(f.path, record.KnowledgeFile, record.Knowledge{
		Version: record.Version, Rewrite: record.RewriteID(f.subject.program), Edges: record.EncodeEdges(edges), Buckets: buckets,
	})
}
