package sieve

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// tripwires says, for each block, which sets do not allow it.
type tripwires struct {
	sets    []byte // by block: abi.Arm bits
	widened []bool // by block: a run that reached a target passed through it, whatever the analysis says
	// onlyObserved counts the blocks that the sound set allows and the observed set does not.
	onlyObserved int
}

func newTripwires(blocks int) tripwires {
	return tripwires{sets: make([]byte, blocks), widened: make([]bool, blocks)}
}

// put returns the sets that the block had.
func (t *tripwires) put(n cfg.Node, sets byte) (old byte) {
	const both = abi.ArmObserved | abi.ArmSound
	old = t.sets[n]
	t.sets[n] = sets
	if old&both == abi.ArmObserved {
		t.onlyObserved--
	}
	if sets&both == abi.ArmObserved {
		t.onlyObserved++
	}
	return old
}

// widen reports whether the block is new to that.
func (t *tripwires) widen(n cfg.Node) bool {
	fresh := !t.widened[n]
	t.widened[n] = true
	return fresh
}
