package abi

import "iter"

// Counter is an index of the coverage map.
type Counter uint32

// Hit says that a run counted in a counter, and in which bucket the count fell.
type Hit uint32

const bucketBits = 8

// NewHit puts a counter and a bucket together, as the runtime does.
func NewHit(counter Counter, bucket byte) Hit { return Hit(counter)<<bucketBits | Hit(bucket) }

// Counter returns the counter that was hit.
func (h Hit) Counter() Counter { return Counter(h >> bucketBits) }

// Bucket has one bit set, for a count of 1, 2, 3, 4–7, 8–15, 16–31, 32–127 or more.
func (h Hit) Bucket() byte { return byte(h) }

// Trace holds the hits of one run. Its elements are plain words, because corpus.Entry.Trace is.
type Trace []uint32

// TraceOf makes a trace of some hits.
func TraceOf(hits ...Hit) Trace {
	trace := make(Trace, len(hits))
	for i, hit := range hits {
		trace[i] = uint32(hit)
	}
	return trace
}

// Hits yields the hits in order.
func (t Trace) Hits() iter.Seq[Hit] {
	return func(yield func(Hit) bool) {
		for _, word := range t {
			if !yield(Hit(word)) {
				return
			}
		}
	}
}

// Has reports whether a counter was hit.
func (t Trace) Has(counter Counter) bool {
	for hit := range t.Hits() {
		if hit.Counter() == counter {
			return true
		}
	}
	return false
}
