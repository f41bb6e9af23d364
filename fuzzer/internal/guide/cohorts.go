package guide

import (
	"cmp"
	"slices"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
)

const (
	// A lead gets a cohort once it has had leastResistance and has not given way.
	leastResistance = 20 * time.Millisecond
	// It keeps that until another's share is tenure times its own, since a new one finds much that is of no use.
	tenure = 4
)

// chooseCohorts gives them to the leads with the largest shares, of those that set an input apart.
func (g *Guide) chooseCohorts(shares []float64) {
	cohorts := g.config.Cohorts
	if cohorts == nil {
		return
	}
	var leads []abi.Counter
	for counter, tried := range g.bonuses.tried {
		if counter >= abi.OwnCounters && tried >= leastResistance && shares[counter] > 0 && g.config.Cover.IsTelling(counter) {
			leads = append(leads, counter)
		}
	}
	claim := func(lead abi.Counter) float64 {
		if cohorts.Has(lead) {
			return tenure * shares[lead]
		}
		return shares[lead]
	}
	slices.SortFunc(leads, func(a, b abi.Counter) int { return cmp.Or(cmp.Compare(claim(b), claim(a)), cmp.Compare(a, b)) })
	cohorts.Follow(leads[:min(len(leads), abi.MaxCohorts)])
}
