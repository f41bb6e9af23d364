// Package waypoints says what must run before a function that is called through a pointer: first code that takes its
// address, and then a call through the place where that is kept. To the sound graph, all such calls are equally near.
package waypoints

import (
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// How much further than a function its waypoints count, once they have run.
// Few inputs take its address, and many get to a call.
const takerDistance, kinDistance, callerDistance = 0, 1, 2

// Coverage is what waypoints need of a cover.Map.
type Coverage interface {
	Covered(cfg.Node) bool
	IsTelling(cfg.Node) bool
	Growth() int
}

// Config says what to find waypoints in.
type Config struct {
	Blocks int
	// Model waits for the program's model, which is made beside the search.
	Model    func() *pointers.Model
	Observed func() []cfg.Edge
	Cover    Coverage
	Clock    clock.Clock
}

// Hints has, for each function that has not run, blocks that come before it.
type Hints struct {
	Next  map[cfg.Node][]cfg.Node // those that must run next
	All   map[cfg.Node][]cfg.Node // its takers and its callers
	Count int                     // of Next, by which a change shows
}

// Finder keeps one worker's hints up to date.
type Finder struct {
	config Config
	due    time.Duration // a time, and not the moment at which the model happens to be ready, so that a campaign can repeat
	hints  Hints
	basis  [2]int // the growth of coverage and the number of edges that those rest on
}

// New returns a finder that has no hints until the model is due.
func New(c Config) *Finder {
	const (
		waitPerBlock = 3 * time.Microsecond // twice what the model takes, or more
		notWorthIt   = 300 * time.Millisecond
	)
	return &Finder{config: c, due: max(waitPerBlock*time.Duration(c.Blocks)-notWorthIt, 0), basis: [2]int{-1, -1}}
}

// Hints returns those for what has run so far. The maps are never changed.
func (w *Finder) Hints() Hints {
	c := &w.config
	basis := [2]int{c.Cover.Growth(), len(c.Observed())}
	if c.Clock.Now() < w.due || basis == w.basis {
		return w.hints
	}
	w.hints, w.basis = Hints{Next: map[cfg.Node][]cfg.Node{}, All: map[cfg.Node][]cfg.Node{}}, basis
	callers := c.Model().Callers(c.Observed())
	for _, f := range c.Model().Functions {
		if c.Cover.Covered(f.Entry) {
			continue
		}
		next := callers.Of(f)
		all := slices.Concat(f.Takers, next)
		if len(next) > 0 { // to know only who takes it would make all that follows seem too late
			w.hints.All[f.Entry] = all
		}
		switch {
		case slices.ContainsFunc(f.Takers, c.Cover.Covered):
		case f.InCode:
			next = f.Takers
		default:
			next = all
		}
		w.hints.Next[f.Entry] = next
		w.hints.Count += len(next)
	}
	return w.hints
}

// Obstacles finds what has run of the way to the functions that have not. The inputs that get there have chosen the
// right handler, codec or class, unless every input gets there.
func (w *Finder) Obstacles(distances []int32) []program.Obstacle {
	if w.hints.Next == nil {
		return nil
	}
	var obstacles []program.Obstacle
	for _, f := range w.config.Model().Functions {
		if distances[f.Entry] >= cfg.Unresolved || w.config.Cover.Covered(f.Entry) {
			continue
		}
		add := func(blocks []cfg.Node, further int32, counts func(cfg.Node) bool) {
			for _, n := range blocks {
				if counts(n) {
					obstacles = append(obstacles, program.Obstacle{Branch: n, Missed: f.Entry, Distance: distances[f.Entry] + further})
				}
			}
		}
		add(f.Takers, takerDistance, w.config.Cover.IsTelling)
		add(f.Kin, kinDistance, w.config.Cover.IsTelling)
		add(w.hints.Next[f.Entry], callerDistance, w.config.Cover.Covered)
	}
	return obstacles
}
