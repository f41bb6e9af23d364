package guide

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

func newSteering() *Guide {
	virgin := cover.Virgin{All: make([]byte, fake.Counters), Accepted: make([]byte, fake.Counters)}
	coverage := cover.New(fake.Relation{}, fake.Counters, virgin, cover.NewTotal(fake.Counters))
	return New(Config{Steers: true, Clock: &clock.Virtual{}, Cover: coverage, Queue: queue.New(fake.Counters)})
}

func (g *Guide) add(work uint64, counters ...abi.Counter) *queue.Entry {
	e := &queue.Entry{Entry: corpus.Entry{Work: work}}
	for _, counter := range counters {
		e.Trace = append(e.Trace, uint32(abi.NewHit(counter, 1)))
	}
	g.config.Queue.Add(e, queue.Origin{})
	g.config.Cover.Add(e.Trace, false)
	return e
}

func (g *Guide) divide(groups ...[]lead) {
	d := g.bonuses.begin()
	for _, leads := range groups {
		d.addOpen(leads, 1)
	}
	d.finish(1)
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-9 {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestBonusesGoByRankAndNotByDistance(t *testing.T) {
	g := newSteering()
	first, second := g.add(100, 1), g.add(100, 2)
	g.divide([]lead{{4, 0, true}, {1, 1, true}, {2, 50, true}})
	near(t, "the sum", g.Bonus(first)+g.Bonus(second), guidedShare/(1-guidedShare))
	near(t, "the second beside the first", g.Bonus(second)/g.Bonus(first), math.Pow(2, rankPower))
	if counter, bonus := g.BestBonus(second); counter != 2 || bonus != g.Bonus(second) {
		t.Errorf("the best is %v at %d", bonus, counter)
	}
}

func TestTheCheaperEntryAtAnObstacleGetsMore(t *testing.T) {
	g := newSteering()
	cheap, dear, twin := g.add(100, 1), g.add(400, 1, 2), g.add(900, 1, 2)
	g.divide([]lead{{1, 0, true}})
	near(t, "the dear one beside the cheap", g.Bonus(dear)/g.Bonus(cheap), 0.5)
	near(t, "one that adds nothing", g.Bonus(twin), 0)
}

func TestAnObstacleThatHoldsLosesItsBonus(t *testing.T) {
	g := newSteering()
	e := g.add(100, 1)
	g.divide([]lead{{1, 0, true}})
	fresh := g.Bonus(e)
	g.Charge(1, leastPatience)
	g.divide([]lead{{1, 0, true}})
	near(t, "what is left", g.Bonus(e)/fresh, 0.5)
	g.config.Clock.Advance(time.Hour)
	g.divide([]lead{{1, 0, true}})
	if g.Bonus(e) < 0.99*fresh {
		t.Errorf("in a long campaign it has %v of %v", g.Bonus(e), fresh)
	}
}

func TestATargetThatNoInputMovesLeavesItsShareToTheOthers(t *testing.T) {
	g := newSteering()
	e := g.add(100, 1)
	g.divide(nil, []lead{{1, 0, true}})
	near(t, "the other's bonus", g.Bonus(e), guidedShare/(1-guidedShare))
}

func TestWhereThereIsFarToGoTheFurthestEntryGetsMore(t *testing.T) {
	g := newSteering()
	cheap, far := g.add(100, 1), g.add(400, 1, 2)
	g.divide([]lead{{counter: 1}})
	if g.Bonus(far) <= g.Bonus(cheap) || g.isDirect(1) {
		t.Errorf("it gets %v, and the cheap one %v", g.Bonus(far), g.Bonus(cheap))
	}
}

func TestAKeyLeadsToTheObstaclesBehindIt(t *testing.T) {
	const obstacle, key, behind, elsewhere, deadEnd abi.Counter = 1, 2, 3, 4, 5
	g := newSteering()
	g.config.Coverage = &program.CoverageMap{To: []cfg.Node{0, 1, 2, 3, 4, 5}}
	g.nearest = []int32{key: 9, deadEnd: cfg.Far}
	g.add(100, obstacle, elsewhere)
	g.add(100, key, behind, deadEnd)
	g.NoteKeys(obstacle, []abi.Counter{deadEnd, key})
	got := inOrder(g.withKeys([]lead{{obstacle, 0, true}, {elsewhere, 5, true}, {behind, 8, true}}))
	if want := []lead{{obstacle, 0, true}, {key, 0, false}, {behind, 1, true}, {elsewhere, 5, true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if g.LacksKeys(obstacle) || !g.LacksKeys(elsewhere) {
		t.Error("keys are sought for the wrong obstacle")
	}
}

func TestAFarLeadThatEveryEntryHitsGivesWay(t *testing.T) {
	const usual, rare, plain abi.Counter = 1, 2, 3
	g := newSteering()
	g.add(100, usual, plain)
	there := g.add(100, usual, rare)
	g.divide([]lead{{counter: usual}, {rare, 9, true}})
	if counter, bonus := g.BestBonus(there); counter != rare || bonus < 0.9*guidedShare/(1-guidedShare) {
		t.Errorf("the best is %v at %d", bonus, counter)
	}
	g.divide([]lead{{counter: usual}})
	near(t, "what it gets alone", g.Bonus(there), leastWorth/leastScores/2*guidedShare/(1-guidedShare))
}

func TestOnlyTheFirstFewDirectObstaclesAreChief(t *testing.T) {
	g := newSteering()
	var leads []lead
	for counter := abi.Counter(1); counter <= 20; counter++ {
		g.add(100, counter)
		leads = append(leads, lead{counter, int32(counter), counter != 2})
	}
	g.divide(leads)
	for counter, want := range map[abi.Counter]bool{1: true, 2: false, 3: true, 20: false} {
		if g.IsChief(counter) != want {
			t.Errorf("%d is chief: %v", counter, !want)
		}
	}
}
