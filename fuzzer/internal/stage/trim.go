package stage

import (
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/sequence"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	trimRuns = 128
	// The smallest piece is one part in trimParts of what is left, but no less than leastPiece.
	trimParts, leastPiece = 64, 2
	// shortestTrim leaves room for the fields that a run did not get as far as reading.
	shortestTrim, shortestPart = 32, 8
	// Up to longestKeptWhole, a binary input is not trimmed if it has known fields or was refused: what this run did not
	// read is what a mutant needs to get further.
	longestKeptWhole = 2048
)

// trim removes the pieces of an entry that it does not need.
func trim(t *Tools, turn *schedule.Turn) error {
	e := turn.Entry
	hasMessages := t.Mutator.Parts == mutate.Session && len(mutate.Removals(e.Data, false)) > 0
	if !hasMessages && !mayLosePieces(e) {
		return nil
	}
	run, err := t.runAsItIs(e, t.Arm(sieve.Usual))
	if err != nil || !run.Finished() {
		return err
	}
	if own := counterSetOf(e.Hits()); t.checksums.arePassed() && own.countIn(run.Trace) < own.size {
		return nil // it is there for what a wrong checksum does
	}
	v := alike(t, e, run, queue.Trim)
	if needsOnlyItsOwn(turn) {
		hasOwn, accepted := hitsAll(ownHits(t.Queue, e, run.Trace)), runner.Accepted(&run.Run)
		v.isAlike = nil
		v.passes = func(r *runner.Result) bool { return (!accepted || runner.Accepted(&r.Run)) && hasOwn(r) }
	}
	size, pieces := nextPowerOfTwo(len(e.Data))/4, piecesToTrim
	if t.Mutator.Parts == mutate.OnePart {
		v.shortest = shortestTrim
	} else {
		size, pieces = piecesOfSequence(e, size, hasMessages)
	}
	least, err := v.removePieces(size, pieces, t.allow(trimRuns))
	if least != nil && least.Trace == nil {
		least.Trace = run.Trace // it is the same
	}
	if least == nil || err != nil {
		return err
	}
	return t.checksums.keep(least, func(r *runner.Result) error { return t.Reviewer.Shorten(e, r) })
}

func mayLosePieces(e *queue.Entry) bool {
	if len(e.Data) <= shortestTrim {
		return false
	}
	return e.Text || e.Accepted && len(e.Layout) == 0 || len(e.Data) > longestKeptWhole
}

// piecesOfSequence adds two rounds before those of a size, for whole messages. No other piece leaves its part, or makes that short.
func piecesOfSequence(e *queue.Entry, largest int, hasMessages bool) (int, func([]byte, int) []mutate.Edit) {
	largest = max(largest, 1)
	return 4 * largest, func(data []byte, size int) (pieces []mutate.Edit) {
		switch {
		case size > largest && hasMessages:
			return mutate.Removals(data, size == 2*largest)
		case size > largest || !mayLosePieces(e):
			return nil
		}
		for _, part := range sequence.AppendSpans(nil, data) {
			for _, piece := range piecesToTrim(data[part.Start:part.End], size) {
				if part.End-part.Start-size >= shortestPart && size >= len(data)/trimParts {
					pieces = append(pieces, mutate.Edit{At: part.Start + piece.At, Size: size})
				}
			}
		}
		return pieces
	}
}

// piecesToTrim leaves the last bytes: what comes after them is often where the next comparison looks.
func piecesToTrim(data []byte, size int) []mutate.Edit {
	if size < max(len(data)/trimParts, leastPiece) {
		return nil
	}
	var pieces []mutate.Edit
	for at := 0; at+size < len(data); at += size {
		pieces = append(pieces, mutate.Edit{At: at, Size: size})
	}
	return pieces
}

// needsOnlyItsOwn reports whether an entry may lose the coverage that others have too. Text grows by whole phrases
// that have nothing to do with what was found, and each costs time in every mutant. In binary data the rest is a
// structure that must hold, and a seed, a long run or the way to a target is wanted as a whole.
func needsOnlyItsOwn(turn *schedule.Turn) bool {
	e := turn.Entry
	return e.Text && len(e.News) > 0 && !e.Foreign && !e.Record && !e.Restored && !e.Reached && !atObstacle(turn)
}

// ownHits returns, by counter, the buckets of which an entry must keep one so that the queue loses nothing:
// that of a hit that it was queued for, and any of a counter for which it is the cheapest.
func ownHits(q *queue.Queue, e *queue.Entry, trace abi.Trace) map[abi.Counter]byte {
	const anyBucket = 0xff
	own := map[abi.Counter]byte{}
	for hit := range trace.Hits() {
		if q.IsCheapest(e, hit.Counter()) {
			own[hit.Counter()] = anyBucket
		}
	}
	for hit := range e.News.Hits() {
		own[hit.Counter()] = hit.Bucket()
	}
	return own
}

func hitsAll(wanted map[abi.Counter]byte) func(*runner.Result) bool {
	// Most hits are not wanted, and a sieve of bits says so faster than the map.
	var sieve [1 << 8]uint64
	place := func(c abi.Counter) (word *uint64, bit uint64) { return &sieve[uint8(c/64)], 1 << (c % 64) }
	for counter := range wanted {
		word, bit := place(counter)
		*word |= bit
	}
	return func(r *runner.Result) bool {
		found := 0
		for hit := range r.Trace.Hits() {
			word, bit := place(hit.Counter())
			if *word&bit != 0 && wanted[hit.Counter()]&hit.Bucket() != 0 {
				found++
			}
		}
		return r.Finished() && found == len(wanted)
	}
}
