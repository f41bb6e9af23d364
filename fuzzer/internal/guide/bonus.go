package guide

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	// guidedShare is how much of the weight goes by distance.
	// The rest keeps the queue broad, for ways that the graph misjudges.
	guidedShare = 0.75
	// reachedShare is what a target still gets once it is reached, beside 1 for one that is not.
	reachedShare = 0.25
	// farPower is how steeply a claim at a far obstacle grows with the code that an entry runs.
	farPower = 3
	// rankPower gives the second obstacle two fifths of what the first gets, and the tenth a twentieth.
	rankPower = -1.3
	// leastWorth is that of a lead which every entry hits.
	leastWorth = 0.05
	// Leads whose scores sum to less than leastScores leave some of their share to the whole queue. The first whole one has 1.
	leastScores = 0.5
	// chiefShare of the bonuses makes an obstacle worth a costly attempt.
	chiefShare = 0.04
	// An obstacle keeps half of its bonus once it has had leastPatience and one part in patienceParts of the campaign.
	leastPatience = 200 * time.Millisecond
	patienceParts = 8
)

// bonuses says what weight an entry earns by hitting each counter.
type bonuses struct {
	config    *Config
	byCounter []float64                     // for each unit of an entry's claim
	isFar     []bool                        // by counter: its lead is not direct
	tried     map[abi.Counter]time.Duration // the time that each has earned
	chief     []abi.Counter                 // those with chiefShare or more
	varied    []bool                        // by entry: it gets to the first obstacle in a way of its own
	around    map[int][]abi.Counter         // by target: its own counter, and those of its function
}

func newBonuses(c *Config) bonuses {
	return bonuses{config: c, tried: map[abi.Counter]time.Duration{}, around: map[int][]abi.Counter{}}
}

// claims says how the entries at one obstacle divide its weight. Where one branch is in the way, the small and the fast
// get more. Where there is far to go, those get more that have come furthest, as they have kept the rest of a valid input.
type claims struct{ direct, far float64 }

func claimsOf(e *queue.Entry) claims {
	cheapness, hits := 1/math.Sqrt(float64(e.Cost())), float64(len(e.Trace))
	return claims{cheapness, cheapness * math.Pow(hits, farPower)}
}

func (b *bonuses) claimAt(counter abi.Counter, c claims) float64 {
	if b.isFar[counter] {
		return c.far
	}
	return c.direct
}

// eligible returns an entry's trace if it can earn bonuses.
// Most entries cannot, as a cheaper one hits all that they do.
func (b *bonuses) eligible(e *queue.Entry) abi.Trace {
	if e.Favoured || e.Owned > 0 || e.Reached || e.Restored || e.Index < len(b.varied) && b.varied[e.Index] {
		return e.Hits()
	}
	return nil
}

func (b *bonuses) total(e *queue.Entry) float64 {
	if b.byCounter == nil {
		return 0
	}
	sum, own := 0.0, claimsOf(e)
	for hit := range b.eligible(e).Hits() {
		sum += b.byCounter[hit.Counter()] * b.claimAt(hit.Counter(), own)
	}
	return sum
}

func (b *bonuses) best(e *queue.Entry) (counter abi.Counter, weight float64) {
	if b.byCounter == nil {
		return 0, 0
	}
	own := claimsOf(e)
	for hit := range b.eligible(e).Hits() {
		if bonus := b.byCounter[hit.Counter()] * b.claimAt(hit.Counter(), own); bonus > weight {
			counter, weight = hit.Counter(), bonus
		}
	}
	return counter, weight
}

// freshness falls as time goes to an obstacle that does not give way. The weight that it loses goes to the whole queue.
func (b *bonuses) freshness(counter abi.Counter) float64 {
	patience := leastPatience + b.config.Clock.Now()/patienceParts
	return float64(patience) / float64(patience+b.tried[counter])
}

// markVaried marks a few of the entries that hit a counter, which together hit all that those do. The cheapest
// input that sets an option seldom gets to the branch that tests it, so the queue's favourites are not enough.
func (b *bonuses) markVaried(counter abi.Counter) {
	entries := b.config.Queue.Entries
	there := slices.DeleteFunc(slices.Clone(entries), func(e *queue.Entry) bool { return !e.Hits().Has(counter) })
	slices.SortStableFunc(there, func(a, b *queue.Entry) int { return cmp.Compare(a.Cost(), b.Cost()) })
	b.varied = make([]bool, len(entries))
	taken := make([]bool, b.config.Cover.Counters())
	for _, e := range there {
		for hit := range e.Hits().Hits() {
			if !taken[hit.Counter()] {
				taken[hit.Counter()] = true
				b.varied[e.Index] = true
			}
		}
	}
}

func (b *bonuses) countersAround(index int) []abi.Counter {
	if b.around[index] != nil {
		return b.around[index]
	}
	graph := b.config.Graph
	functions := map[cfg.Node]bool{}
	for _, place := range b.config.Targets[index].Places {
		functions[graph.Entry(place.Node)] = true
	}
	counters := []abi.Counter{abi.Counter(index)}
	for counter, to := range b.config.Coverage.To {
		if to != cfg.NoNode && functions[graph.Entry(to)] {
			counters = append(counters, abi.Counter(counter))
		}
	}
	b.around[index] = counters
	return counters
}

// division divides weight fairly among the groups, within each by the rank of its obstacles, and then among the
// entries at each.
type division struct {
	bonuses  *bonuses
	earners  []int // by counter: the eligible entries that hit it
	eligible int
	shares   []float64 // by counter
	whole    float64   // what the shares would sum to if every obstacle were fresh
}

func (b *bonuses) begin() *division {
	counters := b.config.Cover.Counters()
	b.isFar = make([]bool, counters)
	d := &division{bonuses: b, earners: make([]int, counters), shares: make([]float64, counters)}
	for _, e := range b.config.Queue.Entries {
		trace := b.eligible(e)
		d.eligible += min(len(trace), 1)
		for hit := range trace.Hits() {
			d.earners[hit.Counter()]++
		}
	}
	return d
}

// addOpen divides the share of a group that has goals among its leads. It goes by rank, not by distance: the nearest
// obstacle may be one that no input can pass.
func (d *division) addOpen(leads []lead, share float64) {
	leads = slices.DeleteFunc(leads, func(l lead) bool { return d.earners[l.counter] == 0 })
	scores, sum, before := make([]float64, len(leads)), 0.0, 0.0
	for first, end := 0, 0; first < len(leads); first = end {
		tied := 0.0
		for ; end < len(leads) && leads[end].distance == leads[first].distance; end++ {
			tied += d.worth(leads[end])
		}
		meanRank := before + (max(tied, 1)+1)/2
		for i := first; i < end; i++ {
			scores[i] = d.worth(leads[i]) * math.Pow(meanRank, rankPower)
			sum += scores[i]
		}
		before += tied
	}
	for i, l := range leads {
		d.shares[l.counter] += share * scores[i] / max(sum, leastScores) * d.bonuses.freshness(l.counter)
		d.bonuses.isFar[l.counter] = !l.direct
	}
	if len(leads) > 0 { // or its share goes to the other groups
		d.whole += share
	}
}

// worth is 1 for a whole lead. One that has far to go says the less, the more entries hit it.
func (d *division) worth(l lead) float64 {
	if l.direct {
		return 1
	}
	return max(1-float64(d.earners[l.counter])/float64(d.eligible), leastWorth)
}

// addReached gives half of each reached target's share to the inputs that reach it, and
// half to the edges of its function, so that the rare ways through that get as much as the usual ones.
func (d *division) addReached(targets []reach) {
	for _, t := range targets {
		share := reachedShare / float64(len(targets))
		around := slices.DeleteFunc(
			slices.Clone(d.bonuses.countersAround(t.target)),
			func(c abi.Counter) bool { return d.earners[c] == 0 },
		)
		d.shares[t.counter] += share / 2
		for _, counter := range around {
			d.shares[counter] += share / 2 / float64(len(around))
		}
		d.whole += share
	}
}

// finish turns the shares into bonuses, beside entries whose own weights sum to total.
func (d *division) finish(total float64) {
	b := d.bonuses
	b.markVaried(abi.Counter(slices.Index(d.shares, slices.Max(d.shares))))
	sums := make([]float64, len(d.shares))
	for _, e := range b.config.Queue.Entries {
		own := claimsOf(e)
		for hit := range b.eligible(e).Hits() {
			sums[hit.Counter()] += b.claimAt(hit.Counter(), own)
		}
	}
	weight := total * guidedShare / (1 - guidedShare)
	b.chief = nil
	for counter, share := range d.shares {
		if share > chiefShare*d.whole {
			b.chief = append(b.chief, abi.Counter(counter))
		}
		d.shares[counter] = 0
		if share > 0 && sums[counter] > 0 {
			d.shares[counter] = share / d.whole * weight / sums[counter]
		}
	}
	b.byCounter = d.shares
}
