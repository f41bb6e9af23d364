package cover

import (
	"slices"
	"sync"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
)

// Total is the coverage of all of a campaign's workers. Goroutines may share it.
type Total struct {
	mutex    sync.Mutex
	buckets  []byte // by counter
	edges    int
	lastFind time.Time
}

// NewTotal returns no coverage, for a map of this size.
func NewTotal(counters int) *Total { return &Total{buckets: make([]byte, counters)} }

func (t *Total) add(trace abi.Trace) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	found := false
	for hit := range trace.Hits() {
		if t.buckets[hit.Counter()] == 0 {
			found = true
			if hit.Counter() >= abi.OwnCounters {
				t.edges++
			}
		}
		t.buckets[hit.Counter()] |= hit.Bucket()
	}
	if found {
		t.lastFind = time.Now()
	}
}

// Edges returns how many of the program's own counters were hit, and when a counter was last hit for the first time.
func (t *Total) Edges() (count int, lastFind time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.edges, t.lastFind
}

// Buckets returns a copy of the buckets, by counter.
func (t *Total) Buckets() []byte {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clone(t.buckets)
}
