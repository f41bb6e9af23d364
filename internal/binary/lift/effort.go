package lift

import (
	"errors"
	"sync/atomic"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// effort bounds the work of one lift, in steps of about one decoded instruction.
//
// Much of the search repeats until nothing changes, and a file can be made so that each round finds
// one thing more. So every loop whose count the file decides pays here, and stops when nothing is left.
type effort struct{ left atomic.Int64 }

// Compiled code takes up to 20 steps a byte. Thousands of stubs in a row that nothing names,
// as in libGLdispatch, take 700. The least allowance lasts a few seconds.
const (
	leastSteps   = 1 << 26
	stepsPerByte = 2048 // of code
)

var errTangled = errors.New("has code too tangled to follow in the time that its size allows; " +
	"if it is obfuscated or packed, name the real program")

func (e *effort) allow(im *image.Image) {
	e.left.Store(leastSteps)
	for _, text := range im.Text {
		e.left.Add(stepsPerByte * int64(text.Size()))
	}
}

// spend reports whether the work may go on.
func (e *effort) spend(steps int) bool { return e.left.Add(-int64(steps)) >= 0 }

func (e *effort) exhausted() bool { return e.left.Load() < 0 }

// charge is spend for an explorer, which pays in batches so that the cores do not fight over the count.
func (e *explorer) charge(steps int) bool {
	const batch = 4096
	e.owed += steps
	if e.owed >= batch {
		e.pay()
	}
	return !e.effort.exhausted()
}

func (e *explorer) pay() {
	e.effort.spend(e.owed)
	e.owed = 0
}
