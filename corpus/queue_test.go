package corpus

import (
	"testing"

	"github.com/sieverw/sieverw/internal/abi"
)

func TestFavouredEntriesCoverWhatMatters(t *testing.T) {
	entry := func(size int, counters ...uint32) *Entry {
		e := &Entry{Data: make([]byte, size), Work: 1}
		for _, counter := range counters {
			e.Trace = append(e.Trace, uint32(abi.NewHit(abi.Counter(counter), 1)))
		}
		return e
	}
	large, small, other, irrelevant := entry(99, 0, 1), entry(1, 0, 1), entry(50, 1, 2), entry(1, 3)
	q := NewQueue(4)
	for _, e := range []*Entry{large, small, other, irrelevant} {
		q.Add(e)
	}
	if count := q.Favour(func(counter int) bool { return counter < 3 }); count != 2 || !small.Favoured || !other.Favoured {
		t.Errorf("%d are favoured: %+v", count, q.Entries)
	}
}
