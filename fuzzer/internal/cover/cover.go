// Package cover is the one owner of coverage: the buckets that kept inputs have hit, and the blocks that those imply.
package cover

import (
	"math"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Relation says which blocks a counter stands for. A *program.CoverageMap is one.
type Relation interface {
	Visit(abi.Counter, func(cfg.Node) bool)
	Evidence(hit []byte) []int32
}

var _ Relation = (*program.CoverageMap)(nil)

// Map is one worker's coverage.
type Map struct {
	relation Relation
	total    *Total
	seen     []byte // by counter: its buckets
	inRuns   []byte // the same, without start-up
	startUp  []abi.Counter
	growth   int
	covered  []bool // by block
	listed   []bool // by block, and all false outside Blocks
	accepted []bool // by counter: an accepted input hits it
	virgin   Virgin

	usual []bool // by block: start-up or the first input has run it; nil until there is one
}

// Virgin is the runner's: by counter, the buckets that are news in any run, and in one that is accepted.
type Virgin struct{ All, Accepted []byte }

// New returns an empty map for a program of so many blocks.
func New(relation Relation, blocks int, virgin Virgin, total *Total) *Map {
	return &Map{
		relation: relation,
		total:    total,
		seen:     make([]byte, len(virgin.All)),
		inRuns:   make([]byte, len(virgin.All)),
		accepted: make([]bool, len(virgin.All)),
		covered:  make([]bool, blocks),
		listed:   make([]bool, blocks),
		virgin:   virgin,
	}
}

// Counters returns the size of the map.
func (m *Map) Counters() int { return len(m.seen) }

// IsNews reports whether no kept input has had this hit, or for an accepted run, no accepted one its counter.
func (m *Map) IsNews(hit abi.Hit, accepted bool) bool {
	return hit.Bucket()&^m.seen[hit.Counter()] != 0 || accepted && !m.accepted[hit.Counter()]
}

// Has reports whether a kept input has hit a counter.
func (m *Map) Has(counter abi.Counter) bool { return m.seen[counter] != 0 }

// Growth returns how many counters kept inputs have hit.
func (m *Map) Growth() int { return m.growth }

// InRuns returns, by counter, the buckets that have been hit once the program had its input.
func (m *Map) InRuns() []byte { return m.inRuns }

// Covered reports whether a kept input has run a block.
func (m *Map) Covered(n cfg.Node) bool { return m.covered[n] }

// Add takes in the trace of an input that is kept, and returns the blocks that no other had run.
func (m *Map) Add(trace abi.Trace, accepted bool) []cfg.Node {
	for hit := range trace.Hits() {
		if m.inRuns[hit.Counter()] == 0 {
			m.growth++
		}
		m.inRuns[hit.Counter()] |= hit.Bucket()
	}
	fresh := m.add(trace, accepted)
	if m.usual == nil {
		m.usual = slices.Clone(m.covered)
	}
	return fresh
}

// IsTelling reports whether a block sets an input apart: some have run it, but neither start-up nor the first one has.
func (m *Map) IsTelling(n cfg.Node) bool { return m.usual != nil && !m.usual[n] && m.covered[n] }

// AddStartUp is Add for what the program runs before it has its input.
func (m *Map) AddStartUp(trace abi.Trace) []cfg.Node {
	for hit := range trace.Hits() {
		m.startUp = append(m.startUp, hit.Counter())
	}
	return m.add(trace, false)
}

func (m *Map) add(trace abi.Trace, accepted bool) []cfg.Node {
	var fresh []cfg.Node
	enter := func(n cfg.Node) bool {
		if m.covered[n] {
			return false
		}
		m.covered[n] = true
		fresh = append(fresh, n)
		return true
	}
	for hit := range trace.Hits() {
		counter := hit.Counter()
		if m.seen[counter] == 0 {
			m.relation.Visit(counter, enter)
		}
		m.seen[counter] |= hit.Bucket()
		m.accepted[counter] = m.accepted[counter] || accepted
		m.virgin.All[counter] &^= hit.Bucket()
		if m.accepted[counter] {
			m.virgin.Accepted[counter] = m.virgin.All[counter]
		}
	}
	m.total.add(trace)
	return fresh
}

// Forget makes news again of what a run has had that has earned no place in the queue.
func (m *Map) Forget(trace abi.Trace) {
	for hit := range trace.Hits() {
		counter := hit.Counter()
		m.virgin.All[counter], m.virgin.Accepted[counter] = ^m.seen[counter], ^m.seen[counter]
		if !m.accepted[counter] {
			m.virgin.Accepted[counter] = math.MaxUint8
		}
	}
}

// Evidence returns, for each block, a counter that shows that it ran, or program.NoCounter.
// It is one of start-up only if no input has run the block.
func (m *Map) Evidence() []int32 {
	evidence := m.relation.Evidence(m.inRuns)
	for _, counter := range m.startUp {
		m.relation.Visit(counter, func(n cfg.Node) bool {
			fresh := evidence[n] == program.NoCounter
			if fresh {
				evidence[n] = int32(counter)
			}
			return fresh
		})
	}
	return evidence
}

// Blocks returns the blocks that a trace implies, each once.
func (m *Map) Blocks(trace abi.Trace) []cfg.Node {
	var blocks []cfg.Node
	enter := func(n cfg.Node) bool {
		if m.listed[n] {
			return false
		}
		m.listed[n] = true
		blocks = append(blocks, n)
		return true
	}
	for hit := range trace.Hits() {
		m.relation.Visit(hit.Counter(), enter)
	}
	for _, n := range blocks {
		m.listed[n] = false
	}
	return blocks
}
