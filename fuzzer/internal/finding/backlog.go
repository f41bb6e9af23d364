package finding

import (
	"slices"
	"sync"

	"github.com/sieverw/sieverw/internal/run/trace"
)

// noID is the id of a seed, which is no entry.
const noID = -1

// unjudged is a file that the judge has still to see, or whose end there has still to be compared with an executor's.
type unjudged struct {
	path string
	id   int // in the queue

	// A scout sets these for an input that simply exits.
	input  []byte
	ending *trace.Ending
}

// pile says who takes a file next.
type pile int

const (
	seeds   pile = iota // a worker, soon
	entries             // a worker or a scout
	hard                // a worker: the scout saw no plain exit
	scouted             // a worker, which only has to compare
	piles
)

// Backlog lists the seeds and queue entries that are not judged yet. Goroutines may share it.
type Backlog struct {
	mutex   sync.Mutex
	piles   [piles][]*unjudged
	open    map[*unjudged]bool // in a pile, or taken
	summary Audit
}

// Audit says how far the judge has got.
type Audit struct {
	Judged, Unjudged int
	// FirstUnjudged is an id of the queue below which the judge has seen every entry.
	FirstUnjudged int
	// Disagreements counts the inputs that end otherwise in the original than in the executor.
	Disagreements int
}

// NewBacklog returns an empty one, which goes on from the counts of an earlier campaign.
func NewBacklog(earlier Audit) *Backlog {
	return &Backlog{summary: earlier, open: map[*unjudged]bool{}}
}

// AddSeed lists a seed's file.
func (b *Backlog) AddSeed(path string) { b.put(seeds, &unjudged{path: path, id: noID}) }

// AddEntry lists an entry's file.
func (b *Backlog) AddEntry(path string, id int) { b.put(entries, &unjudged{path: path, id: id}) }

// Summary returns the counts.
func (b *Backlog) Summary() Audit {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s := b.summary
	s.Unjudged = len(b.open)
	for file := range b.open {
		if file.id != noID {
			s.FirstUnjudged = min(s.FirstUnjudged, file.id)
		}
	}
	return s
}

func (b *Backlog) put(on pile, file *unjudged) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.piles[on] = append(b.piles[on], file)
	b.open[file] = true
	b.summary.FirstUnjudged = max(b.summary.FirstUnjudged, file.id+1)
}

func (b *Backlog) height(of pile) int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.piles[of])
}

// take hands out the oldest file of the first of some piles that has one, or nil.
// It stays unjudged until done is called.
func (b *Backlog) take(from ...pile) *unjudged {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	i := slices.IndexFunc(from, func(p pile) bool { return len(b.piles[p]) > 0 })
	if i < 0 {
		return nil
	}
	files := b.piles[from[i]]
	file := files[0]
	files[0] = nil
	b.piles[from[i]] = files[1:]
	return file
}

func (b *Backlog) done(file *unjudged) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	delete(b.open, file)
	b.summary.Judged++
}

// disagree reports whether this is the first disagreement of the campaign.
func (b *Backlog) disagree() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.summary.Disagreements++
	return b.summary.Disagreements == 1
}
