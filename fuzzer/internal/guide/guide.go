// Package guide owns the distances to the targets. It finds the obstacles, which are the branches toward
// a target that no run has taken, and gives a bonus of weight to the entries that get as far as one.
package guide

import (
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/agenda"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/tokens"
	"github.com/sieverw/sieverw/fuzzer/internal/waypoints"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// maxGroups bounds the searches of the graph. Targets beyond it share their distances with others.
	maxGroups = 16
	// broadGroups is the most while an agenda has all its targets in hand.
	broadGroups = 4
	// maxMeasured, in blocks for all groups together, leaves a large graph fewer groups. It takes about half a second.
	maxMeasured = 3_000_000
	// pausePerBlock, for each block and group, is the wait before new hints are worth measuring again.
	pausePerBlock = 4 * time.Microsecond
	// A target that is reached cuts the wait short, by up to hurry. So on a small graph there is none.
	hurry = time.Second
)

// Config says what to steer, and toward what.
type Config struct {
	Steers   bool // without that, a guide does nothing
	Program  *program.Program
	Coverage *program.CoverageMap
	Graph    *cfg.Graph // with the observed edges
	Targets  []target.Target
	Routes   []hooks.Route
	Aims     func(target int) bool // false for a target that is only watched for
	Reached  func(target int) bool
	Agenda   *agenda.Agenda
	// AfterReach says that a target goes on earning bonuses once it is reached.
	AfterReach bool
	// OnProgress is called when the guide learns that more targets are reached.
	OnProgress func()

	Clock      clock.Clock
	Cover      *cover.Map
	Queue      *queue.Queue
	Dictionary *tokens.Dictionary
	Waypoints  *waypoints.Finder
	Motion     *motion.Record
}

// Guide steers one worker.
type Guide struct {
	config Config

	groups    []group
	nearest   []int32 // by node: the least distance in any group
	reached   int     // targets, as of the last Update
	measured  basis
	measureAt time.Duration

	closest int32 // the distance of the nearest block that has run
	bonuses bonuses
	keys    map[abi.Counter]keyring // by obstacle
}

// group is some targets that are measured together, or the next leg of a route.
type group struct {
	goals   []cfg.Target
	leg     *hooks.Leg
	kin     []cfg.Node // the functions beside its targets, if its goals are those of them that have not run
	reached []reach
	ruler   *cfg.Ruler // to the nearest goal; nil if there is none
}

// reach is a target that is reached, and the counter of the runs that do so as they should.
type reach struct {
	target  int
	counter abi.Counter
}

// basis is how many reached targets, passed waypoints, hints, goals and changes of the agenda some distances rest on.
type basis struct{ reached, passed, hints, goals, changes int }

// New returns a guide that has measured nothing yet.
func New(c Config) *Guide {
	g := &Guide{config: c, keys: map[abi.Counter]keyring{}}
	g.bonuses = newBonuses(&g.config)
	return g
}

// HasReached reports whether some target was reached at the last Update.
func (g *Guide) HasReached() bool { return g.reached > 0 }

// Closest returns the distance of the nearest block that has run, or 0 if the guide does not steer.
func (g *Guide) Closest() int32 { return g.closest }

// Distance returns that from a block to the nearest open target, or cfg.Far if the guide does not steer.
func (g *Guide) Distance(n cfg.Node) int32 {
	if g.nearest == nil {
		return cfg.Far
	}
	return g.nearest[n]
}

// Nearer takes in a block that has run for the first time, and reports whether it is nearer than any before.
func (g *Guide) Nearer(n cfg.Node) bool {
	if g.Distance(n) >= min(g.closest, cfg.Unresolved) {
		return false
	}
	g.closest = g.Distance(n)
	return true
}

// Update finds the obstacles, and sets the bonuses for entries whose own weights sum to total.
func (g *Guide) Update(total float64) {
	c := &g.config
	g.noteReached()
	if !c.Steers {
		return
	}
	g.measure()
	evidence := c.Cover.Evidence()
	division := g.bonuses.begin()
	g.closest = cfg.Far
	for _, group := range g.groups {
		if group.kin != nil {
			division.addOpen(g.leadsOfKin(group, evidence), kinShare)
		} else if group.ruler != nil {
			leads := g.leadsOf(group, evidence)
			for _, l := range leads {
				g.closest = min(g.closest, l.distance+1)
			}
			division.addOpen(leads, 1)
		}
		if c.AfterReach {
			division.addReached(group.reached)
		}
	}
	division.finish(total)
	c.Dictionary.Aim(g.nearest, g.closest, c.Cover.Covered)
}

func (g *Guide) noteReached() {
	reached := 0
	for i := range g.config.Targets {
		if g.config.Reached(i) {
			reached++
		}
	}
	if reached != g.reached {
		g.reached = reached
		g.config.OnProgress()
	}
}

// groupTargets also returns how many waypoints have been passed.
func (g *Guide) groupTargets() (groups []group, passed int) {
	c := &g.config
	most := min(maxGroups, max(maxMeasured/c.Graph.Blocks(), 1))
	switch {
	case !c.Agenda.IsBroad():
		most = 1
	case c.Agenda != nil:
		most = min(most, broadGroups)
	}
	groups = make([]group, min(len(c.Targets), most))
	for i, t := range c.Targets {
		switch own := &groups[i%len(groups)]; {
		case t.Ordered, !c.Agenda.Has(i):
		case c.Reached(i):
			own.reached = append(own.reached, reach{i, abi.Counter(i)})
		case c.Aims(i):
			own.goals = append(own.goals, target.GoalsAt(t.Places)...)
		}
	}
	if beside := g.groupBeside(groups); len(beside.kin) > 0 {
		groups = append(groups, beside)
	}
	for _, route := range c.Routes {
		next := slices.IndexFunc(route.Legs, func(leg hooks.Leg) bool { return !c.Cover.Has(leg.Counter) })
		switch last := len(route.Legs) - 1; {
		case !c.Agenda.Has(route.Target):
		case next < 0:
			groups = append(groups, group{reached: []reach{{route.Target, route.Legs[last].Counter}}})
			passed += len(route.Legs)
		case len(groups) < 2*most && (c.Aims(route.Target) || c.Targets[route.Target].Ordered):
			groups = append(groups, group{goals: target.GoalsAt(route.Legs[next].Places), leg: &route.Legs[next]})
			passed += next
		}
	}
	return groups, passed
}

// measure keeps the distances up to date. They are under the sound graph, which also has a way to the target in EXP.
func (g *Guide) measure() {
	groups, passed := g.groupTargets()
	due := g.measureAt
	if g.reached != g.measured.reached || passed != g.measured.passed {
		due -= hurry
	}
	changes := g.config.Agenda.Changes()
	if g.config.Clock.Now() >= due || changes != g.measured.changes {
		hints := g.config.Waypoints.Hints()
		if now := (basis{g.reached, passed, hints.Count, goalsIn(groups), changes}); g.groups == nil || now != g.measured {
			g.measureAfresh(groups, hints.Next)
			g.measured = now
			return
		}
	}
	g.followEdges()
}

func (g *Guide) measureAfresh(groups []group, hints map[cfg.Node][]cfg.Node) {
	c := &g.config
	g.nearest = slices.Repeat([]int32{cfg.Far}, c.Graph.Blocks())
	for i := range groups {
		if len(groups[i].goals) == 0 {
			continue
		}
		groups[i].ruler = c.Graph.Measure(groups[i].goals, cfg.SoundView, hints)
		for n, distance := range groups[i].ruler.Distances[:len(g.nearest)] {
			g.nearest[n] = min(g.nearest[n], distance+groups[i].handicap())
		}
	}
	g.groups = groups
	g.measureAt = c.Clock.Now() + pausePerBlock*time.Duration(len(groups)*c.Graph.Blocks())
}

// followEdges takes in the edges that were observed since the last measuring. They only ever bring blocks nearer.
func (g *Guide) followEdges() {
	for _, group := range g.groups {
		if group.ruler == nil {
			continue
		}
		for _, n := range group.ruler.Update() {
			if int(n) < len(g.nearest) {
				g.nearest[n] = min(g.nearest[n], group.ruler.Distances[n]+group.handicap())
			}
		}
	}
}

// Bonus returns the weight that an entry earns at obstacles.
func (g *Guide) Bonus(e *queue.Entry) float64 { return g.bonuses.total(e) }

// BestBonus returns the counter that earns an entry the most weight, and that weight.
func (g *Guide) BestBonus(e *queue.Entry) (abi.Counter, float64) { return g.bonuses.best(e) }

// IsChief reports whether a counter is that of one of the few obstacles which have most of the bonus.
func (g *Guide) IsChief(counter abi.Counter) bool {
	return g.isDirect(counter) && slices.Contains(g.bonuses.chief, counter)
}

// isDirect reports whether the inputs that earn a bonus by a counter need only send one branch the other way.
func (g *Guide) isDirect(counter abi.Counter) bool {
	return g.bonuses.isFar == nil || !g.bonuses.isFar[counter]
}

// Charge notes time that went to the obstacle at a counter.
func (g *Guide) Charge(counter abi.Counter, took time.Duration) { g.bonuses.tried[counter] += took }
