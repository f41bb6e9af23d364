package fuzzer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// earlier is what a campaign resumes from.
type earlier struct {
	status   Status
	queue    []string
	findings []finding.Earlier
	edges    []cfg.Edge
}

// readEarlier fails on an input that it cannot read, which would otherwise be lost from the counts.
func readEarlier(folder string, p *program.Program) (e earlier, err error) {
	e.queue, err = corpus.Names(folder, corpus.Queued)
	if err != nil {
		return e, err
	}
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Reached, corpus.Hangs, corpus.Unconfirmed} {
		names, err := corpus.Names(folder, kind)
		if err != nil {
			return e, err
		}
		for _, name := range names {
			data, err := corpus.Read(folder, kind, name)
			if err != nil {
				return e, fmt.Errorf("cannot resume: %w; mend that file, or move it away", err)
			}
			e.findings = append(e.findings, finding.Earlier{Kind: kind, Name: name, Data: data})
		}
	}
	e.edges, _ = record.ReadKnowledge(folder, p)
	if record.Read(folder, record.StatusFile, &e.status) != nil {
		e.status = Status{} // only counts are lost
	}
	return e, nil
}

func (e *earlier) past() finding.Past {
	past := finding.Past{
		Findings: e.findings, FirstReaches: map[string]float64{}, Unsaved: max(e.status.Unconfirmed-e.status.UnconfirmedSaved, 0),
	}
	past.Proofs = map[string]finding.Proof{}
	for _, t := range e.status.Targets {
		name := filepath.Base(t.Input)
		if t.Call != nil && t.Controlled != nil && slices.ContainsFunc(e.findings, func(f finding.Earlier) bool { return f.Name == name }) {
			past.Proofs[t.Name] = finding.Proof{Input: name, Controlled: append([]Argument{}, t.Arguments...)}
		}
		if t.FirstSeconds != nil {
			past.FirstReaches[t.Name] = *t.FirstSeconds
		}
	}
	return past
}

// readOwner returns the campaign that a folder describes, or nil.
// It fails if a campaign would replace someone else's file there.
func readOwner(folder string) (*record.Campaign, error) {
	described := &record.Campaign{}
	err := record.Read(folder, record.CampaignFile, described)
	switch {
	case err == nil && described.Version > 0 && described.Digest != "":
		return described, nil
	case err == nil:
		return nil, strangersFile(folder, record.CampaignFile)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case exchange.BelongsToAFL(folder):
		return nil, fmt.Errorf("%s belongs to AFL++; give -o another folder, or start AFL++ with -M or -S to share this one",
			filepath.Join(folder, corpus.Instance))
	case !isAbsentOrOurs(folder, record.StatusFile, "tripped_runs"):
		return nil, strangersFile(folder, record.StatusFile)
	case !isAbsentOrOurs(folder, record.KnowledgeFile, "buckets"):
		return nil, strangersFile(folder, record.KnowledgeFile)
	}
	return nil, nil
}

// isAbsentOrOurs knows one of a campaign's files by a field of its own.
func isAbsentOrOurs(folder, name, field string) bool {
	if _, err := os.Lstat(filepath.Join(folder, name)); errors.Is(err, fs.ErrNotExist) {
		return true
	}
	var fields map[string]json.RawMessage
	return record.Read(folder, name, &fields) == nil && fields[field] != nil
}

func strangersFile(folder, name string) error {
	return fmt.Errorf(
		"%s is not a campaign's file, and would be overwritten; give -o another folder",
		filepath.Join(folder, name),
	)
}
