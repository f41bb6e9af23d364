package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	repairBatch  = 24  // inputs, each of which costs a few runs
	repairRounds = 4   // for checksums inside checksums
	repairPlaces = 4   // at which one stored value is tried
	roomToGrow   = 256 // bytes, beside as many again as the entry has
)

// tryRepaired is try for the mutants of an entry that has checksums.
func (t *Tools) tryRepaired(m mutants) (int, error) {
	inputs, err := t.repairAll(m)
	if err != nil {
		return 0, err
	}
	m.next = runner.Each(inputs...)
	return t.try(m)
}

func (t *Tools) repairAll(m mutants) ([][]byte, error) {
	e := m.from.Parent
	defer t.logging(e.Checksums)()
	var inputs [][]byte
	for range m.count {
		buffer := make([]byte, 0, min(2*len(e.Data)+roomToGrow, t.MaxLen))
		input, err := t.repair(m.next(buffer), m.arm)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// repair returns the input with the checksums that it fails put right, as far as they can be.
// Their comparisons must be logging.
func (t *Tools) repair(input []byte, arm uint32) ([]byte, error) {
	log, err := t.logOf(input, arm)
	for round := 0; err == nil && round < repairRounds && passed(log) < len(log); round++ {
		var better []byte
		better, log, err = t.repairFirst(input, arm, log)
		if better == nil {
			break
		}
		input = better
	}
	return input, err
}

// repairFirst returns an input that passes more checksums than a log shows, and its own log, or nil.
func (t *Tools) repairFirst(input []byte, arm uint32, log []abi.Compare) ([]byte, []abi.Compare, error) {
	failed := &log[passed(log)]
	ways := bothWays(failed, abi.OperandSize)
	finder := mutate.NewFinder(t.Mutator.Rand, input)
	edits := slices.Concat(storedAt(finder, ways[0], failed.Size), storedAt(finder, ways[1], failed.Size))
	for _, edit := range edits[:min(len(edits), repairPlaces)] {
		edited := edit.Apply(make([]byte, 0, min(len(input)+abi.OperandSize, t.MaxLen)), input)
		after, err := t.logOf(edited, arm)
		if err != nil {
			return nil, nil, err
		}
		if passed(after) > passed(log) {
			return edited, after, nil
		}
	}
	return nil, nil, nil
}

// passed counts the records of a log before the first that fails.
func passed(log []abi.Compare) int {
	for i := range log {
		if differ(&log[i]) {
			return i
		}
	}
	return len(log)
}
