package stage

import (
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	minExhaustShare, maxExhaustShare = 0.08, 0.2
	// maxFlipped is how many of an entry's bytes have each of their bits flipped.
	maxFlipped = 512
)

// isModel reports whether an entry is worth every attempt: a seed, or a valid binary file of a new kind.
// Most of a format's features are one field away from such a file, and out of reach from a spoilt one.
func isModel(e *queue.Entry) bool {
	seed := e.Seed()
	return e == seed || e.Accepted && len(e.Fresh) > 0 && !e.Text && !seed.Text
}

// exhaust takes the models through survey and solve to the last attempt, the earliest first, whoever's turn it is.
// The schedule gives them few turns, as their children soon do the same for less.
type exhaust struct {
	tools    *Tools
	surveyor *surveyor
	solve    *solve
	time     timeShare
	next     int // the index of the entry in hand
}

func newExhaust(t *Tools, surveying *surveyor, solving *solve) *exhaust {
	return &exhaust{tools: t, surveyor: surveying, solve: solving, time: timeShare{tools: t}}
}

func (x *exhaust) Wants(*schedule.Turn) bool {
	entries := x.tools.Queue.Entries
	for x.next < len(entries) && (!isModel(entries[x.next]) || x.solve.isDone(entries[x.next])) {
		x.next++
	}
	return x.tools.Solving && x.next < len(entries) && x.time.isWithinForSeeds(x.time.earned(minExhaustShare, maxExhaustShare))
}

func (x *exhaust) Run(*schedule.Turn) error {
	defer x.time.measure()()
	t, e := x.tools, x.tools.Queue.Entries[x.next]
	turn := &schedule.Turn{Entry: e, Arm: t.Arm(sieve.Usual)}
	if e.Root == nil && x.surveyor.lacks(e) {
		return x.surveyor.survey(e, turn.Arm)
	}
	return x.solve.goOn(turn, t.deadlineAfter(seedSlice))
}

// flipsOf returns the flips of the first bytes that matter in a binary entry, the lowest bits first. Colouring has changed the others.
func flipsOf(e *queue.Entry, coloured []byte) (flips []attempt) {
	var places []int
	for at := 0; !e.Text && at < min(len(e.Data), len(coloured)) && len(places) < maxFlipped; at++ {
		if e.Data[at] == coloured[at] {
			places = append(places, at)
		}
	}
	for bit := range 8 {
		for _, at := range places {
			flips = append(flips, attempt{Edit: mutate.Edit{At: at, Size: 1, With: []byte{e.Data[at] ^ 1<<bit}}, delay: delayClosed})
		}
	}
	return flips
}
