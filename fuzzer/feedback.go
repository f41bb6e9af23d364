package fuzzer

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// review asks three questions of each run: what did it show of the graph, is it a finding, and is it worth keeping.
func (w *worker) review(results ...*result) error {
	changed, err := w.absorbEdges()
	for _, r := range results {
		if err == nil && r.Status == abi.StatusUnsupported {
			r, err = w.repeatInFork(r)
			if changed = true; err == nil {
				_, err = w.absorbEdges()
			}
		}
		if err == nil {
			err = w.reviewOne(r, changed && r.Facts&abi.FactLogged != 0)
		}
	}
	return err
}

// repeatInFork gives the fork server an input that the snapshot could not take. It counts as the same run.
func (w *worker) repeatInFork(r *result) (*result, error) {
	o := w.options(r.arm)
	o.Fresh, o.Timeout = true, o.Timeout+time.Duration(r.Slept)*time.Millisecond
	run, err := w.executor.RunOne(r.input, o)
	if err != nil {
		return nil, err
	}
	repeated := w.take(run, r.input, r.arm, r.origin)
	if repeated.Handled == 0 && repeated.Status == abi.StatusExited {
		repeated.Handled, repeated.Places = r.Handled, r.Places
	}
	if w.forkRuns++; repeated.Status == abi.StatusTripped {
		w.trippedRuns++
	}
	w.forkReason = executor.Explain(&r.Run)
	return repeated, nil
}

func (w *worker) reviewOne(r *result, newEdge bool) (err error) {
	if newEdge && r.Status == abi.StatusTripped || r.Status <= abi.StatusTripped && r.trace == nil && (newEdge || w.setsRecord(&r.Run)) {
		// The edge may have opened the tripwire that ended the run.
		for again := true; again; {
			if r, err = w.traceOne(r.input, r.arm, r.origin); err != nil {
				return err
			} else if again, err = w.absorbEdges(); err != nil {
				return err
			}
			again = again && r.Status == abi.StatusTripped
		}
	}
	switch {
	case r.Status == abi.StatusTimedOut:
		return w.considerHang(r)
	case r.Status == abi.StatusCrashed:
		return w.considerCrash(r)
	case r.Handled != 0:
		if err := w.considerCrash(r); err != nil {
			return err
		}
	}
	return w.considerEntry(r, newEdge)
}

// setsRecord reports whether a run is much longer than any before, which is the way to stack exhaustion.
func (w *worker) setsRecord(run *abi.Run) bool {
	return run.Length > w.recordLength+w.recordLength/4 && w.directed()
}

// considerEntry queues an input that has news for the target, a new indirect edge, or a record length.
func (w *worker) considerEntry(r *result, newEdge bool) error {
	reached := r.Facts&abi.FactReached != 0
	news := slices.ContainsFunc(r.trace, func(hit uint32) bool {
		return byte(hit)&^w.seen[hit>>8] != 0 && (reached || w.matters(hit>>8, abi.ArmSound))
	})
	record := w.setsRecord(&r.Run)
	if record {
		w.recordLength = r.Length
	}
	if r.trace == nil || !news && !newEdge && !record {
		return nil
	}
	name := r.name
	if name == "" {
		var err error
		if name, err = w.folder.Save(corpus.Queued, r.describe()+w.stamp(), r.input); err != nil {
			return err
		}
	}
	e := w.add(r, name)
	e.record, e.foreign = record && !news, r.name != "" || r.parent == nil
	if r.name == "" || w.index == 0 && w.state == stateInit {
		w.announce(r, name)
	}
	if err := w.noteReach(r); err != nil {
		return err
	} else if r.arm != w.arm(usualTurn) && w.state == stateFuzz {
		return w.retrace(e)
	}
	return nil
}

func (w *worker) announce(r *result, name string) {
	if w.Workers > 1 {
		w.post(shared{data: r.input, name: name, from: w.index})
	}
	w.shareInput(corpus.Queued, "", r.input)
}

func (w *worker) add(r *result, name string) *entry {
	e := &entry{Entry: corpus.Entry{Data: r.input, Name: name}, text: mutate.IsText(r.input), runCost: w.meanCost(), focused: r.cut, cut: r.cut}
	if r.parent != nil {
		e.depth, e.checksums = r.parent.depth+1, r.parent.checksums
	}
	w.maxDepth = max(w.maxDepth, e.depth)
	fresh := slices.DeleteFunc(slices.Clone(r.trace), func(hit uint32) bool { return byte(hit)&^w.seen[hit>>8] == 0 })
	e.wide = r.Facts&abi.FactReached == 0 && len(fresh) > 0 &&
		!slices.ContainsFunc(fresh, func(hit uint32) bool { return w.matters(hit>>8, abi.ArmObserved) })
	w.adopt(e, r)
	if w.queue.Add(&e.Entry); e.Favoured {
		if w.foundEdges++; r.note == solvedNote {
			w.solvedEdges++
		}
	}
	w.entries = append(w.entries, e)
	w.enlist(e)
	return e
}

// adopt makes a run the one that describes an entry.
func (w *worker) adopt(e *entry, r *result) {
	e.Trace, e.length, e.Work = r.trace, r.Length, 256+2*r.Length
	if e.trippedAt, e.reached = cfg.NoNode, r.Facts&abi.FactReached != 0; r.Status == abi.StatusTripped {
		e.trippedAt = w.executor.TrippedAt(&r.Run)
	}
	for _, hit := range r.trace {
		e.Work += uint64(byte(hit))
	}
	if !w.exact() { // a bucket says little of a long loop
		e.Work = max(e.Work, r.Cycles/64)
	}
	w.cover(r.trace)
}

// cover adds a trace to what has been seen.
func (w *worker) cover(trace []uint32) {
	enter := func(n cfg.Node) bool {
		fresh := !w.covered[n]
		if w.covered[n] = true; fresh {
			w.noteCovered(n)
		}
		return fresh
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, hit := range trace {
		counter := hit >> 8
		if w.buckets[counter] == 0 {
			w.lastFind = time.Now()
		}
		if w.seen[counter] == 0 {
			w.coverage.Visit(abi.Counter(counter), enter)
		}
		w.seen[counter] |= byte(hit)
		w.buckets[counter] |= byte(hit)
		w.executor.Virgin[counter] &^= byte(hit)
	}
}

// forgetDropped makes news again of the coverage that was seen but earned no place in the queue.
func (w *worker) forgetDropped() {
	for counter, buckets := range w.seen {
		w.executor.Virgin[counter] = ^buckets
	}
}

// signature is the same for runs that took the same edges about as often, and ended alike.
func signature(run *abi.Run, trace []uint32) uint64 {
	sum := uint64(run.Status)
	for _, hit := range trace {
		high, low := bits.Mul64(uint64(hit)+1, 0x9e3779b97f4a7c15)
		sum += (high ^ low) * (low | 1)
	}
	return sum
}
