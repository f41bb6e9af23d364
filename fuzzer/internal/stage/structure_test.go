package stage

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// readBoxes takes an offset to an end mark, and then three boxes, one inside the other. It returns the size of the innermost.
func readBoxes(in []byte, run *fake.Run) (size uint64, ok bool) {
	end, wrong := int(binary.LittleEndian.Uint32(padded(in))), 0
	if end > len(in) || string(in[end:]) != "END" {
		return 0, false
	}
	run.Hit(marked)
	for at := 4; at < 16; at += 4 {
		size = uint64(binary.LittleEndian.Uint32(padded(in)[at:]))
		wrong |= at + 4 + int(size) - end
	}
	if wrong == 0 {
		run.Hit(other)
	}
	return size, wrong == 0
}

const boxes = "\x14\x00\x00\x00" + "\x0c\x00\x00\x00" + "\x08\x00\x00\x00" + "\x04\x00\x00\x00" + "textEND"

func TestLengthsAndOffsetsFollowASolvedLength(t *testing.T) {
	for _, structure := range []bool{true, false} {
		b := newBench(t, boxes, func(in []byte, run *fake.Run) {
			if size, ok := readBoxes(in, run); ok && run.Equal(0, 4, size, 37) {
				run.Hit(goal)
			}
		}, hooks.Comparison{Constant: true})
		if structure {
			b.check(newSurveyor(b.tools).Run(b.turn()))
		}
		b.solve()
		if len(b.found) > 0 != structure || structure && !slices.Contains(b.entry.Layout, mutate.Field{Size: 4, Unit: 1}) {
			t.Errorf("with structure %v: passed %d times, with the layout %+v", structure, len(b.found), b.entry.Layout)
		}
	}
}

func TestSweepTriesEachTokenOnceInEachKindOfSlot(t *testing.T) {
	b := newBench(t, "x = first(1);", func(in []byte, run *fake.Run) {
		if bytes.Contains(in, []byte("= third(")) {
			run.Hit(goal)
		}
	})
	b.tokens, b.entry.Fresh = bytes.Fields([]byte("second third fourth")), []cfg.Node{1}
	b.entry.Index, b.entry.Root, b.entry.Accepted = 1, &queue.Entry{}, false
	s, before := newSweep(b.tools), b.runner.Ran
	b.check(s.Run(b.turn()))
	if ran := b.runner.Ran - before; len(b.found) != 1 || ran != 3*len(b.tokens) || s.Wants(b.turn()) {
		t.Errorf("passed %d times in %d runs", len(b.found), ran)
	}
	twin := *b.entry
	b.entry, before = &twin, b.runner.Ran
	b.check(s.Run(b.turn()))
	if b.runner.Ran != before {
		t.Errorf("an entry with the same slots cost %d runs", b.runner.Ran-before)
	}
}

func TestInferencePassesAllPartsOfAnInlinedComparisonAtOnce(t *testing.T) {
	b := newBench(t, strings.Repeat("\x00", 40), func(in []byte, run *fake.Run) {
		first := run.Equal(0, 4, number(in)^0x55555555, 0x11223344)
		if second := run.Equal(1, 4, number(padded(in)[20:])>>4, 0x556677); first && second {
			run.Hit(goal)
		}
	}, hooks.Comparison{Constant: true}, hooks.Comparison{Constant: true})
	b.check(newInference(b.tools).Run(b.turnAt(start)))
	if len(b.found) != 1 || !slices.Contains(b.entry.Hot, 24) || b.tools.Motion.Verdict(cfg.Node(start)) != motion.Moves {
		t.Errorf("passed %d times; the hot places are %v", len(b.found), b.entry.Hot)
	}
}

func TestStrainFindsAZeroDivisorAndAnExtremeSize(t *testing.T) {
	for kind, breaks := range map[hooks.Kind]func(uint64) bool{
		hooks.Divisor: func(value uint64) bool { return value == 0 },
		hooks.Extent:  func(value uint64) bool { return value >= 0x7fffff00 },
	} {
		b := newBench(t, strings.Repeat("\x00", 40), func(in []byte, run *fake.Run) {
			value := (number(in)*7 + 0x12345) & 0x7fffffff
			run.Equal(0, 4, value, 0)
			if breaks(value) {
				run.Hit(goal)
			}
		}, hooks.Comparison{Constant: true, Kind: kind})
		b.tools.Breaking = oneTarget{cfg.Node(other), cfg.Node(start)}
		s := newStrain(b.tools)
		b.check(s.Run(b.turn()))
		if len(b.found) == 0 || s.Wants(b.turn()) {
			t.Errorf("kind %d: it never broke in %d runs", kind, b.runner.Ran)
		}
	}
}

// oneTarget is in every trace, and has these blocks around it.
type oneTarget []cfg.Node

func (oneTarget) In(abi.Trace) []int        { return []int{0} }
func (t oneTarget) Around([]int) []cfg.Node { return slices.Clone(t) }

func TestWatchingTellsWhatTheInputMoves(t *testing.T) {
	for want, operand := range map[motion.Verdict]func([]byte) uint64{motion.Fixed: func([]byte) uint64 { return 0 }, motion.Moves: number} {
		b := newBench(t, seed, func(in []byte, run *fake.Run) { run.Equal(0, 4, operand(in), 1) }, hooks.Comparison{Kind: hooks.Zero})
		w := newWatch(b.tools)
		b.tools.Motion.Doubt(motion.Doubt{Branch: cfg.Node(start), Counter: start})
		for w.Wants(b.turn()) {
			b.check(w.Run(b.turn()))
		}
		if got := b.tools.Motion.Verdict(cfg.Node(start)); got != want {
			t.Errorf("the verdict is %d, want %d", got, want)
		}
	}
}

func TestASeedIsSweptWithCallsOfTheTokensNearATarget(t *testing.T) {
	b := newBench(t, "x + 1", func(in []byte, run *fake.Run) {
		if string(in) == "x + pow(1,1)" {
			run.Hit(goal)
		}
	})
	b.tokens = [][]byte{[]byte("pow")}
	s := newSeedSweep(newSweep(b.tools))
	b.aside(s)
	if len(b.found) != 1 || s.Wants(b.turn()) {
		t.Errorf("passed %d times", len(b.found))
	}
}

func TestAMagicNumberGoesOnRightAfterTheLastChange(t *testing.T) {
	b := newBench(t, "MAGI"+strings.Repeat("\x00", 2000), func(in []byte, run *fake.Run) {
		if run.Equal(0, 4, number(in), 0x1c27) {
			run.Hit(goal)
		}
	}, hooks.Comparison{Constant: true})
	b.entry.Depth, b.entry.Change, b.entry.Fresh = 1, mutate.Span{End: 4}, []cfg.Node{cfg.Node(start)}
	b.check(newAim(b.tools, newSolver(b.tools)).Run(b.turn()))
	if len(b.found) != 1 {
		t.Errorf("passed %d times in %d runs", len(b.found), b.runner.Ran)
	}
}

func TestAFieldThatIsCheckedTwiceHasAKey(t *testing.T) {
	const later abi.Counter = 5
	b := newBench(t, seed, func(in []byte, run *fake.Run) {
		if number(in) == 0x11223344 { // this kind needs more, and is refused
			run.Hit(marked)
			return
		}
		run.Hit(later)
		run.Equal(0, 4, number(in), 0x11223344)
	}, hooks.Comparison{Constant: true})
	b.comparisons[0].Node = cfg.Node(later)
	b.check(newAim(b.tools, newSolver(b.tools)).Run(b.turnAt(later)))
	if !slices.Equal(slices.Compact(b.keys), []abi.Counter{marked}) {
		t.Errorf("the keys are %v", b.keys)
	}
}

func TestSweepTriesTheWordsThatNewCodeUses(t *testing.T) {
	b := newBench(t, "doctype a name", func(in []byte, run *fake.Run) {
		if string(in) == "doctype a SYSTEM" {
			run.Hit(goal)
		}
	})
	b.entry.Fresh, b.used = []cfg.Node{cfg.Node(start)}, [][]byte{[]byte("SYSTEM")}
	b.check(newSweep(b.tools).Run(b.turn()))
	if len(b.found) != 1 {
		t.Errorf("%d finds in %d runs", len(b.found), b.runner.Ran)
	}
}

func TestANewObstacleIsTriedOnTheSeedFirst(t *testing.T) {
	b := newBench(t, seed, func(in []byte, run *fake.Run) {
		if run.Equal(0, 4, number(in), 0x11223344) {
			run.Hit(goal)
		}
	}, hooks.Comparison{Constant: true})
	turn := b.turnAt(start)
	turn.Entry = &queue.Entry{Entry: corpus.Entry{Data: []byte(seed[:8]), Trace: b.entry.Trace}}
	b.tools.Queue.Add(turn.Entry, queue.Origin{Parent: b.entry})
	b.check(newAim(b.tools, newSolver(b.tools)).Run(turn))
	if len(b.found) != 1 || len(b.found[0].Input) != len(seed) {
		t.Errorf("found %v", b.found)
	}
}
