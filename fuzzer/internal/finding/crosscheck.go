package finding

import (
	"fmt"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
)

// Checks come ever more rarely: one part in checkParts of the runs so far apart, within these bounds.
const (
	checkParts                  = 4
	leastCheckGap, mostCheckGap = 500, 20_000
	toleratedDifferences        = 3
)

// CrossCheck compares mutants' runs in the snapshot with the same in a fresh process.
type CrossCheck struct {
	examiner    *Examiner
	next        uint64
	differences int
	agreed      uint64
}

// NewCrossCheck returns one whose first check is due. It gives the examiner the crashes and hangs of either side.
func NewCrossCheck(x *Examiner) *CrossCheck { return &CrossCheck{examiner: x} }

// Due reports whether it is time for a check, and then not again until the next.
func (c *CrossCheck) Due() bool {
	runs := c.examiner.config.Runs.Runs()
	if runs < c.next {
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

// Compare runs an input both ways.
// A difference counts only if each executor agrees with itself: some programs are random.
func (c *CrossCheck) Compare(input []byte, o runner.Options) error {
	_, err := c.compare(input, o)
	return err
}

func (c *CrossCheck) compare(input []byte, o runner.Options) (*difference, error) {
	type ending struct {
		end     end
		reached bool
	}
	first := map[bool]ending{}
	o.Trace = true
	for _, o.Fresh = range []bool{false, true, false, true, true} {
		r, err := c.examiner.config.Runs.Check(input, o)
		if err != nil {
			return nil, err
		}
		c.examiner.Examine(r)
		now := ending{endOf(r), r.Reached()}
		if now.end == timesOut || r.Slept > 0 { // time is not the same in the two
			return nil, nil
		}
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
