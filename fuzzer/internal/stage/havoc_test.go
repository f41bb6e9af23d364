package stage

import (
	"testing"

	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
)

// greedy wants every turn, and all of its time.
type greedy struct{ tools *Tools }

func (greedy) Wants(*schedule.Turn) bool { return true }

func (g greedy) Run(*schedule.Turn) error {
	g.tools.Clock.Advance(schedule.TurnTime)
	return nil
}

func TestHavocKeepsUpWhileOthersWantEveryTurn(t *testing.T) {
	b := newBench(t, "input", func([]byte, *fake.Run) {})
	table := NewTable(b.tools)
	table.aside, table.followUps, table.firstOnes = nil, []Stage{greedy{b.tools}}, 1
	for range 1000 {
		b.check(table.Run(b.turn()))
	}
	if share := float64(table.havoc.time.spent) / float64(b.tools.Clock.Now()); share < 0.8*floorHavocShare || share > 1.2*floorHavocShare {
		t.Errorf("havoc has had %.2f of the time", share)
	}
}
