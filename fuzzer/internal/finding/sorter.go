package finding

import (
	"fmt"
	"hash/fnv"
	"math/bits"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	triesPerStack  = 3  // that are made at once, before a crash is taken for one that does not repeat
	stacksPerPlace = 24 // stale words on the stack make one crash look like many
	// waitingPerStack is how many crashes of one stack wait for a trial, and maxWaiting how many of any do.
	waitingPerStack, maxWaiting = 4, 256
)

// signature is the same for runs that look alike, as far as can be told without a trial.
type signature string

func signatureOf(parts ...any) signature {
	sum := fnv.New32a()
	fmt.Fprint(sum, parts...)
	return signature(fmt.Sprintf("%08x", sum.Sum32()))
}

// stack is the cheap description of a crash that the runtime gives.
type stack struct {
	places                [len(abi.Run{}.Places)]uint64
	status, code, handled uint32
	reached               bool
}

func stackOf(r *runner.Result) stack {
	return stack{r.Places, r.Status, r.Code, r.Handled, r.Reached()}
}

// place leaves out all but the innermost call, and the faulting instruction if that is in rewritten code.
// A wild jump may go anywhere.
func (s stack) place() stack {
	clear(s.places[2:])
	if s.places[0]>>abi.PlaceShift == 0 {
		s.places[0] = 0
	}
	return s
}

// history is what has come of the crashes with one stack.
type history struct {
	like    signature
	place   *placeHistory
	sent    int // for a trial at once
	waiting int
	repeats uint // since one was confirmed
	// uncounted is how many were neither tried nor saved. They are unconfirmed unless the stack turns out to be settled.
	uncounted int

	confirmed bool // one crashed the original
	recovered bool // the program provoked one, and went on
	outgrown  bool // one used more memory than the limit, which is filed as a hang
	doubted   bool // one did not repeat
}

// placeHistory is what has come of the crashes at one place, whatever their stack.
type placeHistory struct {
	stacks   int
	latest   *history             // which all beyond stacksPerPlace share
	counters map[abi.Counter]bool // that the crashes with a trial have hit
	outgrown bool                 // one used more memory than the limit
}

// isSettled reports whether more such crashes are taken for a known thing. After a false alarm, none is.
func (h *history) isSettled() bool {
	return h != nil && (h.confirmed || !h.doubted && (h.recovered || h.outgrown))
}

// priority says what becomes of a crash.
type priority int

const (
	dropped  priority = iota // it is only counted, if it is not a known thing
	repeated                 // it waits, in case its stack hides a second cause
	sampled                  // it waits behind others like it
	distinct                 // it waits before them, as it came another way
	soon                     // its stack has had few trials
	novel                    // it did what no other run has
)

func (p priority) waits() bool { return p == repeated || p == sampled || p == distinct }

// crashSorter picks, from up to millions of crashes, those that are worth a trial.
type crashSorter struct {
	isQueued func(abi.Counter) bool
	stacks   map[stack]*history
	places   map[stack]*placeHistory
	counters map[abi.Counter]bool // that a novel crash has hit
}

func newCrashSorter(isQueued func(abi.Counter) bool) crashSorter {
	return crashSorter{isQueued, map[stack]*history{}, map[stack]*placeHistory{}, map[abi.Counter]bool{}}
}

func (c *crashSorter) historyOf(r *runner.Result) *history {
	key := stackOf(r)
	if h := c.stacks[key]; h != nil {
		return h
	}
	place := c.places[key.place()]
	if place == nil {
		place = &placeHistory{counters: map[abi.Counter]bool{}}
		c.places[key.place()] = place
	}
	if place.stacks <= stacksPerPlace {
		place.stacks++
		place.latest = &history{like: signatureOf(key.place()), place: place}
		c.stacks[key] = place.latest
	}
	return place.latest
}

// sort gives a crash its priority. room says whether one more may wait.
func (c *crashSorter) sort(r *runner.Result, h *history, room bool) priority {
	p := c.rank(r, h, room)
	switch p {
	case dropped:
		h.uncounted++
		return p
	case repeated, sampled, distinct:
		h.waiting++
	case soon, novel:
		h.sent++
	}
	for hit := range r.Trace.Hits() {
		h.place.counters[hit.Counter()] = true
		if p == novel && !c.isQueued(hit.Counter()) {
			c.counters[hit.Counter()] = true
		}
	}
	return p
}

func (c *crashSorter) rank(r *runner.Result, h *history, room bool) priority {
	// Two checks may share their way to abort, but each has a branch of its own, which only crashes take.
	onlyHere := func(counter abi.Counter) bool { return !c.isQueued(counter) && !c.counters[counter] }
	newToPlace := func(counter abi.Counter) bool { return !h.place.counters[counter] }
	switch {
	case isGiven(r) || hitsAny(r, onlyHere):
		return novel
	case h.confirmed:
		// Two checks may even share their branch. Trying ever more rarely costs a few trials for each stack.
		h.repeats++
		if room && bits.OnesCount(h.repeats) == 1 {
			return repeated
		}
		return dropped
	case h.sent < triesPerStack:
		return soon
	case room && hitsAny(r, newToPlace):
		return distinct
	case h.recovered && !h.doubted:
		return dropped
	case room && h.waiting < waitingPerStack:
		return sampled
	}
	return dropped
}

func hitsAny(r *runner.Result, wanted func(abi.Counter) bool) bool {
	for hit := range r.Trace.Hits() {
		if wanted(hit.Counter()) {
			return true
		}
	}
	return false
}

// takeUncounted returns how many crashes were dropped although their stack is not settled.
func (c *crashSorter) takeUncounted() int {
	count := 0
	for _, h := range c.stacks {
		if !h.isSettled() {
			count += h.uncounted
		}
		h.uncounted = 0
	}
	return count
}
