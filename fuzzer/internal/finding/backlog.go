package finding

import "sync"

// noID is the id of a seed, which is no entry.
const noID = -1

// unjudged is a file that the judge has still to see.
type unjudged struct {
	path string
	id   int // in the queue
}

// pile is a kind of such files.
type pile int

const (
	seeds pile = iota
	entries
	piles
)

// Backlog lists the seeds and queue entries that are not judged yet. Goroutines may share it.
type Backlog struct {
	mutex   sync.Mutex
	piles   [piles][]*unjudged
	open    map[*unjudged]bool // in a pile, or taken
	waiting map[string]bool    // the paths in the piles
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
	return &Backlog{summary: earlier, open: map[*unjudged]bool{}, waiting: map[string]bool{}}
}

// AddSeed lists a seed's file.
func (b *Backlog) AddSeed(path string) { b.put(seeds, &unjudged{path: path, id: noID}) }

// AddEntry lists an entry's file, unless it still waits.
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
	if b.waiting[file.path] {
		return
	}
	b.waiting[file.path] = true
	b.piles[on] = append(b.piles[on], file)
	b.open[file] = true
	b.summary.FirstUnjudged = max(b.summary.FirstUnjudged, file.id+1)
}

func (b *Backlog) height(of pile) int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.piles[of])
}

// take hands out the oldest file of a pile, or nil. It stays unjudged until done is called.
func (b *Backlog) take(from pile) *unjudged {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	files := b.piles[from]
	if len(files) == 0 {
		return nil
	}
	file := files[0]
	files[0] = nil
	b.piles[from] = files[1:]
	delete(b.waiting, file.path)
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
