package control

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/callee"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// sizeOf is a program that calls malloc with what a function makes of its input, and takes an edge by that too.
func sizeOf(program func(input []byte) (size uint64, edge abi.Counter)) Runner {
	return func(count int, write func([]byte, int) []byte) (runs []Run, _ error) {
		for i := range count {
			size, edge := program(write(make([]byte, 0, 512), i))
			c := abi.Compare{Site: ofValue}
			binary.LittleEndian.PutUint64(c.A[:], size)
			runs = append(runs, Run{abi.TraceOf(abi.NewHit(abi.OwnCounters+edge, 1)), []abi.Compare{c}})
		}
		return runs, nil
	}
}

func TestProbeTellsControlFromChoiceAndFromNoise(t *testing.T) {
	clock := uint64(0)
	for name, c := range map[string]struct {
		program func([]byte) (uint64, abi.Counter)
		want    bool
	}{
		"a constant": {func([]byte) (uint64, abi.Counter) { return 8, 0 }, false},
		"a byte":     {func(in []byte) (uint64, abi.Counter) { return uint64(in[2]), 0 }, true},
		"the length": {func(in []byte) (uint64, abi.Counter) { return uint64(len(in)), 0 }, true},
		"a clock": {func([]byte) (uint64, abi.Counter) {
			clock++
			return clock, 0
		}, false},
		"one of two callers": {func(in []byte) (uint64, abi.Counter) { return 8 + uint64(in[0]&1), abi.Counter(in[0] & 1) }, false},
		"bytes that later code tests": {func(in []byte) (uint64, abi.Counter) {
			return uint64(binary.LittleEndian.Uint16(in)), abi.Counter(in[0]) + abi.Counter(in[1])
		}, true},
	} {
		w := NewWatch(nil, target.Target{Callee: "malloc", Places: make([]target.Place, 1)})
		found, err := w.Probe([]byte("abcd"), 64, sizeOf(c.program))
		if err != nil || found.Controlled == nil || slices.Equal(found.Controlled, []Argument{{1, callee.Size}}) != c.want {
			t.Errorf("%s: %v, %v", name, found.Controlled, err)
		}
	}
}
