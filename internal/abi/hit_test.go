package abi

import (
	"slices"
	"testing"
)

func TestHitHasTheRuntimesLayout(t *testing.T) {
	hit := NewHit(0xabcdef, 0x40)
	if hit != 0xabcdef40 || hit.Counter() != 0xabcdef || hit.Bucket() != 0x40 {
		t.Errorf("%#x has counter %#x and bucket %#x", hit, hit.Counter(), hit.Bucket())
	}
}

func TestTraceYieldsItsHits(t *testing.T) {
	hits := []Hit{NewHit(7, 1), NewHit(3, 128)}
	trace := TraceOf(hits...)
	if got := slices.Collect(trace.Hits()); !slices.Equal(got, hits) {
		t.Errorf("got %v, want %v", got, hits)
	}
	if !trace.Has(3) || trace.Has(1) {
		t.Errorf("%v has counter 3: %v, and counter 1: %v", trace, trace.Has(3), trace.Has(1))
	}
}
