package stage

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const seed = "abcdefgh12345 ijklmnopqrstuvwxyz"

// padded lets a program read past the end of its input.
func padded(input []byte) []byte { return slices.Concat(input, make([]byte, 64)) }

func number(input []byte) uint64 { return uint64(binary.LittleEndian.Uint32(padded(input)[4:])) }

func TestSolvePassesComparisons(t *testing.T) {
	for name, c := range map[string]struct {
		site   hooks.Comparison
		passes func([]byte, *fake.Run) bool
	}{
		"little-endian": {hooks.Comparison{Constant: true}, func(in []byte, run *fake.Run) bool {
			return run.Equal(0, 4, number(in), 0xdeadbeef)
		}},
		"big-endian, on the right": {hooks.Comparison{}, func(in []byte, run *fake.Run) bool {
			return run.Equal(0, 8, 0x1122334455667788, binary.BigEndian.Uint64(padded(in)[16:]))
		}},
		"decimal": {hooks.Comparison{Constant: true}, func(in []byte, run *fake.Run) bool {
			var value uint64
			_, _ = fmt.Sscanf(string(padded(in)[8:]), "%d", &value)
			return run.Equal(0, 4, value, 987654321)
		}},
		"just above a bound": {hooks.Comparison{Constant: true, Ordered: true}, func(in []byte, run *fake.Run) bool {
			run.Equal(0, 4, number(in), 0x10203040)
			return number(in) == 0x10203041
		}},
		"a case after a bias": {hooks.Comparison{Constant: true, Cases: true, Bias: 0x500000}, func(in []byte, run *fake.Run) bool {
			run.Equal(0, 4, number(in)-0x500000, 20)
			return number(in) == 0x500007
		}},
		"a string": {hooks.Comparison{}, func(in []byte, run *fake.Run) bool {
			return run.HasPrefix(0, padded(in)[14:], "Content-Type")
		}},
		"a word, byte by byte": {hooks.Comparison{}, func(in []byte, run *fake.Run) bool {
			for i, want := range []byte("abracadabra") {
				run.Hit(marked)
				if !run.Equal(0, 1, uint64(padded(in)[i]), uint64(want)) {
					return false
				}
			}
			return true
		}},
	} {
		b := newBench(t, seed, func(in []byte, run *fake.Run) {
			if c.passes(in, run) {
				run.Hit(goal)
			}
		}, c.site)
		b.solve()
		if len(b.found) == 0 || b.runner.Ran > 200 || len(b.runner.Plan.Hooks) > 0 {
			t.Errorf("%s: passed %d times in %d runs, leaving the hooks %v", name, len(b.found), b.runner.Ran, b.runner.Plan.Hooks)
		}
	}
}

func TestSolveLearnsComparedWords(t *testing.T) {
	b := newBench(
		t,
		seed,
		func(in []byte, run *fake.Run) { run.HasPrefix(0, []byte("not from the input"), "keyword") },
		hooks.Comparison{},
	)
	b.solve()
	if !slices.Contains(b.learned, "keyword") {
		t.Errorf("learned %q", b.learned)
	}
}

func TestAimSolvesEachObstacleOnce(t *testing.T) {
	b := newBench(t, seed, func(in []byte, run *fake.Run) {
		if run.Equal(0, 4, number(in), 0xdeadbeef) {
			run.Hit(goal)
		}
	}, hooks.Comparison{Constant: true})
	a, turn := newAim(b.tools, newSolver(b.tools)), b.turnAt(start)
	b.check(a.Run(turn))
	if len(b.found) != 1 || b.runner.Ran > 4 || a.Wants(turn) || !a.Wants(b.turnAt(marked)) {
		t.Errorf("passed %d times in %d runs; wanted again: %v", len(b.found), b.runner.Ran, a.Wants(turn))
	}
}

// A log lies in memory that the program can write, so no count in it may be believed.
func TestCasesAreBoundedWhateverTheLogSays(t *testing.T) {
	b := newBench(t, seed, func([]byte, *fake.Run) {}, hooks.Comparison{Constant: true, Cases: true})
	for _, last := range []uint64{math.MaxUint32, math.MaxUint64} {
		c := abi.Compare{Size: 8}
		copy(c.A[:8], seed)
		binary.LittleEndian.PutUint64(c.B[:], last)
		if got, err := newSolver(b.tools).attemptsFor(b.entry, []byte(seed), 0, []abi.Compare{c}); len(got) != hooks.MaxCase+1 || err != nil {
			t.Errorf("a last case of %#x gave %d attempts, and %v", last, len(got), err)
		}
	}
}

func TestDamagedRecordsAreDropped(t *testing.T) {
	b := newBench(t, seed, func(_ []byte, run *fake.Run) {
		run.Result.Log = []abi.Compare{{Site: 1}, {Size: 9}, {Length: abi.OperandSize + 1}, {Size: 8}}
	}, hooks.Comparison{})
	if log, err := b.tools.logOf(nil, 0); len(log) != 1 || err != nil {
		t.Errorf("kept %v, %v", log, err)
	}
}

func TestInlinedStringsAreJoined(t *testing.T) {
	b := newBench(t, seed, func([]byte, *fake.Run) {}, hooks.Comparison{}, hooks.Comparison{})
	log := []abi.Compare{{Site: 0, Size: 8}, {Site: 1, Size: 4}}
	copy(log[0].B[:], "Transfer")
	copy(log[1].B[:], "-Enc")
	joined := slices.ContainsFunc(newSolver(b.tools).inlinedStrings(log), func(c abi.Compare) bool {
		return bytes.HasPrefix(c.B[:], []byte("Transfer-Enc\x00"))
	})
	if !joined {
		t.Error("the two halves were not joined")
	}
}

func TestTheNearestObstacleComesFirst(t *testing.T) {
	closest, open, closed := urgency{open: true, closest: true}, urgency{open: true}, urgency{}
	delays := []int{closest.delay(9), open.delay(0), open.delay(9), closed.delay(0), closed.delay(1)}
	if !slices.IsSorted(delays) || closed.allows(closedTries) || open.allows(openTries) || !closest.allows(math.MaxUint8) {
		t.Errorf("delays %v", delays)
	}
}

func TestAKeyThatIsAllOverTheInputIsLocatedFirst(t *testing.T) {
	b := newBench(t, strings.Repeat("\x01\x00", 60), func(in []byte, run *fake.Run) {
		for key := uint64(30000); key < 30020; key++ {
			if run.Equal(0, 2, uint64(binary.LittleEndian.Uint16(padded(in)[74:])), key) && key == 30017 {
				run.Hit(goal)
			}
		}
	}, hooks.Comparison{})
	b.check(newAim(b.tools, newSolver(b.tools)).Run(b.turnAt(start)))
	if len(b.found) != 1 || b.runner.Ran > 60+2*20+keyTries+5 { // each place, and each key in both byte orders
		t.Errorf("passed %d times in %d runs", len(b.found), b.runner.Ran)
	}
}
