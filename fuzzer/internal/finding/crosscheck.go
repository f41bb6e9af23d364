package finding

import (
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
)

// Checks come ever more rarely: one part in checkParts of the runs so far apart, within these bounds.
const (
	checkParts                  = 4
	leastCheckGap, mostCheckGap = 500, 20_000
	toleratedDifferences        = 3
)

// CrossCheck compares runs of the snapshot with the same in a fresh process.
type CrossCheck struct {
	runs        *runner.Meter
	next        uint64
	differences int
	Agreed      uint64
}

// NewCrossCheck returns one whose first check is due.
func NewCrossCheck(runs *runner.Meter) *CrossCheck { return &CrossCheck{runs: runs} }

// Due reports whether it is time for a check, and then not again until the next.
func (c *CrossCheck) Due() bool {
	runs := c.runs.Runs()
	if runs < c.next {
		return false
	}
	c.next = runs + min(max(runs/checkParts, leastCheckGap), mostCheckGap)
	return true
}

// Failed reports whether the snapshot keeps differing.
func (c *CrossCheck) Failed() bool { return c.differences >= toleratedDifferences }

// Compare runs an input both ways. A difference counts only if each executor agrees with itself: some programs are random.
func (c *CrossCheck) Compare(input []byte, arm uint32) error {
	type ending struct {
		status, code uint32
		reached      bool
	}
	first := map[bool]ending{}
	for _, fresh := range []bool{false, true, false, true, true} {
		r, err := c.runs.Check(input, runner.Options{Arm: arm, Fresh: fresh})
		if err != nil || !r.Finished() || r.Slept > 0 {
			return err
		}
		now := ending{r.Status, r.Code, r.Reached()}
		if _, ran := first[fresh]; !ran {
			first[fresh] = now
		}
		if now != first[fresh] || len(first) == 2 && first[false] == first[true] {
			c.Agreed++
			return nil
		}
	}
	c.differences++
	return nil
}
