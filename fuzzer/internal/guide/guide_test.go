package guide

import (
	"maps"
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
	coverage := cover.New(fake.Relation{}, fake.Counters, make([]byte, fake.Counters), cover.NewTotal(fake.Counters))
	return New(Config{Mode: Steer, Clock: &clock.Virtual{}, Cover: coverage, Queue: queue.New(fake.Counters)})
}

func (g *Guide) add(work uint64, counters ...abi.Counter) *queue.Entry {
	e := &queue.Entry{Entry: corpus.Entry{Work: work}}
	for _, counter := range counters {
		e.Trace = append(e.Trace, uint32(abi.NewHit(counter, 1)))
	}
	g.config.Queue.Add(e, queue.Origin{})
	g.config.Cover.Add(e.Trace)
	return e
}

func (g *Guide) divide(obstacles ...program.Obstacle) {
	d := g.bonuses.begin(g.config.Cover.Evidence())
	d.addOpen(obstacles, nil)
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
	first, second, unresolved := g.add(100, 1), g.add(100, 2), g.add(100, 3)
	g.divide(program.Obstacle{Branch: 2, Distance: 50}, program.Obstacle{Branch: 1, Distance: 1},
		program.Obstacle{Branch: 3, Distance: cfg.Unresolved}, program.Obstacle{Branch: 4})
	near(t, "the sum", g.Bonus(first)+g.Bonus(second), guidedShare/(1-guidedShare))
	near(t, "the second beside the first", g.Bonus(second)/g.Bonus(first), math.Pow(2, rankPower))
	near(t, "that behind an unresolved call", g.Bonus(unresolved), 0)
	if counter, bonus := g.BestBonus(second); counter != 2 || bonus != g.Bonus(second) {
		t.Errorf("the best is %v at %d", bonus, counter)
	}
}

func TestTheCheaperEntryAtAnObstacleGetsMore(t *testing.T) {
	g := newSteering()
	cheap, dear, twin := g.add(100, 1), g.add(400, 1, 2), g.add(900, 1, 2)
	g.divide(program.Obstacle{Branch: 1})
	near(t, "the dear one beside the cheap", g.Bonus(dear)/g.Bonus(cheap), 0.5)
	near(t, "one that adds nothing", g.Bonus(twin), 0)
}

func TestAnObstacleThatHoldsLosesItsBonus(t *testing.T) {
	g := newSteering()
	e := g.add(100, 1)
	g.divide(program.Obstacle{Branch: 1})
	fresh := g.Bonus(e)
	g.Charge(1, leastPatience)
	g.divide(program.Obstacle{Branch: 1})
	near(t, "what is left", g.Bonus(e)/fresh, 0.5)
	g.config.Clock.Advance(time.Hour)
	g.divide(program.Obstacle{Branch: 1})
	if g.Bonus(e) < 0.99*fresh {
		t.Errorf("in a long campaign it has %v of %v", g.Bonus(e), fresh)
	}
}

type covered []cfg.Node

func (c covered) Covered(n cfg.Node) bool { return slices.Contains(c, n) }

func TestPointersLeadToTheTakerAndThenToTheCaller(t *testing.T) {
	const function, loader, caller, neighbour = 0, 1, 2, 3
	p := &pointers{
		takers: []taker{
			{loader, function, true},
		}, callers: map[cfg.Node][]cfg.Node{function: {caller}}, called: []cfg.Node{function},
		slots: []slot{{0, 0x100, function}, {0, 0x108, neighbour}},
	}
	for _, c := range []struct{ run, want covered }{{nil, covered{loader}}, {covered{loader}, covered{caller}}, {covered{function}, nil}} {
		hints, count := p.hints(c.run)
		if !slices.Equal(covered(hints[function]), c.want) || count != len(c.want) {
			t.Errorf("with %v run, the hints are %v", c.run, slices.Collect(maps.Values(hints)))
		}
	}
	got := p.obstacles([]int32{5, cfg.Far, cfg.Far, cfg.Far}, covered{loader, neighbour})
	want := []program.Obstacle{{Branch: loader, Distance: 5}, {Branch: neighbour, Distance: 5 + neighbourDistance}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
