package stage

import "github.com/sieverw/sieverw/internal/abi"

// counterSet tells fast whether a counter is in it.
type counterSet struct {
	bits []uint64
	size int
}

func counterSetOf(trace abi.Trace) counterSet {
	set := counterSet{size: len(trace)}
	for hit := range trace.Hits() {
		if word := int(hit.Counter() / 64); word >= len(set.bits) {
			set.bits = append(set.bits, make([]uint64, word+1-len(set.bits))...)
		}
		set.bits[hit.Counter()/64] |= 1 << (hit.Counter() % 64)
	}
	return set
}

func (s counterSet) has(counter abi.Counter) bool {
	return int(counter/64) < len(s.bits) && s.bits[counter/64]>>(counter%64)&1 != 0
}

func (s counterSet) countIn(trace abi.Trace) (count int) {
	for hit := range trace.Hits() {
		if s.has(hit.Counter()) {
			count++
		}
	}
	return count
}
