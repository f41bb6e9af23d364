// Package bulk keeps the queue of a large seed in proportion. Each of its mutants is as large, so one that finds
// a new edge is first cut down to what still finds it, and those that only change a count have a limited room.
package bulk

import (
	"cmp"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	// An input is large from this size on, and is cut down until it is small enough for the trim stage.
	large, smallEnough = 16 << 10, 1 << 10
	// The ends stay, as formats have their headers and their indexes there.
	keptHead, keptTail = 256, 64
	// maxFailures ends the cutting, if that many pieces in a row have turned out to be needed.
	maxFailures = 12
	maxRuns     = 64

	// The room for large inputs that bring no new edge, in bytes: at first, and more for each second.
	firstRoom, roomPerSecond = 16 << 20, 64 << 10
)

// Config says what a gate works with.
type Config struct {
	Clock     clock.Clock
	Runs      *runner.Meter
	Review    func(...*runner.Result) error
	IsQueued  func(abi.Counter) bool
	IsSuspect func(*abi.Run) bool
}

// Gate stands between the stages and the reviewer.
type Gate struct {
	config Config
	passed int // bytes of large inputs
}

// New returns a gate that has let nothing pass.
func New(c Config) *Gate { return &Gate{config: c} }

// Review passes results on. Suspects are among the first, so no error can lose one.
func (g *Gate) Review(results ...*runner.Result) error {
	var held []*runner.Result
	results = slices.DeleteFunc(results, func(r *runner.Result) bool {
		holds := len(r.Input) >= large && r.Facts&abi.FactNewCounts != 0 && !g.config.IsSuspect(&r.Run)
		if holds {
			held = append(held, r)
		}
		return holds
	})
	err := g.config.Review(results...)
	for _, r := range held {
		err = cmp.Or(err, g.admit(r))
	}
	return err
}

func (g *Gate) admit(r *runner.Result) error {
	edges := g.newEdges(r)
	if len(edges) == 0 && !g.hasRoom() {
		return nil
	}
	least, err := g.cutDown(r, edges)
	if len(least.Input) >= large {
		g.passed += len(least.Input)
	}
	return cmp.Or(g.config.Review(least), err)
}

func (g *Gate) hasRoom() bool {
	return g.passed < firstRoom+roomPerSecond*int(g.config.Clock.Now()/time.Second)
}

func (g *Gate) newEdges(r *runner.Result) []abi.Counter {
	var edges []abi.Counter
	for hit := range r.Trace.Hits() {
		if !g.config.IsQueued(hit.Counter()) {
			edges = append(edges, hit.Counter())
		}
	}
	return edges
}

// cutDown removes ever smaller pieces, from the end on. It returns the run of the shortest input that has all the edges.
func (g *Gate) cutDown(r *runner.Result, edges []abi.Counter) (*runner.Result, error) {
	middle := func() int { return len(r.Input) - keptHead - keptTail }
	size, end, failures := middle()/2, middle(), 0
	for runs := 0; len(edges) > 0 && len(r.Input) > smallEnough && failures < maxFailures && runs < maxRuns; runs++ {
		start := max(end-size, 0)
		shorter, err := g.try(r, slices.Concat(r.Input[:keptHead+start], r.Input[keptHead+end:]), edges)
		if err != nil {
			return r, err
		}
		end = start
		failures++
		if shorter != nil {
			r, failures = shorter, 0
		}
		if end <= 1 { // an odd size leaves one byte
			size, end = min(size, middle())/2, middle()
		}
	}
	return r, nil
}

// try returns nil unless the input's run hits all the edges.
func (g *Gate) try(like *runner.Result, input []byte, edges []abi.Counter) (*runner.Result, error) {
	r, err := g.config.Runs.One(input, runner.Options{From: like.From, Arm: like.Arm, Trace: true})
	if err != nil {
		return nil, err
	}
	if g.config.IsSuspect(&r.Run) {
		return nil, g.config.Review(r)
	}
	found := g.newEdges(r)
	slices.Sort(found)
	for _, edge := range edges {
		if _, ok := slices.BinarySearch(found, edge); !ok {
			return nil, nil
		}
	}
	return r, nil
}
