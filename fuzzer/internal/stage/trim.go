package stage

import "github.com/sieverw/sieverw/fuzzer/internal/queue"

const (
	trimRuns = 128
	// The smallest piece is one part in trimParts of the entry, but no less than leastPiece.
	trimParts, leastPiece = 64, 2
	// shortestTrim leaves room for the fields that a run did not get as far as reading.
	shortestTrim = 32
)

// trim removes the pieces of an entry that make no difference, large ones first.
func trim(v variants) error {
	e := v.entry
	if len(e.Checksums) > 0 {
		return nil // every piece makes a difference
	}
	data, least, end := e.Data, max(len(e.Data)/trimParts, leastPiece), v.tools.allow(trimRuns)
	var shorter []byte
	for size := nextPowerOfTwo(len(data)) / 4; size >= least; size /= 2 {
		// The last bytes stay: what comes after them is often where the next comparison looks.
		for at := 0; at+size < len(data) && !end.passed(); {
			shorter = without(shorter, data, at, at+size)
			passed, err := v.try(shorter, queue.Trim)
			if err != nil {
				return err
			}
			if passed != nil && len(shorter) >= shortestTrim {
				data = passed.Input
			} else {
				at += size
			}
		}
	}
	if len(data) == len(e.Data) {
		return nil
	}
	return v.tools.Reviewer.Shorten(e, data)
}
