// Package guide owns the distances to the targets. It finds the obstacles, which are the branches toward
// a target that no run has taken, and gives a bonus of weight to the entries that get as far as one.
package guide

import (
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/tokens"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

const (
	// maxGroups bounds the searches of the graph. Targets beyond it share their distances with others.
	maxGroups = 16
	// maxMeasured, in blocks for all groups together, leaves a large graph fewer groups. It takes about half a second.
	maxMeasured = 3_000_000
	// pausePerBlock, for each block and group, is the wait before new hints are worth measuring again.
	pausePerBlock = 4 * time.Microsecond
	// A target that is reached cuts the wait short, by up to hurry. So on a small graph there is none.
	hurry = time.Second
)

// Mode says what a guide does with its obstacles.
type Mode int

// The modes.
const (
	Idle  Mode = iota // it does not look for them
	Watch             // it finds the nearest, for the user to see
	Steer             // it gives bonuses, and aims the dictionary
)

// Config says what to steer, and toward what.
type Config struct {
	Mode     Mode
	Program  *program.Program
	Coverage *program.CoverageMap
	Graph    *cfg.Graph // with the observed edges
	Targets  []target.Target
	Aims     func(target int) bool // false for a target that is only watched for
	Reached  func(target int) bool
	// AfterReach says that a target goes on earning bonuses once it is reached.
	AfterReach bool
	// OnProgress is called when the guide learns that more targets are reached.
	OnProgress func()

	Clock      clock.Clock
	Cover      *cover.Map
	Queue      *queue.Queue
	Dictionary *tokens.Dictionary
}

// Guide steers one worker.
type Guide struct {
	config Config

	groups    []group
	nearest   []int32 // by node: the least distance in any group
	reached   int     // targets, as of the last Update
	measured  basis
	measureAt time.Duration
	search    *pointerSearch
	pointers  *pointers

	closest  int32 // the distance of the nearest block that has run
	obstacle *program.Obstacle
	bonuses  bonuses
}

// group is some targets that are measured together.
type group struct {
	open    []target.Target
	reached []int      // indexes of targets
	ruler   *cfg.Ruler // to the nearest open target; nil if there is none
}

// basis is how many reached targets and hints some distances rest on.
type basis struct{ reached, hints int }

// New returns a guide that has measured nothing yet.
func New(c Config) *Guide {
	g := &Guide{config: c}
	g.bonuses = newBonuses(&g.config)
	return g
}

// Obstacle returns the one that is nearest to a target, or nil.
func (g *Guide) Obstacle() *program.Obstacle { return g.obstacle }

// HasReached reports whether some target was reached at the last Update.
func (g *Guide) HasReached() bool { return g.reached > 0 }

// Closest returns the distance of the nearest block that has run, or 0 if the guide does not steer.
func (g *Guide) Closest() int32 { return g.closest }

// Distance returns that from a block to the nearest open target, or cfg.Far if the guide does not steer.
func (g *Guide) Distance(n cfg.Node) int32 {
	if g.config.Mode != Steer || g.nearest == nil {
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
	if g.config.Mode == Idle {
		return
	}
	g.measure()
	evidence := g.config.Cover.Evidence()
	obstacles := g.findObstacles(evidence)
	if g.config.Mode != Steer {
		return
	}
	g.closest = cfg.Far
	if g.obstacle != nil {
		g.closest = g.obstacle.Distance + 1
	}
	division := g.bonuses.begin(evidence)
	for i, group := range g.groups {
		if group.ruler != nil {
			division.addOpen(obstacles[i], g.pointers.obstacles(group.ruler.Distances, g.config.Cover))
		}
		if g.config.AfterReach {
			division.addReached(group.reached)
		}
	}
	division.finish(total)
	g.config.Dictionary.Aim(g.nearest, g.closest, g.config.Cover.Covered)
}

// findObstacles returns those of each group, and notes the nearest of all.
func (g *Guide) findObstacles(evidence []int32) [][]program.Obstacle {
	// No input changes a branch of the start-up code, which no entry's trace has.
	inStartUp := func(o program.Obstacle) bool { return !g.config.Queue.Hits(abi.Counter(evidence[o.Branch])) }
	obstacles := make([][]program.Obstacle, len(g.groups))
	g.obstacle = nil
	for i, group := range g.groups {
		if group.ruler == nil {
			continue
		}
		list := slices.DeleteFunc(g.config.Program.Obstacles(evidence, group.ruler.Distances), inStartUp)
		if len(list) > 0 && (g.obstacle == nil || list[0].Distance <= g.obstacle.Distance) {
			nearest := list[0]
			g.obstacle = &nearest
		}
		obstacles[i] = list
	}
	return obstacles
}

func (g *Guide) groupTargets() (groups []group, reached int) {
	groups = make([]group, min(len(g.config.Targets), maxGroups, max(maxMeasured/g.config.Graph.Blocks(), 1)))
	for i, t := range g.config.Targets {
		own := &groups[i%len(groups)]
		if g.config.Reached(i) {
			own.reached = append(own.reached, i)
			reached++
		} else if g.config.Aims(i) {
			own.open = append(own.open, t)
		}
	}
	return groups, reached
}

// measure keeps the distances up to date. They are under the sound graph, which also has a way to the target in EXP.
func (g *Guide) measure() {
	c := &g.config
	groups, reached := g.groupTargets()
	if reached != g.reached {
		g.reached = reached
		c.OnProgress()
	}
	if g.search == nil {
		g.search = searchPointers(c.Program, c.Clock.Now())
	}
	g.pointers = g.search.resultAt(c.Clock.Now())
	due := g.measureAt
	if reached != g.measured.reached {
		due -= hurry
	}
	if c.Clock.Now() >= due {
		hints, count := g.pointers.hints(c.Cover)
		if now := (basis{reached, count}); g.groups == nil || now != g.measured {
			g.measureAfresh(groups, hints)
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
		if len(groups[i].open) == 0 {
			continue
		}
		groups[i].ruler = c.Graph.Measure(target.Goals(groups[i].open), cfg.SoundView, hints)
		for n, distance := range groups[i].ruler.Distances[:len(g.nearest)] {
			g.nearest[n] = min(g.nearest[n], distance)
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
				g.nearest[n] = min(g.nearest[n], group.ruler.Distances[n])
			}
		}
	}
}

// Bonus returns the weight that an entry earns at obstacles.
func (g *Guide) Bonus(e *queue.Entry) float64 { return g.bonuses.total(e) }

// BestBonus returns the counter that earns an entry the most weight, and that weight.
func (g *Guide) BestBonus(e *queue.Entry) (abi.Counter, float64) { return g.bonuses.best(e) }

// Charge notes time that went to the obstacle at a counter.
func (g *Guide) Charge(counter abi.Counter, took time.Duration) { g.bonuses.tried[counter] += took }

// NoteMoved x.
func (g *Guide) NoteMoved(cfg.Node) {}
