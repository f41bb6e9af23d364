// Package record owns the files in which a campaign describes itself, for resuming it and for the commands that read it.
package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Version is the version of a campaign folder's format.
const Version = 1

// The files, in the campaign's folder.
const (
	CampaignFile  = "campaign.json"
	KnowledgeFile = "knowledge.json"
	StatusFile    = "status.json"
)

// Knowledge is what runs have shown. It holds for one rewrite; after another, the queue teaches it again.
type Knowledge struct {
	Version int        `json:"version"`
	Rewrite string     `json:"rewrite"`
	Edges   [][3]int32 `json:"edges"`   // site, callee, kind
	Buckets []byte     `json:"buckets"` // by counter
}

// RewriteID identifies the numbering of a program's blocks and counters.
func RewriteID(p *program.Program) string {
	id := ""
	for _, m := range p.Modules {
		id += fmt.Sprintf("%x.%d.%d;", m.Header.ID, len(m.Blocks), len(m.Counters))
	}
	return id
}

// maxFileSize is the limit on each of the files. Knowledge of the largest program that can be opened takes a tenth.
const maxFileSize = 256 << 20

// Write replaces one of the files.
func Write(folder, name string, value any) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	if name != KnowledgeFile { // which is large, and has no names
		encoder.SetIndent("", " ")
		value = withStrings(reflect.ValueOf(value), escapeBytes).Interface()
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, name), data.Bytes(), 0o644)
}

// Read reads one of the files into what value points to.
func Read(folder, name string, value any) error {
	path := filepath.Join(folder, name)
	data, err := limited.ReadFile(path, maxFileSize)
	if err != nil {
		return err
	}
	newest := Version
	if name == CampaignFile {
		newest = campaignVersion
	}
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version > newest {
		return fmt.Errorf("%s was written by a newer sieverw (format %d); upgrade to open it", path, head.Version)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); delete it, and the inputs beside it will still be used", path, err)
	}
	if name != KnowledgeFile {
		changeStrings(reflect.ValueOf(value).Elem(), unescapeBytes)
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
		hasSite := e.Kind <= cfg.Handler && e.Kind != cfg.Unordered && p.Graph.Block(e.Site) != nil
		if p.Graph.Block(e.Callee) != nil && (hasSite || e.Kind == cfg.Unordered) {
			edges = append(edges, e)
		}
	}
	return edges
}
