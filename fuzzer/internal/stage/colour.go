package stage

import "github.com/sieverw/sieverw/fuzzer/internal/mutate"

const colourRuns = 96

// colour returns a variant that passes but differs in as many bytes as can be found, largest stretches first.
// A compared value then shows where in the input it came from.
func colour(v variants) ([]byte, error) {
	data := v.entry.Data
	coloured, end := data, v.tools.allow(colourRuns)
	for spans := []mutate.Edit{{Size: len(data), With: v.tools.Mutator.Colour(data)}}; len(spans) > 0 && !end.passed(); {
		made, r, err := v.tryTogether(coloured, spans[:min(len(spans), colourRuns)], end)
		if err != nil {
			return nil, err
		}
		if r != nil {
			coloured = r.Input
		}
		spans = halves(spans, made)
	}
	return coloured, nil
}

// halves splits those of some spans that were not made. Both lists are in order.
func halves(spans, made []mutate.Edit) []mutate.Edit {
	var rest []mutate.Edit
	for _, s := range spans {
		if len(made) > 0 && made[0].At == s.At {
			made = made[1:]
		} else if half := s.Size / 2; half > 0 {
			rest = append(rest,
				mutate.Edit{At: s.At, Size: half, With: s.With[:half]},
				mutate.Edit{At: s.At + half, Size: s.Size - half, With: s.With[half:]})
		}
	}
	return rest
}
