package replay

import (
	"context"
	"errors"
	"slices"
)

// Distil returns the indexes of a few inputs that hit every edge, reach every target and show every crash that all do.
// The inputs must come smallest first.
func (s *Session) Distil(ctx context.Context, count int, read func(int) ([]byte, error)) ([]int, error) {
	var chosen []int
	var features [][]any
	holders := map[any]int{}
	for i := range count {
		input, err := read(i)
		if err != nil || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
		own, err := s.featuresOf(input)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(own, func(f any) bool { return holders[f] == 0 }) {
			chosen, features = append(chosen, i), append(features, own)
			for _, f := range own {
				holders[f]++
			}
		}
	}
	// A later, larger input may have made an earlier one needless.
	var needed []int
	for k, own := range features {
		if slices.ContainsFunc(own, func(f any) bool { return holders[f] == 1 }) {
			needed = append(needed, chosen[k])
			continue
		}
		for _, f := range own {
			holders[f]--
		}
	}
	return needed, nil
}

func (s *Session) featuresOf(input []byte) ([]any, error) {
	seen, err := s.Observe(input, false)
	if err != nil {
		return nil, err
	}
	var features []any
	for _, hit := range seen.Trace {
		features = append(features, hit)
	}
	if s.mayHaveCrashed(seen) {
		crash, _, err := s.try(input, seen)
		if crash != nil {
			return []any{crash.Cause()}, err
		}
		return features, err
	}
	return features, nil
}
