package hooks

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// stepsPerLeg is how many of the blocks before a waypoint are watched.
const stepsPerLeg = 48

// Route is some waypoints that a run is to pass in turn.
type Route struct {
	Target int // the one at its end
	Legs   []Leg
}

// Leg is the way to one waypoint. Its counters count only in a run that has passed the waypoints before,
// so code that has run before is news again once it runs in the right order.
type Leg struct {
	Places  []target.Place
	After   abi.Counter // that of the last leg, or 0
	Counter abi.Counter
	Steps   []Step // the nearest first
}

// Step is a block on a leg.
type Step struct {
	cfg.Step
	Counter abi.Counter
}

// Routes returns those of some targets, with no steps: one for all if they are ordered, or else one for each that has a way.
func Routes(targets []target.Target) []Route {
	var routes []Route
	next := abi.Counter(abi.FirstStep)
	add := func(index int, waypoints [][]target.Place) {
		route, after := Route{Target: index}, abi.Counter(0)
		for _, places := range waypoints {
			route.Legs = append(route.Legs, Leg{Places: places, After: after, Counter: next})
			after, next = next, next+1
		}
		if next <= abi.OwnCounters {
			routes = append(routes, route)
		}
	}
	var inOrder [][]target.Place
	for i, t := range targets {
		if t.Ordered {
			inOrder = append(inOrder, t.Places)
		} else if len(t.Way) > 0 {
			add(i, append(slices.Clone(t.Way), t.Places))
		}
	}
	if len(inOrder) > 0 {
		add(len(targets)-1, inOrder)
	}
	return routes
}

// AddSteps gives the legs of some routes their steps, as long as there are counters.
func AddSteps(routes []Route, g *cfg.Graph) {
	if len(routes) == 0 {
		return
	}
	last := routes[len(routes)-1].Legs
	next := last[len(last)-1].Counter + 1
	for _, route := range routes {
		for i := 1; i < len(route.Legs); i++ {
			leg := &route.Legs[i]
			g.Approach(target.GoalsAt(leg.Places), nil, func(s cfg.Step) (goesOn, ends bool) {
				isListed := slices.ContainsFunc(leg.Steps, func(known Step) bool { return known.From == s.From })
				if len(g.Block(s.From).Succs) > 1 && !isListed && next < abi.OwnCounters {
					leg.Steps = append(leg.Steps, Step{s, next})
					next++
				}
				return true, len(leg.Steps) == stepsPerLeg
			})
		}
	}
}

// addWaypoints adds the hooks of those of some routes.
// Those of a later leg come first, so that one pass of a place does not count for two.
func (s Set) addWaypoints(routes []Route) {
	for _, route := range routes {
		for _, leg := range slices.Backward(route.Legs) {
			for _, p := range leg.Places {
				s.Add(p.Node, Hook{Addr: uint64(p.Addr), Kind: abi.HookStep, ID: uint32(leg.Counter), A: constant(int32(leg.After))})
			}
		}
	}
}

// AddSteps adds the hooks of the steps of some routes.
func (s Set) AddSteps(routes []Route) {
	for _, route := range routes {
		for _, leg := range route.Legs {
			for _, step := range leg.Steps {
				s.Add(step.From, Hook{Kind: abi.HookStep, ID: uint32(step.Counter), A: constant(int32(leg.After))})
			}
		}
	}
}
