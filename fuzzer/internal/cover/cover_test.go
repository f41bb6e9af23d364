package cover

import (
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/internal/abi"
)

func TestNewsAndWhatIsForgotten(t *testing.T) {
	const counters, edge, dropped = abi.OwnCounters + 2, abi.OwnCounters, abi.OwnCounters + 1
	virgin, total := slices.Repeat([]byte{0xff}, counters), NewTotal(counters)
	m := New(fake.Relation{}, counters, Virgin{virgin, slices.Clone(virgin)}, total)
	trace := abi.TraceOf(abi.NewHit(0, 1), abi.NewHit(edge, 2))
	if first, second := m.Add(trace, false), m.Add(trace, false); !slices.Equal(first, []cfg.Node{0, edge}) || second != nil {
		t.Errorf("new blocks: %v, and then %v", first, second)
	}
	if m.IsNews(abi.NewHit(edge, 2), false) || !m.IsNews(abi.NewHit(edge, 4), false) || !m.Has(edge) || m.Has(dropped) {
		t.Error("only the bucket that was hit may be known")
	}
	if edges, _ := total.Edges(); edges != 1 {
		t.Errorf("%d edges; a target's counter is none", edges)
	}
	virgin[dropped] = 0 // as the runtime leaves it after a run that is then not kept
	m.Forget(abi.TraceOf(abi.NewHit(dropped, 1), abi.NewHit(edge, 1)))
	if virgin[dropped] != 0xff || virgin[edge] != 0xfd {
		t.Errorf("the virgin map has %#x and %#x", virgin[dropped], virgin[edge])
	}
}

func newMap() *Map {
	all := slices.Repeat([]byte{0xff}, fake.Counters)
	return New(fake.Relation{}, fake.Counters, Virgin{all, slices.Clone(all)}, NewTotal(fake.Counters))
}

func TestAHitIsNewsAgainInTheFirstAcceptedRun(t *testing.T) {
	m, hit := newMap(), abi.NewHit(5, 1)
	m.Add(abi.TraceOf(hit), false)
	m.Forget(abi.TraceOf(hit))
	if m.IsNews(hit, false) || !m.IsNews(hit, true) || m.virgin.Accepted[5] != 0xff {
		t.Errorf("after a refused input, the runtime's map has %#x", m.virgin.Accepted[5])
	}
	m.Add(abi.TraceOf(hit), true)
	if m.IsNews(hit, true) || m.virgin.Accepted[5] != 0xfe {
		t.Errorf("after an accepted one, it has %#x", m.virgin.Accepted[5])
	}
}

func TestStartUpIsCoveredButInNoRun(t *testing.T) {
	m := newMap()
	m.AddStartUp(abi.TraceOf(abi.NewHit(3, 1)))
	m.Add(abi.TraceOf(abi.NewHit(4, 1)), false)
	if evidence := m.Evidence(); !m.Covered(3) || evidence[3] != 3 || evidence[4] != 4 || m.InRuns()[3] != 0 || m.Growth() != 1 {
		t.Errorf("the evidence is %v, and the growth %d", evidence[:5], m.Growth())
	}
}

func TestWhatStartUpOrTheFirstInputRunsTellsNothing(t *testing.T) {
	m := newMap()
	m.AddStartUp(abi.TraceOf(abi.NewHit(3, 1)))
	m.Add(abi.TraceOf(abi.NewHit(4, 1)), true)
	m.Add(abi.TraceOf(abi.NewHit(3, 1), abi.NewHit(4, 1), abi.NewHit(5, 1)), false)
	for block, want := range map[cfg.Node]bool{3: false, 4: false, 5: true, 6: false} {
		if m.IsTelling(block) != want {
			t.Errorf("block %d: want %v", block, want)
		}
	}
}
