// Package corpus owns a campaign's inputs: the queue in memory, and the queue and findings on disk.
package corpus

import "github.com/sieverw/sieverw/internal/abi"

// Entry is an input in the queue.
type Entry struct {
	Data []byte
	Name string // of its file
	// Trace has, for each counter that its run hit, the index << 8 | the bucket.
	Trace []uint32
	// Work estimates how long it runs.
	Work uint64
	// Favoured entries together hit every counter that matters, each being the cheapest for some.
	Favoured bool
	// Accepted says that the program exits with status 0 on it.
	Accepted bool
	// Owned counts the counters for which it is the cheapest.
	Owned int
}

// Cost is lower for an entry that is smaller, faster or accepted.
func (e *Entry) Cost() uint64 {
	const leastSize = 8      // so that the time of the shortest inputs counts too
	const acceptedWorth = 16 // a valid input leads further than one that is refused on the way
	cost := e.Work * uint64(len(e.Data)+leastSize)
	if e.Accepted {
		return cost / acceptedWorth
	}
	return cost
}

// Queue holds the inputs that are worth mutating.
type Queue struct {
	Entries  []*Entry
	cheapest []*Entry // by counter
	covered  []bool
}

// NewQueue returns an empty queue for a coverage map of this size.
func NewQueue(counters int) *Queue {
	return &Queue{cheapest: make([]*Entry, counters), covered: make([]bool, counters)}
}

// Add appends an entry. It is favoured for now if it is the first to hit some counter.
func (q *Queue) Add(e *Entry) {
	q.Entries = append(q.Entries, e)
	e.Favoured = q.Rate(e)
}

// Rate takes in an entry that has become cheaper or hits more, and reports whether it hits a counter that no
// other does.
func (q *Queue) Rate(e *Entry) (first bool) {
	for hit := range abi.Trace(e.Trace).Hits() {
		if best := q.cheapest[hit.Counter()]; best == nil || e.Cost() < best.Cost() {
			q.cheapest[hit.Counter()], first = e, first || best == nil
		}
	}
	return first
}

// Hits reports whether some entry hits a counter.
func (q *Queue) Hits(counter int) bool { return q.cheapest[counter] != nil }

// Cheapest returns the entry with the lowest cost that hits a counter, or nil.
func (q *Queue) Cheapest(counter int) *Entry { return q.cheapest[counter] }

// Rerate starts afresh, after traces have changed in any way.
func (q *Queue) Rerate() {
	clear(q.cheapest)
	for _, e := range q.Entries {
		q.Rate(e)
	}
}

// Favour chooses the favoured entries anew, for the counters that matter, and returns their number.
func (q *Queue) Favour(matters func(counter int) bool) int {
	clear(q.covered)
	for _, e := range q.Entries {
		e.Favoured, e.Owned = false, 0
	}
	count := 0
	for counter, e := range q.cheapest {
		if e == nil || !matters(counter) {
			continue
		}
		e.Owned++
		if q.covered[counter] {
			continue
		}
		e.Favoured = true
		count++
		for hit := range abi.Trace(e.Trace).Hits() {
			q.covered[hit.Counter()] = true
		}
	}
	return count
}
