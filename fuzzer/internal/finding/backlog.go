package finding

import (
	"slices"
	"sync"
)

// noID is the id of a seed, which is no entry.
const noID = -1

// unjudged is a file that the judge has still to see.
type unjudged struct {
	path string
	id   int // in the queue
}

// Backlog lists the seeds and queue entries that the judge has still to see. Goroutines may share it.
type Backlog struct {
	mutex   sync.Mutex
	seeds   []unjudged
	entries []unjudged
	taken   []unjudged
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
func NewBacklog(earlier Audit) *Backlog { return &Backlog{summary: earlier} }

// AddSeed lists a seed's file.
func (b *Backlog) AddSeed(path string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.seeds = append(b.seeds, unjudged{path, noID})
}

// AddEntry lists an entry's file.
func (b *Backlog) AddEntry(path string, id int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.entries = append(b.entries, unjudged{path, id})
	b.summary.FirstUnjudged = max(b.summary.FirstUnjudged, id+1)
}

// Summary returns the counts.
func (b *Backlog) Summary() Audit {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s := b.summary
	s.Unjudged = len(b.seeds) + len(b.entries) + len(b.taken)
	for _, list := range [][]unjudged{b.entries, b.taken} {
		for _, file := range list {
			if file.id != noID {
				s.FirstUnjudged = min(s.FirstUnjudged, file.id)
			}
		}
	}
	return s
}

// take hands out the next seed or the next entry. It stays unjudged until done is called.
func (b *Backlog) take(seed bool) (unjudged, bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	list := &b.entries
	if seed {
		list = &b.seeds
	}
	if len(*list) == 0 {
		return unjudged{}, false
	}
	file := (*list)[0]
	*list = (*list)[1:]
	b.taken = append(b.taken, file)
	return file, true
}

func (b *Backlog) done(file unjudged) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	i := slices.Index(b.taken, file)
	b.taken = slices.Delete(b.taken, i, i+1)
	b.summary.Judged++
}

// disagree reports whether this is the first disagreement of the campaign.
func (b *Backlog) disagree() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.summary.Disagreements++
	return b.summary.Disagreements == 1
}
