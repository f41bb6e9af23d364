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
	m := New(fake.Relation{}, counters, virgin, total)
	trace := abi.TraceOf(abi.NewHit(0, 1), abi.NewHit(edge, 2))
	if first, second := m.Add(trace), m.Add(trace); !slices.Equal(first, []cfg.Node{0, edge}) || second != nil {
		t.Errorf("new blocks: %v, and then %v", first, second)
	}
	if m.IsNews(abi.NewHit(edge, 2)) || !m.IsNews(abi.NewHit(edge, 4)) || !m.Has(edge) || m.Has(dropped) {
		t.Error("only the bucket that was hit may be known")
	}
	if edges, _ := total.Edges(); edges != 1 {
		t.Errorf("%d edges; a target's counter is none", edges)
	}
	virgin[dropped] = 0 // as the runtime leaves it after a run that is then not kept
	m.ForgetDropped()
	if virgin[dropped] != 0xff || virgin[edge] != 0xfd {
		t.Errorf("the virgin map has %#x and %#x", virgin[dropped], virgin[edge])
	}
}
