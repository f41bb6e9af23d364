// Package record owns the files in which a campaign describes itself, for resuming it and for the commands that read it.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// Version is the version of a campaign folder's format.
const Version = 1

// The files, in the campaign's folder.
const (
	CampaignFile  = "campaign.json"
	KnowledgeFile = "knowledge.json"
	StatusFile    = "status.json"
)

// Campaign says what a folder's inputs are inputs of.
type Campaign struct {
	Version    int                 `json:"version"`
	Program    string              `json:"program"`  // the rewritten file
	Relative   string              `json:"relative"` // the same, from the folder, for when both are moved
	Digest     string              `json:"sha256"`   // of the original
	Invocation executor.Invocation `json:"invocation"`
	Targets    []target.Saved      `json:"targets"`
	Timeout    float64             `json:"timeout_seconds"` // for a hang
	OldBuild   string              `json:"old_build,omitempty"`
}

// Knowledge is what runs have shown. It holds for one rewrite; after another, the queue teaches it again.
type Knowledge struct {
	Version int        `json:"version"`
	Rewrite string     `json:"rewrite"`
	Edges   [][3]int32 `json:"edges"`   // site, callee, kind
	Buckets []byte     `json:"buckets"` // by counter
}

// Digest identifies the original program.
func Digest(p *program.Program) string { return fmt.Sprintf("%x", p.Modules[0].Digest) }

// RewriteID identifies the numbering of a program's blocks and counters.
func RewriteID(p *program.Program) string {
	id := ""
	for _, m := range p.Modules {
		id += fmt.Sprintf("%x.%d.%d;", m.Header.ID, len(m.Blocks), len(m.Counters))
	}
	return id
}

// Write replaces one of the files.
func Write(folder, name string, value any) error {
	data, err := json.MarshalIndent(value, "", " ")
	if name == KnowledgeFile {
		data, err = json.Marshal(value)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, name), append(data, '\n'), 0o644)
}

// Read reads one of the files.
func Read(folder, name string, value any) error {
	path := filepath.Join(folder, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version > Version {
		return fmt.Errorf("%s was written by a newer sieverw (format %d); upgrade to open it", path, head.Version)
	} else if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); delete it, and the inputs beside it will still be used", path, err)
	}
	return nil
}

// ReadKnowledge returns what a folder knows of this rewrite of a program, which may be nothing.
func ReadKnowledge(folder string, p *program.Program) (edges []cfg.Edge, buckets []byte) {
	var k Knowledge
	if Read(folder, KnowledgeFile, &k) != nil || k.Rewrite != RewriteID(p) || len(k.Buckets) != int(p.Counters) {
		return nil, make([]byte, p.Counters)
	}
	return DecodeEdges(p, k.Edges), k.Buckets
}

// EncodeEdges gives edges their stored form.
func EncodeEdges(edges []cfg.Edge) [][3]int32 {
	encoded := make([][3]int32, len(edges))
	for i, e := range edges {
		encoded[i] = [3]int32{int32(e.Site), int32(e.Callee), int32(e.Kind)}
	}
	return encoded
}

// DecodeEdges is the inverse of EncodeEdges. It drops what does not fit the program.
func DecodeEdges(p *program.Program, encoded [][3]int32) []cfg.Edge {
	var edges []cfg.Edge
	for _, fields := range encoded {
		e := cfg.Edge{Site: cfg.Node(fields[0]), Callee: cfg.Node(fields[1]), Kind: cfg.EdgeKind(fields[2])}
		if p.Graph.Block(e.Callee) != nil && (e.Kind == cfg.Unordered || e.Kind < cfg.Unordered && p.Graph.Block(e.Site) != nil) {
			edges = append(edges, e)
		}
	}
	return edges
}

// Open reads a campaign's description and opens its program.
func Open(folder string) (*Campaign, *program.Program, error) {
	c := &Campaign{}
	if err := Read(folder, CampaignFile, c); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf(`%s is not a campaign folder; name the one that "sieverw fuzz" was given with -o`, folder)
	} else if err != nil {
		return nil, nil, err
	}
	var failure error
	for _, path := range slices.Compact([]string{filepath.Join(folder, c.Relative), c.Program}) {
		p, err := program.Open(path)
		if failure = err; err == nil && Digest(p) == c.Digest {
			return c, p, nil
		} else if err == nil {
			failure = fmt.Errorf("%s is no longer the program of this campaign; rewrite the right one to that path", path)
		}
	}
	return nil, nil, failure
}
