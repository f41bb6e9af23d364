// Package advice tells, for each target that is not reached, what is in its way and what to try.
package advice

import (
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
	// A round looks at so many edges of the graph, for one target and for all. The last one may take lastRounds times as many.
	stepsPerTarget, stepsPerRound, lastRounds = 20_000, 50_000, 16
	// Rounds get one part in roundParts of the time, and come no more often than leastPause allows.
	roundParts = 200
	leastPause = 200 * time.Millisecond
	// What one is thought to take, where the clock is virtual.
	costPerStep, costPerBlock = 200 * time.Nanosecond, 10 * time.Nanosecond
	// leeway is how much further an obstacle may be, and still be told for one that no input moves.
	leeway = 8
)

// Blocked is what keeps runs from a target. It never changes.
type Blocked struct {
	// From has run and To has not. From is NoNode if no run is known to lead to To.
	cfg.Step
	ByInput bool
	Input   string // the name of the nearest entry, or ""
	Advice  string
}

// Config says what to advise on.
type Config struct {
	Program *program.Program
	Graph   *cfg.Graph
	Targets []target.Target
	Routes  []hooks.Route
	Reached func(target int) bool
	Hints   func() map[cfg.Node][]cfg.Node

	Clock  clock.Clock
	Cover  *cover.Map
	Queue  *queue.Queue
	Motion *motion.Record
}

// Adviser goes through the targets in rounds.
type Adviser struct {
	config  Config
	blocked []*Blocked // by target; others read it, so it is replaced and never changed
	next    int
	due     time.Duration
}

// New returns an adviser that has no advice yet.
func New(c Config) *Adviser { return &Adviser{config: c, blocked: make([]*Blocked, len(c.Targets))} }

// Blocked returns the advice by target. It is nil for one that is reached, or has not had its turn.
func (a *Adviser) Blocked() []*Blocked { return a.blocked }

// Work renews some of the advice, if that is due.
func (a *Adviser) Work() error {
	if c := &a.config; c.Clock.Now() >= a.due {
		began := c.Clock.Now()
		steps := a.renew(stepsPerRound)
		took := c.Clock.Cost(began, costPerStep*time.Duration(steps)+costPerBlock*time.Duration(c.Graph.Blocks()))
		a.due = c.Clock.Now() + max(leastPause, roundParts*took)
	}
	return nil
}

// Finish renews as much of it as a campaign has time for at its end.
func (a *Adviser) Finish() { a.renew(lastRounds * stepsPerRound) }

func (a *Adviser) renew(most int) (steps int) {
	c := &a.config
	if len(c.Targets) == 0 {
		return 0
	}
	r := round{Config: c}
	a.blocked = slices.Clone(a.blocked)
	for range c.Targets {
		if r.steps >= most {
			break
		}
		a.blocked[a.next] = nil
		if !c.Reached(a.next) {
			a.blocked[a.next] = r.adviseOn(a.next)
		}
		a.next = (a.next + 1) % len(c.Targets)
	}
	return r.steps
}

// round is one look at what has run.
type round struct {
	*Config
	evidence []int32
	hints    map[cfg.Node][]cfg.Node
	steps    int
}

func (r *round) adviseOn(index int) *Blocked {
	if r.evidence == nil {
		r.evidence, r.hints = r.Cover.Evidence(), r.Hints()
	}
	t := r.Targets[index]
	at := slices.IndexFunc(t.Places, func(p target.Place) bool { return r.Cover.Covered(p.Node) })
	if t.Ordered && at >= 0 {
		return r.adviseOnOrder(index, t.Places[at].Node)
	}
	step, found := r.nearest(t)
	if !found {
		return &Blocked{Step: step, Advice: r.withoutWay(step.To)}
	}
	cause := r.causeAt(step)
	if cause != beforeInput && r.isBranch(step.From) {
		r.Motion.Doubt(motion.Doubt{Branch: step.From, Counter: abi.Counter(r.evidence[step.From])})
	}
	byInput := cause == notYet || cause == pointer && len(r.Graph.Callees(step.From)) > 1
	return &Blocked{step, byInput, r.inputAt(abi.Counter(r.evidence[step.From])), r.words(cause, step)}
}

// nearest walks back from a target to where runs have got. Without such a place, it returns a function that is called through a
// pointer, or else the target.
func (r *round) nearest(t target.Target) (best cfg.Step, found bool) {
	start, bestCause := r.steps, cause(0)
	best = cfg.Step{From: cfg.NoNode, To: t.Places[0].Node}
	r.Graph.Approach(target.GoalsAt(t.Places), r.hints, func(s cfg.Step) (goesOn, ends bool) {
		r.steps++
		if found && s.Distance > best.Distance+leeway || r.steps-start > stepsPerTarget {
			return false, true
		}
		if !r.Cover.Covered(s.From) {
			if !found && !r.isTaken(best.To) && r.isTaken(s.From) {
				best.To = s.From
			}
			return true, false
		}
		if c := r.causeAt(s); !found || c < bestCause {
			best, bestCause, found = s, c, true
		}
		return false, bestCause == notYet
	})
	return best, found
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
