package executor

import (
	"slices"
	"sync/atomic"

	"github.com/sieverw/sieverw/internal/abi"
)

// batchBytes keeps a batch's inputs in the processor's cache.
const batchBytes = 128 << 10

// batch gathers inputs, and keeps its own record of where they lie, since the program can change the shared one.
type batch struct {
	room    []byte // in shared memory
	maxLen  int
	spans   []span
	used    int // bytes of room
	results []abi.Run
}

type span struct{ offset, size uint32 }

func newBatch(room []byte, maxLen int) *batch {
	return &batch{room: room, maxLen: maxLen, results: make([]abi.Run, abi.MaxBatch)}
}

func (b *batch) buffer() []byte { return b.room[b.used : b.used : b.used+b.maxLen] }

func (b *batch) commit(size int) {
	b.spans = append(b.spans, span{uint32(b.used), uint32(size)})
	b.used += size
}

func (b *batch) full() bool { return len(b.spans) == abi.MaxBatch || b.used > batchBytes }

func (b *batch) empty() bool { return len(b.spans) == 0 }

func (b *batch) input(index int) []byte { return b.room[b.spans[index].offset:][:b.spans[index].size] }

func (b *batch) keepFirst() { b.spans = b.spans[:1] }

func (b *batch) clear() { b.spans, b.used = b.spans[:0], 0 }

func (b *batch) post(c *abi.Control) {
	for i, s := range b.spans {
		run := &c.Runs[i]
		run.Offset, run.Size, run.Status = s.offset, s.size, abi.StatusRunning
	}
	c.Count, c.Done = uint32(len(b.spans)), 0
}

// finished returns the results of a batch that was cut short, without those that would have to be repeated.
func (b *batch) finished(c *abi.Control) []abi.Run {
	if atomic.LoadUint32(&c.Done) == 0 {
		return nil
	}
	runs := b.collect(c, abi.Run{Status: abi.StatusUnsupported})
	return slices.DeleteFunc(runs, func(run abi.Run) bool { return run.Status == abi.StatusUnsupported })
}

// collect copies the results out of shared memory. There is at least one, and the last is the first that makes
// no sense, which gets the status and code of spoilt. A count of finished runs that is too low only costs runs.
func (b *batch) collect(c *abi.Control, spoilt abi.Run) []abi.Run {
	count := min(max(int(c.Done), 1), len(b.spans))
	copy(b.results, c.Runs[:count])
	for i, s := range b.spans[:count] {
		run := &b.results[i]
		if run.Offset != s.offset || run.Size != s.size || run.Status > abi.StatusUnsupported || run.Slept > abi.MaxSlept {
			*run = abi.Run{Offset: s.offset, Size: s.size, Status: spoilt.Status, Code: spoilt.Code, Detail: spoilt.Detail}
			return b.results[:i+1]
		}
	}
	return b.results[:count]
}
