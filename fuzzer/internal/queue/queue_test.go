package queue

import (
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

func TestAnEntryInheritsFromItsParent(t *testing.T) {
	hitting := func(counter abi.Counter) *Entry {
		return &Entry{Entry: corpus.Entry{Name: "id:000007,orig:a", Trace: abi.TraceOf(abi.NewHit(counter, 1))}}
	}
	q, parent, child := New(4), hitting(1), hitting(2)
	parent.Checksums = []hooks.ComparisonID{3}
	from := Origin{Parent: parent, Op: Solve}
	q.Add(parent, Origin{})
	q.Add(child, from)
	q.Add(hitting(2), from)
	if child.Index != 1 || child.Depth != 1 || len(child.Checksums) != 1 || child.Root != parent || from.String() != "src:000007,op:solve" {
		t.Errorf("%+v from %v", child, from)
	}
	if got, want := q.Counts(), (Counts{MaxDepth: 1, Finds: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
