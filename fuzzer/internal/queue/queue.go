// Package queue owns a worker's entries: the inputs that are worth mutating, and what their runs showed.
package queue

import (
	"bytes"
	"fmt"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

// Entry is an input in the queue. What only one stage, the guide or the schedule needs to know of it, that one keeps.
type Entry struct {
	corpus.Entry
	Index int
	Root  *Entry     // the last one that it descends from which is a seed or accepted; nil for a seed
	Depth int        // how many entries it descends from
	News  abi.Trace  // the hits that no entry before it had
	Fresh []cfg.Node // the blocks that it was the first to run

	Change mutate.Span // where it differs from its parent; all of a seed
	Hot    []int       // places that decide a branch that no run has taken
	Layout mutate.Layout

	// These describe its last run.
	Length    uint64   // in function entries
	TrippedAt cfg.Node // or NoNode
	Reached   bool

	Text     bool
	Record   bool // it was kept for its length
	Foreign  bool // its file is not ours to trim
	Restored bool // it has taken the place of another, with less of the damage

	RunCost time.Duration // of one mutant
}

// Hits returns its trace.
func (e *Entry) Hits() abi.Trace { return e.Trace }

// Seed returns the one that it descends from, which may be itself.
func (e *Entry) Seed() *Entry {
	for e.Root != nil {
		e = e.Root
	}
	return e
}

// Parent returns it as a mutator takes it.
func (e *Entry) Parent() *mutate.Parent {
	p := &mutate.Parent{Data: e.Data, Text: e.Text, Layout: e.Layout, Hot: e.Hot}
	if e.Change.End-e.Change.Start < len(e.Data)/2 {
		p.Hot = append([]int{e.Change.Start, e.Change.End}, e.Hot...)
	}
	return p
}

// CyclesPerWork is the unit of an entry's Work.
const CyclesPerWork = 64

// TimeOf turns cycles into about the time that they take. It is the same on every machine, so a campaign can repeat.
func TimeOf(cycles uint64) time.Duration {
	const cyclesPerMicrosecond = 2500
	return time.Duration(cycles) * time.Microsecond / cyclesPerMicrosecond
}

// RunTime is about how long its own run takes.
func (e *Entry) RunTime() time.Duration { return TimeOf(e.Work * CyclesPerWork) }

// Op names the way in which an input was made from an entry.
type Op string

// The ways.
const (
	Havoc   Op = "op:havoc"
	Recode  Op = "op:recode"
	Solve   Op = "op:solve"
	Infer   Op = "op:infer"
	Survey  Op = "op:survey"
	Sequel  Op = "op:sequel"
	Repair  Op = "op:repair"
	Prove   Op = "op:prove"
	Sweep   Op = "op:sweep"
	Restore Op = "op:restore"
	Strain  Op = "op:strain"
	Colour  Op = "op:colour"
	Trim    Op = "op:trim"
	Rerun   Op = "op:rerun"
)

// Origin says where an input came from: from a Parent by an Op, or from elsewhere.
type Origin struct {
	Parent *Entry
	Op     Op
	Source string // such as "orig:a.xml"
	Name   string // of its file in the queue, if it has one already
}

// String is the part of an input's name that tells its origin.
func (o Origin) String() string {
	if o.Parent == nil {
		return o.Source
	}
	return fmt.Sprintf("src:%s,%s", corpus.Field(o.Parent.Name, "id"), o.Op)
}

// Queue holds the entries, in the order in which they came.
type Queue struct {
	Entries []*Entry
	ranking *corpus.Queue
	counts  Counts
	pool    [][]byte // to draw from: each entry's data, and that of a favoured or an accepted one more often
}

// Counts sums a queue up.
type Counts struct {
	Favoured, MaxDepth int
	Finds              int // entries that were the first to hit some counter
}

// New returns an empty queue for a coverage map of this size.
func New(counters int) *Queue { return &Queue{ranking: corpus.NewQueue(counters)} }

// Add appends an entry whose data and trace are set, and works out the rest.
func (q *Queue) Add(e *Entry, from Origin) {
	e.Index, e.Text = len(q.Entries), mutate.IsText(e.Data)
	e.Change = mutate.Span{End: len(e.Data)}
	if parent := from.Parent; parent != nil {
		e.Depth = parent.Depth + 1
		e.Root = parent.Root
		if parent.Root == nil || parent.Accepted {
			e.Root = parent
		}
		e.Change = mutate.Difference(parent.Data, e.Data)
		e.Layout = parent.Layout.Inherited(parent.Data, e.Data)
		e.inheritFromRoot()
	}
	q.Entries = append(q.Entries, e)
	q.ranking.Add(&e.Entry)
	q.offer(e)
	q.counts.MaxDepth = max(q.counts.MaxDepth, e.Depth)
	if e.Favoured {
		e.Owned = 1
		q.counts.Finds++
	}
}

// inheritFromRoot gives an entry the fields that it shares with its root, if those are more than it has.
func (e *Entry) inheritFromRoot() {
	if root := e.Root; len(root.Layout) > len(e.Layout) {
		if layout := root.Layout.Inherited(root.Data, e.Data); len(layout) > len(e.Layout) {
			e.Layout = layout
		}
	}
}

// SetLayout gives an entry its fields, and hands them down to those that were made from it before they were known.
func (q *Queue) SetLayout(e *Entry, layout mutate.Layout) {
	e.Layout = layout
	for _, later := range q.Entries[e.Index+1:] {
		if later.Root == e || later.Root != nil && later.Root.Root == e {
			later.inheritFromRoot()
		}
	}
}

// Counts returns the counts so far.
func (q *Queue) Counts() Counts { return q.counts }

// Shorten gives an entry shorter data.
func (q *Queue) Shorten(e *Entry, data []byte) {
	change := e.Data[e.Change.Start:e.Change.End]
	e.Change = mutate.Span{End: len(data)}
	if at := bytes.Index(data, change); at >= 0 && len(change) > 0 {
		e.Change = mutate.Span{Start: at, End: at + len(change)}
	}
	e.Layout = e.Layout.Inherited(e.Data, data)
	e.Data, e.Hot = data, nil
	q.ranking.Rate(&e.Entry)
}

// IsCheapest reports whether no other entry that hits a counter is cheaper.
func (q *Queue) IsCheapest(e *Entry, counter abi.Counter) bool {
	return q.ranking.Cheapest(int(counter)) == &e.Entry
}

// Cheapest returns the entry with the lowest cost that hits a counter, or nil.
func (q *Queue) Cheapest(counter abi.Counter) *corpus.Entry { return q.ranking.Cheapest(int(counter)) }

// Rate takes in an entry that has become cheaper.
func (q *Queue) Rate(e *Entry) { q.ranking.Rate(&e.Entry) }

// Rerate ranks the entries afresh, after their traces have changed.
func (q *Queue) Rerate() { q.ranking.Rerate() }

// Hits reports whether some entry hits a counter.
func (q *Queue) Hits(counter abi.Counter) bool { return q.ranking.Hits(int(counter)) }

// Favour chooses the favoured entries anew.
func (q *Queue) Favour() {
	q.counts.Favoured = q.ranking.Favour(func(int) bool { return true })
	q.pool = q.pool[:0]
	for _, e := range q.Entries {
		q.offer(e)
	}
}

func (q *Queue) offer(e *Entry) {
	q.pool = append(q.pool, e.Data)
	if e.Favoured {
		q.pool = append(q.pool, e.Data)
	}
	if e.Favoured && e.Accepted {
		q.pool = append(q.pool, e.Data, e.Data)
	}
}

// Draw returns the data of a random entry, more often a favoured one.
func (q *Queue) Draw(r *mutate.Rand) []byte { return q.pool[r.Below(len(q.pool))] }
