package finding

import (
	"fmt"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
)

// Checks come ever more rarely: one part in checkParts of the runs so far apart, within these bounds.
const (
	checkParts                  = 4
	leastCheckGap, mostCheckGap = 500, 20_000
	toleratedDifferences        = 3
	// checkCredit lets the first ones come early.
	checkCredit = 50 * time.Millisecond
)

// CrossCheck compares mutants' runs in the snapshot with the same in a fresh process.
type CrossCheck struct {
	examiner    *Examiner
	time        allowance
	next        uint64
	differences int
	agreed      uint64
}

// NewCrossCheck returns one whose first check is due. It gives the examiner the crashes and hangs of either side.
func NewCrossCheck(x *Examiner) *CrossCheck {
	return &CrossCheck{examiner: x, time: allowance{pace: x.config.Pace, share: checkShare, idleShare: checkShare, credit: checkCredit}}
}

// Due reports whether it is time for a check, and then not again until the next.
func (c *CrossCheck) Due() bool {
	runs := c.examiner.config.Runs.Runs()
	if runs < c.next || !c.examiner.patient.isFree() || !c.time.inSlice()() {
		return false
	}
	c.next = runs + min(max(runs/checkParts, leastCheckGap), mostCheckGap)
	return true
}

// Agreed returns how many checks found no difference.
func (c *CrossCheck) Agreed() uint64 { return c.agreed }

// differs counts a difference, which may have been found elsewhere.
func (c *CrossCheck) differs() { c.differences++ }

// condemn has the snapshot fail at once.
func (c *CrossCheck) condemn() { c.differences = toleratedDifferences }

// Failed reports whether the snapshot keeps differing.
func (c *CrossCheck) Failed() bool { return c.differences >= toleratedDifferences }

// Compare runs an input both ways, with no tripwires. If the ends differ it looks closer.
func (c *CrossCheck) Compare(input []byte, from queue.Origin) error {
	x := c.examiner
	own, err := x.config.Runs.Check(input, runner.Options{From: from, Trace: true})
	if err != nil {
		return err
	}
	x.Examine(own)
	if isTimed(own) {
		return nil
	}
	timeout := x.config.Runs.Limits.Run
	return x.patient.hear(func(at Room) verdict {
		fresh, err := at.runFresh(own, timeout)
		if err != nil {
			return failed(err)
		}
		return func() error {
			if likenessOf(fresh) == likenessOf(own) {
				c.agreed++
				return nil
			}
			x.Examine(fresh)
			_, err := c.compare(input, runner.Options{From: from})
			return err
		}
	}, &c.time)
}

// likeness is what must be the same in the two executors.
type likeness struct {
	end     end
	reached bool
}

func likenessOf(r *runner.Result) likeness { return likeness{endOf(r), r.Reached()} }

// isTimed reports whether a run depends on time, which is not the same in the two.
func isTimed(r *runner.Result) bool { return endOf(r) == timesOut || r.Slept > 0 }

// compare counts a difference only if each executor agrees with itself: some programs are random.
func (c *CrossCheck) compare(input []byte, o runner.Options) (*difference, error) {
	first := map[bool]likeness{}
	o.Trace = true
	for _, o.Fresh = range []bool{false, true, false, true, true} {
		r, err := c.examiner.config.Runs.Check(input, o)
		if err != nil {
			return nil, err
		}
		c.examiner.Examine(r)
		if isTimed(r) {
			return nil, nil
		}
		now := likenessOf(r)
		if _, ran := first[o.Fresh]; !ran {
			first[o.Fresh] = now
		}
		if now != first[o.Fresh] || len(first) == 2 && first[false] == first[true] {
			c.agreed++
			return nil, nil
		}
	}
	c.differs()
	const words = "a fresh copy of the program %s, and in the snapshot it %s, or reaches other targets; --executor fork is exact"
	return &difference{fmt.Sprintf(words, first[true].end, first[false].end), true}, nil
}
