package stage

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

const colourRuns = 96

// colour returns a variant that passes but differs in as many bytes as can be found, largest stretches first.
// A compared value then shows where in the input it came from.
func colour(v variants) ([]byte, error) {
	type span struct{ start, end int }
	data := v.entry.Data
	coloured, other := slices.Clone(data), v.tools.Mutator.Colour(data)
	end := v.tools.allow(colourRuns)
	for spans := []span{{0, len(data)}}; len(spans) > 0 && !end.passed(); spans = spans[1:] {
		s := spans[0]
		copy(coloured[s.start:s.end], other[s.start:s.end])
		passed, err := v.try(coloured, queue.Colour)
		if err != nil {
			return nil, err
		}
		if passed != nil {
			continue
		}
		copy(coloured[s.start:s.end], data[s.start:s.end])
		if middle := (s.start + s.end) / 2; middle > s.start {
			spans = append(spans, span{s.start, middle}, span{middle, s.end})
		}
	}
	return coloured, nil
}
