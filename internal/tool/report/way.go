package report

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

const (
	// A way shows so many blocks from its start and before its end, and so many of the last instructions of each.
	firstBlocks, lastBlocks, shownInstructions = 6, 4, 8
	// waySteps bounds the search for one.
	waySteps = 4000
)

// stretch is a block on the way to a target. One with no code stands for those that are left out.
type stretch struct {
	Function string
	Code     []string
	Covered  bool
	Compared []string // at the obstacle, in the run of the nearest input
}

// wayFinder finds the ways from obstacles to targets.
type wayFinder struct {
	*Report
	hints    map[cfg.Node][]cfg.Node
	compared map[cfg.Node][]string
}

func (r *Report) newWayFinder() *wayFinder {
	return &wayFinder{Report: r, compared: map[cfg.Node][]string{}}
}

func (w *wayFinder) hintsNow() map[cfg.Node][]cfg.Node {
	if w.hints == nil {
		model := pointers.ReadSites(w.view.Program).Model()
		callers := model.Callers(w.view.Graph.Observed())
		w.hints = map[cfg.Node][]cfg.Node{}
		for _, f := range model.Functions {
			w.hints[f.Entry] = slices.Concat(f.Takers, callers.Of(f))
		}
	}
	return w.hints
}

// wayTo returns nothing if the obstacle is none of the program's.
func (w *wayFinder) wayTo(t target.Target, b *fuzzer.Blocked) (way []stretch, _ error) {
	obstacle := cfg.NoNode
	for _, m := range w.view.Modules {
		if id := m.BlockAt(b.Addr); m.Name == b.Module && id != cfg.NoBlock && len(b.Disassembly) > 0 {
			obstacle = w.view.Graph.Node(m.Index, id)
		}
	}
	if obstacle == cfg.NoNode || len(t.Places) == 0 {
		return nil, nil
	}
	for _, n := range w.blocksFrom(obstacle, t) {
		if n == cfg.NoNode {
			way = append(way, stretch{})
			continue
		}
		m, id := w.view.Locate(n)
		if code := m.Disassemble(id, shownInstructions); len(code) > 0 {
			way = append(way, stretch{Function: w.view.Label(n), Code: code, Covered: w.covered(n)})
		}
	}
	var err error
	way[0].Compared, err = w.comparedAt(obstacle, b.Input)
	return way, err
}

// blocksFrom has NoNode where it leaves some out, or knows none.
func (w *wayFinder) blocksFrom(obstacle cfg.Node, t target.Target) []cfg.Node {
	next, steps := map[cfg.Node]cfg.Node{}, 0
	for _, place := range t.Places {
		next[place.Node] = cfg.NoNode
	}
	w.view.Graph.Approach(target.GoalsAt(t.Places), w.hintsNow(), func(s cfg.Step) (goesOn, ends bool) {
		steps++
		if _, isKnown := next[s.From]; !isKnown {
			next[s.From] = s.To
		}
		return !w.covered(s.From), s.From == obstacle || steps > waySteps
	})
	if _, isFound := next[obstacle]; !isFound {
		return []cfg.Node{obstacle, cfg.NoNode, t.Places[0].Node}
	}
	var blocks []cfg.Node
	for n := obstacle; n != cfg.NoNode; n = next[n] {
		blocks = append(blocks, n)
	}
	if len(blocks) > firstBlocks+lastBlocks+1 {
		return slices.Replace(blocks, firstBlocks, len(blocks)-lastBlocks, cfg.NoNode)
	}
	return blocks
}

func (w *wayFinder) comparedAt(obstacle cfg.Node, path string) (_ []string, err error) {
	if pairs, isKnown := w.compared[obstacle]; isKnown {
		return pairs, nil
	}
	if input, unreadable := replay.ReadInput(w.own(corpus.Queued, path)); unreadable == nil { // the table names it all the same
		w.compared[obstacle], err = w.session.ComparedAt(obstacle, input)
	}
	return w.compared[obstacle], err
}
