package review

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
)

// candidate is a finished run that may earn a place in the queue.
type candidate struct {
	run     *runner.Result
	newEdge bool // it logged an edge that changed the graph
	again   bool // it must be run again before that can be decided
	// trippedAgain says that it has been, and that it tripped at yet another new edge.
	trippedAgain bool
}

// unended is a new entry that is still to be run with no tripwires, and how long its run to the tripwire was.
type unended struct {
	entry  *queue.Entry
	effort float64
}

// worklist is what a reviewer has still to do.
type worklist struct {
	runs     []candidate
	entries  []*queue.Entry // to run again, each listed once
	listed   map[*queue.Entry]bool
	unended  []unended
	misrated bool // the queue's ranking is from before its entries were run again
}

func (w *worklist) hasRuns() bool       { return len(w.runs) > 0 }
func (w *worklist) addRun(c candidate)  { w.runs = append(w.runs, c) }
func (w *worklist) putBack(c candidate) { w.runs = slices.Insert(w.runs, 0, c) }

func (w *worklist) takeRun() candidate {
	c := w.runs[0]
	w.runs[0] = candidate{}
	w.runs = w.runs[1:]
	return c
}

func (w *worklist) takeUnended() unended {
	first := w.unended[0]
	w.unended = w.unended[1:]
	return first
}

func (w *worklist) hasEntries() bool { return len(w.entries) > 0 }

func (w *worklist) addEntry(e *queue.Entry) {
	if w.listed == nil {
		w.listed = map[*queue.Entry]bool{}
	}
	if !w.listed[e] {
		w.listed[e] = true
		w.entries = append(w.entries, e)
	}
}

func (w *worklist) takeEntry() *queue.Entry {
	e := w.entries[0]
	w.entries = w.entries[1:]
	delete(w.listed, e)
	return e
}
