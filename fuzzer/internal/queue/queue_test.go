package queue

import (
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

func TestAnEntryInheritsFromItsParent(t *testing.T) {
	hitting := func(counter abi.Counter) *Entry {
		return &Entry{Entry: corpus.Entry{Name: "id:000007,orig:a", Trace: abi.TraceOf(abi.NewHit(counter, 1))}}
	}
	q, parent, child := New(4), hitting(1), hitting(2)
	from := Origin{Parent: parent, Op: Solve}
	q.Add(parent, Origin{})
	q.Add(child, from)
	q.Add(hitting(2), from)
	if child.Index != 1 || child.Depth != 1 || child.Root != parent || from.String() != "src:000007,op:solve" {
		t.Errorf("%+v from %v", child, from)
	}
	if got, want := q.Counts(), (Counts{MaxDepth: 1, Finds: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestALayoutIsHandedDownToEarlierFinds(t *testing.T) {
	holding := func(data string) *Entry { return &Entry{Entry: corpus.Entry{Data: []byte(data)}} }
	q, root, kept, spoilt := New(4), holding("\x03abc"), holding("\x03abX"), holding("\x09abc")
	q.Add(root, Origin{})
	q.Add(kept, Origin{Parent: root})
	q.Add(spoilt, Origin{Parent: root})
	q.SetLayout(root, mutate.Layout{{Size: 1, Start: 1, Unit: 1}})
	mended := holding("\x03aXc")
	q.Add(mended, Origin{Parent: spoilt})
	if len(kept.Layout) != 1 || len(spoilt.Layout) != 0 || len(mended.Layout) != 1 {
		t.Errorf("got %v, %v and %v", kept.Layout, spoilt.Layout, mended.Layout)
	}
}
