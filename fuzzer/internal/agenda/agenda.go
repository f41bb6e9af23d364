// Package agenda divides many targets into groups that share a way, and says which group the search is on.
// Tripwires for hundreds of targets at once trip nothing, and the few nearest obstacles would take all the effort.
package agenda

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/advice"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
)

// Few is the most targets that are sought all at once.
const Few = 16

const (
	// A group is stuck once none of its targets has been reached or come nearer for leastPatience and one part in patienceParts
	// of the campaign. That is no less than switchParts times what a change of group takes.
	leastPatience = 100 * time.Millisecond
	patienceParts = 150
	switchParts   = 12
	// broadPatience is how many times as long the search for all targets at once may go without a reach.
	broadPatience = 3
	// The shares of the time for all targets at once, and for breaking those that are reached.
	broadShare, breakShare = 0.25, 0.08
	// halfHope is the distance at which an obstacle promises half as much.
	halfHope = 4
)

// Config says what an agenda is of.
type Config struct {
	Clock clock.Clock
	// Places has a block of each target. Aims is false for one that is only watched for.
	Places        []cfg.Node
	Aims, Reached func(target int) bool
	AfterReach    bool // reached targets get turns too
	FunctionOf    func(block cfg.Node) cfg.Node
	// Blocked returns what is in each target's way, as of now or as of some time ago.
	Blocked func(now bool) []*advice.Blocked
	// OnChange moves the tripwires and the weights to another group.
	OnChange func() error
}

type kind int

const (
	broad    kind = iota // all targets that are not reached
	seeking              // those whose obstacles lie in one function
	breaking             // those of one function that are reached
)

type key struct {
	kind     kind
	function cfg.Node
}

type group struct {
	key
	members []int
	promise float64
}

// Agenda is one worker's. A nil one is of few targets, and always has them all.
type Agenda struct {
	config Config

	inHand   group
	isMember []bool // by target
	changes  int

	began, moved time.Duration // when the group in hand was taken up, and when it last made progress
	standing     standing
	checkAt      time.Duration
	switchCost   time.Duration

	spent  map[key]time.Duration // since it last made progress
	byKind [breaking + 1]time.Duration
}

// standing is how far a group has got: how many of its targets are open, and when one of those last came nearer.
type standing struct {
	open     int
	nearerAt float64
}

// New returns an agenda that begins with all targets at once, or nil if those are few.
func New(c Config) *Agenda {
	if len(c.Places) <= Few {
		return nil
	}
	a := &Agenda{config: c, spent: map[key]time.Duration{}}
	a.take(a.broadGroup(), make([]*advice.Blocked, len(c.Places)))
	return a
}

// Has reports whether the search is on a target now.
func (a *Agenda) Has(target int) bool {
	return a == nil || a.isMember[target] && a.config.Reached(target) == (a.inHand.kind == breaking)
}

// IsBroad reports whether the targets in hand may have no way in common.
func (a *Agenda) IsBroad() bool { return a == nil || a.inHand.kind == broad }

// Changes returns how often the group has changed.
func (a *Agenda) Changes() int {
	if a == nil {
		return 0
	}
	return a.changes
}

// Work moves on if the group in hand is reached or stuck.
func (a *Agenda) Work() error {
	const checksPerPatience = 8
	if a == nil || a.config.Clock.Now() < a.checkAt {
		return nil
	}
	now := a.config.Clock.Now()
	a.checkAt = now + a.patience()/checksPerPatience
	isLate := now-a.moved >= a.patience()
	isStuck := !a.hasMoved(isLate && a.inHand.kind == seeking) && isLate
	if isStuck || a.standing.open == 0 && a.inHand.kind == seeking {
		return a.moveOn()
	}
	return nil
}

func (a *Agenda) patience() time.Duration {
	patience := max(leastPatience+a.config.Clock.Now()/patienceParts, switchParts*a.switchCost)
	if a.inHand.kind == broad {
		return broadPatience * patience
	}
	return patience
}

// hasMoved takes in the progress of the group in hand.
func (a *Agenda) hasMoved(looksAfresh bool) bool {
	was := a.standing
	a.standing = a.standingOf(a.config.Blocked(looksAfresh))
	hasMoved := a.standing.open < was.open || a.inHand.kind == seeking && a.standing.nearerAt > was.nearerAt
	if hasMoved {
		a.moved = a.config.Clock.Now()
		a.spent[a.inHand.key] = 0
	}
	return hasMoved
}

func (a *Agenda) standingOf(blocked []*advice.Blocked) (s standing) {
	for _, target := range a.inHand.members {
		if !a.config.Reached(target) {
			s.open++
		}
		if b := blocked[target]; b != nil {
			s.nearerAt = max(s.nearerAt, b.NearerAt)
		}
	}
	return s
}

func (a *Agenda) moveOn() error {
	c := &a.config
	began := c.Clock.Now()
	a.spent[a.inHand.key] += began - a.moved
	a.byKind[a.inHand.kind] += began - a.began
	blocked := c.Blocked(a.inHand.kind != seeking || a.standing.open == 0) // or else they are fresh
	a.take(a.next(blocked), blocked)
	a.changes++
	err := c.OnChange()
	a.switchCost = (a.switchCost + c.Clock.Now() - began) / 2
	return err
}

func (a *Agenda) take(g group, blocked []*advice.Blocked) {
	a.inHand, a.isMember = g, make([]bool, len(a.config.Places))
	for _, target := range g.members {
		a.isMember[target] = true
	}
	a.began, a.moved = a.config.Clock.Now(), a.config.Clock.Now()
	a.standing = a.standingOf(blocked)
}

// next returns a group of the kind that has had less than its share, and of those the one that has had least for its promise.
func (a *Agenda) next(blocked []*advice.Blocked) group {
	total := float64(a.byKind[broad] + a.byKind[seeking] + a.byKind[breaking])
	open, reached := a.seekingGroups(blocked), a.breakingGroups()
	choice := open
	switch {
	case len(reached) > 0 && (float64(a.byKind[breaking]) < breakShare*total || len(open) == 0 && a.inHand.kind != breaking):
		choice = reached
	case len(reached) > 0 && len(a.broadGroup().members) == 0:
		choice = reached
	case len(open) == 0 || float64(a.byKind[broad]) < broadShare*total && a.inHand.kind != broad:
		return a.broadGroup()
	}
	due := func(g group) float64 { return float64(a.spent[g.key]+leastPatience) / g.promise }
	return slices.MinFunc(choice, func(x, y group) int { return cmp.Compare(due(x), due(y)) })
}

func (a *Agenda) broadGroup() group {
	var g group
	for target := range a.config.Places {
		if a.config.Aims(target) && !a.config.Reached(target) {
			g.members = append(g.members, target)
		}
	}
	return g
}

// seekingGroups gives a group more promise for each obstacle that inputs may pass, and for the targets near behind it.
func (a *Agenda) seekingGroups(blocked []*advice.Blocked) []group {
	groups, behind := map[cfg.Node]*group{}, map[cfg.Node]float64{}
	for _, target := range a.broadGroup().members {
		b := blocked[target]
		if b == nil || b.Hope == 0 {
			continue
		}
		at := b.Best.From
		if at == cfg.NoNode {
			at = b.Best.To
		}
		g := groupIn(groups, key{seeking, a.config.FunctionOf(at)})
		g.members = append(g.members, target)
		behind[at]++
		g.promise += b.Hope * halfHope / float64(halfHope+b.Best.Distance) / math.Sqrt(behind[at])
	}
	return inOrder(groups)
}

func (a *Agenda) breakingGroups() []group {
	groups := map[cfg.Node]*group{}
	for target, place := range a.config.Places {
		if a.config.AfterReach && a.config.Aims(target) && a.config.Reached(target) {
			g := groupIn(groups, key{breaking, a.config.FunctionOf(place)})
			g.members, g.promise = append(g.members, target), 1
		}
	}
	return inOrder(groups)
}

func groupIn(groups map[cfg.Node]*group, k key) *group {
	if groups[k.function] == nil {
		groups[k.function] = &group{key: k}
	}
	return groups[k.function]
}

func inOrder(groups map[cfg.Node]*group) (list []group) {
	for _, function := range slices.Sorted(maps.Keys(groups)) {
		list = append(list, *groups[function])
	}
	return list
}
