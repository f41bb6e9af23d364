// Package schedule says which entry is fuzzed next, and under which tripwires.
// Each entry gets time in proportion to its weight. A new one has had none, so it catches up first.
package schedule

import (
	"container/heap"
	"math"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// Guide adds weight to the entries that get near a target. See guide.Guide.
type Guide interface {
	Update(total float64)
	Bonus(*queue.Entry) float64
	BestBonus(*queue.Entry) (abi.Counter, float64)
	Charge(abi.Counter, time.Duration)
	Nearer(cfg.Node) bool
	HasReached() bool
}

// Tripwires is what a schedule needs of a sieve.Sieve.
type Tripwires interface {
	Arm(sieve.Arming) uint32
	SetsDiffer() bool
	State() sieve.State
}

// Depth says when long runs are preferred. They are slow, but they are the way to stack exhaustion.
type Depth int

// The choices.
const (
	Never    Depth = iota
	Later          // once a target is reached, or coverage has stalled
	OnTheWay       // once a path to a target is known, as in the paper
)

// Config says what to schedule.
type Config struct {
	Clock      clock.Clock
	Queue      *queue.Queue
	Counters   int // the size of the coverage map
	Guide      Guide
	Tripwires  Tripwires
	MeanLength func() float64 // of recent runs

	Shares bool // give some turns the sound set, and some no tripwires
	Depth  Depth
}

// Turn is one entry's time at the runner.
type Turn struct {
	Entry  *queue.Entry
	Arming sieve.Arming
	Arm    uint32 // the abi.Arm bits of that arming

	Weight, BaseWeight float64       // with the guide's bonus, and without
	Spent              time.Duration // on the entry's earlier turns
	// Obstacle is the counter that earns the entry the most weight, and Bonus is that weight.
	Obstacle abi.Counter
	Bonus    float64

	began time.Duration
}

// Begin says that the time until now was not the entry's.
func (t *Turn) Begin(now time.Duration) { t.began = now }

// Schedule is one worker's.
type Schedule struct {
	config       Config
	accounts     []*account // by entry
	line         line
	byArming     [sieve.Armings]time.Duration
	weighAt      time.Duration
	soonestAt    time.Duration // for news
	weighed      time.Duration // the time that all weighing has taken
	grewAt       time.Duration // when a run last covered a new block
	usualWork    float64       // the geometric mean of the entries'
	acceptedGain float64
	fuzzed       int
	saving       float64 // the share of a run that a trip has lately saved
}

// New returns a schedule with no entries.
func New(c Config) *Schedule {
	return &Schedule{config: c, saving: worthSaving, acceptedGain: leastAcceptedGain}
}

// Fuzzed returns how many entries have had a turn.
func (s *Schedule) Fuzzed() int { return s.fuzzed }

// Add takes in the queue's newest entry.
func (s *Schedule) Add(e *queue.Entry) {
	a := &account{entry: e, weight: s.baseWeight(e)}
	s.addBonus(a)
	s.accounts = append(s.accounts, a)
	heap.Push(&s.line, a)
}

// NoteCovered takes in blocks that have run for the first time.
func (s *Schedule) NoteCovered(blocks []cfg.Node) {
	if len(blocks) > 0 {
		s.grewAt = s.config.Clock.Now()
	}
	for _, n := range blocks {
		if s.config.Guide.Nearer(n) {
			s.Reweigh()
		}
	}
}

// NoteSaving takes in which share of one run a trip has saved.
func (s *Schedule) NoteSaving(share float64) {
	const recent = 32
	s.saving += (share - s.saving) / recent
}

// Reweigh has the weights set again before the next turn, or soon if there is much such news.
func (s *Schedule) Reweigh() { s.weighAt = min(s.weighAt, s.soonestAt) }

// ReweighNow does not wait.
func (s *Schedule) ReweighNow() { s.weighAt = 0 }

// Next begins a turn, which must be ended before the next begins.
func (s *Schedule) Next() *Turn {
	if s.config.Clock.Now() >= s.weighAt {
		s.weigh()
	}
	arming, a := s.dueArming(), heap.Pop(&s.line).(*account)
	t := &Turn{
		Entry: a.entry, Arming: arming, Arm: s.config.Tripwires.Arm(arming),
		Weight: a.weight, BaseWeight: s.baseWeight(a.entry), Spent: a.spent, began: s.config.Clock.Now(),
	}
	t.Obstacle, t.Bonus = s.config.Guide.BestBonus(a.entry)
	return t
}

// End charges a turn to its entry, and to the obstacle that earned it, and puts the entry back in line.
func (s *Schedule) End(t *Turn) {
	took, a := s.config.Clock.Now()-t.began, s.accounts[t.Entry.Index]
	if a.spent == 0 {
		s.fuzzed++
	}
	s.byArming[t.Arming] += took
	a.spent += max(took, leastCharge)
	if t.Bonus > 0 {
		s.config.Guide.Charge(t.Obstacle, time.Duration(float64(took)*min(t.Bonus/a.weight, 1)))
	}
	heap.Push(&s.line, a)
}

// dueArming returns an arming that has had less than its share of the time.
func (s *Schedule) dueArming() sieve.Arming {
	total := float64(s.byArming[sieve.Usual] + s.byArming[sieve.Sound] + s.byArming[sieve.Unarmed])
	switch {
	case !s.config.Shares:
	case float64(s.byArming[sieve.Unarmed]) < unarmedShare*total:
		return sieve.Unarmed
	case s.config.Tripwires.SetsDiffer() && float64(s.byArming[sieve.Sound]) < s.soundShare()*total:
		return sieve.Sound
	}
	return sieve.Usual
}

// soundShare is larger where trips save little, since a run that trips does not show whether its input is valid.
func (s *Schedule) soundShare() float64 {
	return leastSoundShare + (mostSoundShare-leastSoundShare)*max(1-s.saving/worthSaving, 0)
}

// weigh chooses the favoured entries and sets every weight.
func (s *Schedule) weigh() {
	c := &s.config
	began := c.Clock.Now()
	c.Queue.Favour()
	total, logWork := 0.0, 0.0
	for _, a := range s.accounts {
		logWork += math.Log(float64(a.entry.Work))
	}
	s.usualWork = math.Exp(logWork / float64(len(s.accounts)))
	s.balance()
	for _, a := range s.accounts {
		a.weight = s.baseWeight(a.entry)
		total += a.weight
	}
	c.Guide.Update(total)
	for _, a := range s.accounts {
		s.addBonus(a)
	}
	heap.Init(&s.line)
	took := c.Clock.Cost(began, s.weighingCost())
	s.weighed += took
	s.weighAt, s.soonestAt = c.Clock.Now()+max(weighingParts*took, leastPause), newsParts*(s.weighed-firstWeighings)
}

// balance sets the gain of the accepted entries, so that they have their share however many others there are.
func (s *Schedule) balance() {
	s.acceptedGain = 1
	var accepted, others float64
	for _, a := range s.accounts {
		if a.entry.Accepted {
			accepted += s.baseWeight(a.entry)
		} else {
			others += s.baseWeight(a.entry)
		}
	}
	s.acceptedGain = leastAcceptedGain
	if accepted > 0 {
		s.acceptedGain = min(max(others/accepted*acceptedShare/(1-acceptedShare), leastAcceptedGain), mostAcceptedGain)
	}
}

func (s *Schedule) weighingCost() time.Duration {
	cost := time.Duration(s.config.Counters)*costPerCounter + time.Duration(len(s.accounts))*costPerEntry
	for _, a := range s.accounts {
		if a.entry.Favoured {
			cost += time.Duration(len(a.entry.Trace)) * costPerFavouredHit
		}
	}
	return cost
}

func (s *Schedule) baseWeight(e *queue.Entry) float64 {
	weight, seeksDepth := plainWeight, s.seeksDepth()
	if e.Favoured || e.Restored || e.Record && seeksDepth {
		weight = 1 + math.Log2(float64(1+e.Owned))/ownedDoublings
	}
	if seeksDepth {
		weight *= diversity(float64(e.Length), s.config.MeanLength())
	}
	if e.Accepted {
		weight *= s.acceptedGain
	}
	if seeksDepth && s.config.Depth == Later {
		return weight * s.patienceWith(e)
	}
	return weight * min(maxSpeedGain, math.Sqrt(s.speedOf(e)))
}

// speedOf says how many times as fast as most an entry is. One that was kept for its length counts as usual.
func (s *Schedule) speedOf(e *queue.Entry) float64 {
	if s.usualWork == 0 || e.Record {
		return 1
	}
	return s.usualWork / float64(e.Work)
}

// patienceWith only takes time from an entry that is far slower than most. It is for where long runs have their use.
func (s *Schedule) patienceWith(e *queue.Entry) float64 {
	return min(1, math.Sqrt(toleratedSlowness*s.speedOf(e)))
}

func (s *Schedule) addBonus(a *account) {
	a.weight += s.config.Guide.Bonus(a.entry) * s.patienceWith(a.entry)
}

func (s *Schedule) seeksDepth() bool {
	if s.config.Depth == Later {
		return s.config.Guide.HasReached() || s.config.Clock.Now() > 2*s.grewAt+leastStall
	}
	return s.config.Depth == OnTheWay && s.config.Tripwires.State() == sieve.Fuzz
}
