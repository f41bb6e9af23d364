package guide

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// A key is a counter that shows an input to have the value that an obstacle wants, although its run ends before it gets there.

const (
	maxKeys = 2 // for one obstacle
	// keyedRanks is how many of a group's nearest obstacles have their keys followed.
	keyedRanks = 4
	// maxKeySearches is how many entries are tried for the keys of one obstacle.
	maxKeySearches = 3
)

type keyring struct {
	keys     []abi.Counter
	searches int
}

// LacksKeys reports whether those of an obstacle are worth seeking.
func (g *Guide) LacksKeys(obstacle abi.Counter) bool {
	ring := g.keys[obstacle]
	return g.isDirect(obstacle) && len(ring.keys) == 0 && ring.searches < maxKeySearches
}

// NoteKeys takes the counters that runs have hit in place of an obstacle's, once they had its value. It keeps those that the
// fewest entries hit, of the ones from which there still is a way to a target.
func (g *Guide) NoteKeys(obstacle abi.Counter, candidates []abi.Counter) {
	slices.Sort(candidates)
	candidates = slices.DeleteFunc(slices.Compact(candidates), func(c abi.Counter) bool {
		to := g.config.Coverage.To[c]
		return to == cfg.NoNode || g.Distance(to) >= cfg.Unresolved
	})
	hitBy := map[abi.Counter]int{}
	for _, e := range g.config.Queue.Entries {
		for hit := range e.Hits().Hits() {
			if _, is := slices.BinarySearch(candidates, hit.Counter()); is {
				hitBy[hit.Counter()]++
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b abi.Counter) int { return hitBy[a] - hitBy[b] })
	g.keys[obstacle] = keyring{candidates[:min(len(candidates), maxKeys)], g.keys[obstacle].searches + 1}
}

// withKeys adds the keys of the nearest of some leads, which are in order. An obstacle that lies behind a key then counts
// as near as the one that the key is for.
func (g *Guide) withKeys(leads []lead) []lead {
	for _, keyed := range slices.Clone(leads[:min(len(leads), keyedRanks)]) {
		for _, key := range g.keys[keyed.counter].keys {
			for i, l := range leads {
				if e := g.config.Queue.Cheapest(l.counter); l.direct && l.distance > keyed.distance && e != nil && abi.Trace(e.Trace).Has(key) {
					leads[i].distance = keyed.distance + 1
				}
			}
			leads = append(leads, lead{key, keyed.distance, false})
		}
	}
	return leads
}
