// Package advice tells, for each target that is not reached, what is in its way and what to try.
package advice

import (
	"cmp"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// Rounds get one part in roundParts of the time, and come no more often than leastPause allows.
	roundParts = 100
	leastPause = 200 * time.Millisecond
	// What one is thought to take, where the clock is virtual.
	costPerBlock = 50 * time.Nanosecond
	// stepsBack is how many edges are looked at for a target that no way leads to.
	stepsBack = 2000
)

// Blocked is what keeps runs from a target. It never changes.
type Blocked struct {
	// From has run and To has not. From is NoNode if no run is known to lead to To.
	cfg.Step
	ByInput bool
	Input   string // the name of the nearest entry, or ""
	Advice  string
	// IsCutOff says that every known way begins at a branch which no input moves.
	IsCutOff bool
	// Best is the step that deserves the effort: the one that is told, unless that is hopeless and another is not.
	// Hope is from 0, where no effort can help, to 1.
	Best cfg.Step
	Hope float64
	// NearerAt is the campaign's age, in seconds, when its distance last fell.
	NearerAt float64
}

// Config says what to advise on.
type Config struct {
	Program *program.Program
	Graph   *cfg.Graph
	Targets []target.Target
	Routes  []hooks.Route
	Reached func(target int) bool
	Hints   func() map[cfg.Node][]cfg.Node
	Seconds func() float64 // the campaign's age

	Clock  clock.Clock
	Cover  *cover.Map
	Queue  *queue.Queue
	Motion *motion.Record
}

// Adviser goes through all targets in rounds.
type Adviser struct {
	config  Config
	blocked []*Blocked // by target; others read it, so it is replaced and never changed
	least   []nearest  // by target
	tops    map[int]cfg.Node
	due     time.Duration
}

// nearest is the least distance that a target has had, and since when.
type nearest struct {
	distance int32
	since    float64
}

// New returns an adviser that has no advice yet.
func New(c Config) *Adviser {
	count := len(c.Targets)
	return &Adviser{
		config: c, blocked: make([]*Blocked, count), least: slices.Repeat([]nearest{{distance: cfg.Far}}, count), tops: map[int]cfg.Node{},
		due: leastPause, // the first turns often reach the target, and else change much
	}
}

// Blocked returns the advice by target. It is nil for one that is reached, and before the first round.
func (a *Adviser) Blocked() []*Blocked { return a.blocked }

// Work renews the advice, if that is due.
func (a *Adviser) Work() error {
	if a.config.Clock.Now() >= a.due {
		a.Renew()
	}
	return nil
}

// Renew does so now.
func (a *Adviser) Renew() {
	c := &a.config
	began := c.Clock.Now()
	var r *round
	a.blocked = make([]*Blocked, len(c.Targets))
	for i, t := range c.Targets {
		if c.Reached(i) || len(t.Places) == 0 {
			continue
		}
		if r == nil {
			r = newRound(c, a.tops)
		}
		b := r.adviseOn(i)
		b.Best = cmp.Or(b.Best, b.Step)
		if b.From != cfg.NoNode && b.Best.Distance < a.least[i].distance {
			a.least[i] = nearest{b.Best.Distance, c.Seconds()}
		}
		b.NearerAt, a.blocked[i] = a.least[i].since, b
	}
	a.due = c.Clock.Now() + leastPause
	if r != nil {
		a.due = c.Clock.Now() + max(leastPause, roundParts*c.Clock.Cost(began, costPerBlock*time.Duration(c.Graph.Blocks())))
	}
}

// round is one look at what has run.
type round struct {
	*Config
	evidence []int32
	hints    map[cfg.Node][]cfg.Node
	tops     map[int]cfg.Node // by target, what topOf has given
	ways     *cfg.Advance
	// hopeful has only the ways that begin where an input may help. It is nil until it is needed.
	hopeful *cfg.Advance
}

func newRound(c *Config, tops map[int]cfg.Node) *round {
	r := &round{Config: c, evidence: c.Cover.Evidence(), hints: c.Hints(), tops: tops}
	r.ways = r.advance(func(why cause) int32 { return causes[why].handicap })
	return r
}

func (r *round) advance(handicap func(cause) int32) *cfg.Advance {
	return r.Graph.Advance(cfg.Reach{Ran: r.Cover.Covered, Hints: r.hints, Handicap: func(from, to cfg.Node) int32 {
		return handicap(r.causeAt(cfg.Step{From: from, To: to}))
	}})
}

func (r *round) adviseOn(index int) *Blocked {
	t := r.Targets[index]
	at := slices.IndexFunc(t.Places, func(p target.Place) bool { return r.Cover.Covered(p.Node) })
	if t.Ordered && at >= 0 {
		return r.adviseOnOrder(index, t.Places[at].Node)
	}
	if at >= 0 {
		return r.adviseOnRun(t.Places[at].Node)
	}
	way, step := r.ways.WayTo(target.GoalsAt(t.Places))
	if way == nil {
		top := r.topOf(index)
		return &Blocked{Step: cfg.Step{From: cfg.NoNode, To: top}, Advice: r.withoutWay(top), Hope: causes[noReturn].hope}
	}
	why := r.causeAt(step)
	if why != beforeInput && r.isBranch(step.From) {
		r.Motion.Doubt(motion.Doubt{Branch: step.From, Counter: abi.Counter(r.evidence[step.From])})
	}
	b := &Blocked{Step: step, Input: r.inputAt(abi.Counter(r.evidence[step.From])), Advice: r.words(why, step), Hope: causes[why].hope}
	b.ByInput = why == notYet || why == pointer && len(r.Graph.Callees(step.From)) > 1
	if why >= fixed {
		r.addHopefulWay(b, t)
	}
	return b
}

// adviseOnRun is for a target whose block counts as run.
func (r *round) adviseOnRun(n cfg.Node) *Blocked {
	step := cfg.Step{From: n, To: n}
	return &Blocked{Step: step, Input: r.inputAt(abi.Counter(r.evidence[n])), Advice: r.words(noReturn, step), Hope: causes[noReturn].hope}
}

func (r *round) addHopefulWay(b *Blocked, t target.Target) {
	if r.hopeful == nil {
		r.hopeful = r.advance(func(why cause) int32 {
			if why >= fixed {
				return cfg.Far
			}
			return causes[why].handicap
		})
	}
	way, step := r.hopeful.WayTo(target.GoalsAt(t.Places))
	if way == nil {
		b.IsCutOff = true
		return
	}
	b.Best, b.Hope = step, causes[r.causeAt(step)].hope
	b.Advice += "; inputs may still find a longer way, from " + r.Program.Label(step.From)
	if r.isBranch(step.From) {
		r.Motion.Doubt(motion.Doubt{Branch: step.From, Counter: abi.Counter(r.evidence[step.From])})
	}
}

// topOf walks back from a target that no way leads to. It returns a function that is called through a pointer, or else the target.
func (r *round) topOf(index int) cfg.Node {
	if top, isKnown := r.tops[index]; isKnown {
		return top
	}
	places, steps := r.Targets[index].Places, 0
	top := places[0].Node
	r.Graph.Approach(target.GoalsAt(places), nil, func(s cfg.Step) (goesOn, ends bool) {
		steps++
		if !r.isTaken(top) && r.isTaken(s.From) {
			top = s.From
		}
		return true, r.isTaken(top) || steps > stepsBack
	})
	r.tops[index] = top
	return top
}

func (r *round) isTaken(n cfg.Node) bool {
	m, id := r.Program.Locate(n)
	f := &m.Funcs[m.Blocks[id].Func]
	return f.Taken && f.Entry == id
}

func (r *round) isBranch(n cfg.Node) bool { return len(r.Graph.Block(n).Succs) > 1 }

// cause says why runs do not take a step. The lower is the more hopeful.
type cause int

const (
	notYet cause = iota
	pointer
	refused   // it tests the result of a call, which is always the same
	unwatched // too little is known
	noReturn
	fixed
	beforeInput
)

// causes says of each how much further its obstacle counts, so that a more hopeful one nearby is told in its place.
var causes = [...]struct {
	handicap int32
	hope     float64
}{
	notYet: {0, 1}, pointer: {3, 0.5}, refused: {4, 0.4}, unwatched: {5, 0.8}, noReturn: {7, 0.1}, fixed: {8, 0.1}, beforeInput: {9, 0},
}

func (r *round) causeAt(s cfg.Step) cause {
	switch verdict := r.Motion.Verdict(s.From); {
	case slices.Contains(r.hints[s.To], s.From) && !r.isBranch(s.From):
		return pointer
	case !r.isBranch(s.From):
		return noReturn
	case r.Cover.InRuns()[r.evidence[s.From]] == 0:
		return beforeInput
	case verdict == motion.Moves:
		return notYet
	case verdict == motion.Unknown:
		return unwatched
	case r.Program.TestedCall(s.From) != cfg.NoNode:
		return refused
	}
	return fixed
}

// inputAt returns the name of the cheapest entry that hits a counter. Any gets to one of start-up.
func (r *round) inputAt(counter abi.Counter) string {
	if e := r.Queue.Cheapest(counter); e != nil {
		return e.Name
	}
	if len(r.Queue.Entries) > 0 {
		return r.Queue.Entries[0].Name
	}
	return ""
}
