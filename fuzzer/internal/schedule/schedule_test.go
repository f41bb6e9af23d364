package schedule

import (
	"math"
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// bench stands in for the guide and the tripwires.
type bench struct {
	schedule *Schedule
	clock    clock.Virtual
	queue    *queue.Queue
	bonuses  map[*queue.Entry]float64
	charged  time.Duration
	updates  int
	reached  bool
	state    sieve.State
}

func newBench(shares bool, depth Depth) *bench {
	b := &bench{queue: queue.New(16), bonuses: map[*queue.Entry]float64{}, state: sieve.Fuzz}
	b.schedule = New(Config{
		Clock: &b.clock, Queue: b.queue, Counters: 16, Guide: b, Tripwires: b,
		MeanLength: func() float64 { return 100 }, Shares: shares, Depth: depth,
	})
	return b
}

// add makes an entry that hits one counter. The first to hit it is favoured.
func (b *bench) add(counter abi.Counter, change func(*queue.Entry)) *queue.Entry {
	e := &queue.Entry{Entry: corpus.Entry{Trace: abi.TraceOf(abi.NewHit(counter, 1)), Work: 1000}, Length: 100}
	if change != nil {
		change(e)
	}
	b.queue.Add(e, queue.Origin{})
	b.schedule.Add(e)
	return e
}

// run returns the share of some turns that each entry had, and that each arming had.
func (b *bench) run(turns int) (map[*queue.Entry]float64, [sieve.Armings]float64) {
	byEntry, byArming := map[*queue.Entry]float64{}, [sieve.Armings]float64{}
	for range turns {
		turn := b.schedule.Next()
		byEntry[turn.Entry] += 1 / float64(turns)
		byArming[turn.Arming] += 1 / float64(turns)
		b.clock.Advance(TurnTime)
		b.schedule.End(turn)
	}
	return byEntry, byArming
}

func (b *bench) Update(float64)                                  { b.updates++ }
func (b *bench) Bonus(e *queue.Entry) float64                    { return b.bonuses[e] }
func (b *bench) BestBonus(e *queue.Entry) (abi.Counter, float64) { return 1, b.bonuses[e] }
func (b *bench) Charge(_ abi.Counter, took time.Duration)        { b.charged += took }
func (b *bench) Nearer(n cfg.Node) bool                          { return n == 0 }
func (b *bench) HasReached() bool                                { return b.reached }
func (b *bench) Arm(arming sieve.Arming) uint32                  { return uint32(arming) }
func (b *bench) State() sieve.State                              { return b.state }
func (b *bench) SetsDiffer() bool                                { return true }

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 0.05*want {
		t.Errorf("%s is %.3f, want %.3f", what, got, want)
	}
}

func TestTimeGoesByWeight(t *testing.T) {
	b := newBench(false, Never)
	favoured, plain, guided := b.add(1, nil), b.add(1, nil), b.add(2, nil)
	b.bonuses[guided] = 3.75
	shares, _ := b.run(2000)
	near(t, "a plain entry's share beside a favoured one's", shares[plain]/shares[favoured], plainWeight/1.25)
	near(t, "a guided entry's", shares[guided]/shares[favoured], 4)
	near(t, "the share that its obstacle is charged", b.charged.Seconds()/b.clock.Now().Seconds(), 0.75*shares[guided])
}

func TestANewEntryCatchesUpFirst(t *testing.T) {
	b := newBench(false, Never)
	b.add(1, nil)
	b.run(100)
	fresh := b.add(2, nil)
	shares, _ := b.run(50)
	near(t, "its share", shares[fresh], 1)
}

func TestASlowEntryGetsLessUnlessItSetARecord(t *testing.T) {
	b := newBench(false, Never)
	var usual *queue.Entry
	for counter := range abi.Counter(12) {
		usual = b.add(counter, nil)
	}
	slow := b.add(12, func(e *queue.Entry) { e.Work *= 1000 })
	record := b.add(13, func(e *queue.Entry) { e.Work, e.Record = 1000*e.Work, true })
	shares, _ := b.run(4000)
	if shares[slow] > shares[usual]/20 || shares[record] < shares[usual]/2 {
		t.Errorf("a slow entry has %.3f, a record %.3f, and a usual one %.3f", shares[slow], shares[record], shares[usual])
	}
}

func TestAFastEntryGetsMoreUnlessACrashIsSought(t *testing.T) {
	for depth, want := range map[Depth]float64{Never: 2, OnTheWay: 2, Later: 1} {
		b := newBench(false, depth)
		b.reached = true
		usual, fast := b.add(1, nil), b.add(2, func(e *queue.Entry) { e.Work /= 4 })
		shares, _ := b.run(1000)
		near(t, "the share of an entry that is four times as fast", shares[fast]/shares[usual], want)
	}
}

func TestSomeTurnsRunUnderFewerTripwires(t *testing.T) {
	b := newBench(true, Never)
	b.add(1, nil)
	_, armings := b.run(10000)
	near(t, "the sound share", armings[sieve.Sound], leastSoundShare)
	near(t, "the unarmed share", armings[sieve.Unarmed], unarmedShare)
}

func TestFewerRunsTripWhereThatSavesNothing(t *testing.T) {
	b := newBench(true, Never)
	b.add(1, nil)
	for range 500 {
		b.schedule.NoteSaving(0)
	}
	_, armings := b.run(10000)
	near(t, "the sound share", armings[sieve.Sound], mostSoundShare)
}

func TestLongRunsAreFavouredOnceThatIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		depth   Depth
		reached bool
		wait    time.Duration
		want    float64
	}{
		"never": {Never, true, time.Hour, 1}, "on the way": {OnTheWay, false, 0, 3},
		"not yet": {Later, false, 0, 1}, "after a reach": {Later, true, 0, 3}, "after a stall": {Later, false, time.Hour, 3},
	} {
		b := newBench(false, c.depth)
		usual, long := b.add(1, nil), b.add(2, func(e *queue.Entry) { e.Length = 1000 })
		b.reached = c.reached
		b.clock.Advance(c.wait)
		shares, _ := b.run(400)
		near(t, name, shares[long]/shares[usual], c.want)
	}
}

func TestThePapersHeuristicWaitsForAPath(t *testing.T) {
	b := newBench(false, OnTheWay)
	b.state = sieve.Explore
	usual, long := b.add(1, nil), b.add(2, func(e *queue.Entry) { e.Length = 1000 })
	shares, _ := b.run(400)
	near(t, "a long run's share", shares[long]/shares[usual], 1)
}

func TestGettingNearerSetsTheWeightsAtOnce(t *testing.T) {
	b := newBench(false, Never)
	b.add(1, nil)
	b.run(1)
	b.schedule.NoteCovered([]cfg.Node{5})
	b.run(1)
	before := b.updates
	b.schedule.NoteCovered([]cfg.Node{0})
	b.run(1)
	if before != 1 || b.updates != 2 {
		t.Errorf("%d weighings before, and %d after", before, b.updates)
	}
}

func TestDiversityHasThePapersSteps(t *testing.T) {
	for length, want := range map[float64]float64{30: 0.25, 40: 0.5, 60: 0.75, 70: 1, 130: 1, 140: 1.5, 210: 2, 340: 3} {
		if got := diversity(length, 100); got != want {
			t.Errorf("length %v against a mean of 100: %v, want %v", length, got, want)
		}
	}
}

func TestAFewAcceptedEntriesKeepTheirShare(t *testing.T) {
	b := newBench(false, Never)
	valid := b.add(0, func(e *queue.Entry) { e.Accepted = true })
	for counter := range abi.Counter(12) {
		b.add(1+counter, nil)
	}
	shares, _ := b.run(2000)
	near(t, "its share", shares[valid], acceptedShare)
}

func TestNewCodeIsFollowedUpBeforeHeavierEntries(t *testing.T) {
	b := newBench(false, Never)
	b.bonuses[b.add(1, nil)] = 5
	fresh := b.add(2, func(e *queue.Entry) { e.Fresh = []cfg.Node{2} })
	if shares, _ := b.run(1); shares[fresh] != 1 {
		t.Error("it has to wait")
	}
}
