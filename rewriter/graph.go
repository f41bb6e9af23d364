package rewriter

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// LoadGraph returns the graph that a rewritten program carries, linked with those of its rewritten libraries.
// It has no observed edges.
func LoadGraph(path string) (*cfg.Graph, error) {
	p, err := program.Open(path)
	if err != nil {
		return nil, err
	}
	return p.Graph, nil
}
