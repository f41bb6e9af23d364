package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Minimize shrinks an input while it crashes for the same cause, if it crashes, and reaches the same targets.
// It returns the result, and in words what was kept. If ctx ends, it returns the best so far.
func (s *Session) Minimize(ctx context.Context, input []byte) ([]byte, string, error) {
	first, err := s.Observe(input, true)
	if err != nil {
		return nil, "", err
	}
	crash, _, err := s.try(input, first)
	if err != nil {
		return nil, "", err
	}
	if crash == nil && len(first.Reached) == 0 {
		return nil, "", errors.New("the input neither crashes nor reaches a target, so there is nothing to keep; name a target with -t")
	}
	input = ShrinkParts(s.how.Form(MaxLen), input, func(candidate []byte) (same bool) {
		if err == nil && ctx.Err() == nil {
			same, err = s.behavesLike(candidate, first, crash)
		}
		return same
	})
	if crash != nil {
		return input, crash.Title(), err
	}
	return input, "the reach of " + s.Targets[first.Reached[0]].Name, err
}

// behavesLike reports whether an input reaches all that another did, and has its crash, if that is not nil.
func (s *Session) behavesLike(input []byte, first *Observation, crash *trace.Crash) (bool, error) {
	seen, err := s.Observe(input, false)
	if err != nil {
		return false, err
	}
	misses := slices.ContainsFunc(first.Reached, func(t int) bool { return !slices.Contains(seen.Reached, t) })
	switch {
	case misses || seen.Status == abi.StatusTimedOut:
		return false, nil
	case crash == nil:
		return true, nil
	case s.mayHaveCrashed(first) && !s.mayHaveCrashed(seen): // the quick executor rules most candidates out
		return false, nil
	}
	again, _, err := s.try(input, seen)
	return again != nil && again.Cause() == crash.Cause(), err
}

func (s *Session) mayHaveCrashed(seen *Observation) bool {
	return seen.Status == abi.StatusCrashed || seen.Handled != 0 ||
		seen.Status == abi.StatusExited && s.Judge.Exits().Has(int(seen.Code))
}

// ShrinkParts drops the messages that a session can do without, and then shrinks each part.
func ShrinkParts(form channel.Form, input []byte, keeps func([]byte) bool) []byte {
	parts := form.Parts(input)
	dropMessages := func() {
		for i := len(parts) - 1; i >= 0 && form.IsSession(); i-- {
			if fewer := slices.Concat(parts[:i], parts[i+1:]); keeps(form.Join(fewer)) {
				parts = fewer
			}
		}
	}
	dropMessages()
	for i := range parts {
		parts[i] = Shrink(parts[i], func(part []byte) bool { return keeps(form.Join(slices.Concat(parts[:i], [][]byte{part}, parts[i+1:]))) })
	}
	dropMessages()
	return form.Join(parts)
}

// Shrink removes pieces for as long as keeps holds, and then makes plain the bytes that do not matter.
func Shrink(input []byte, keeps func([]byte) bool) []byte {
	const plainest, mostSingleSteps = '0', 1024
	for shrunk := true; shrunk; {
		shrunk = false
		for size := len(input); size >= max(len(input)/mostSingleSteps, 1); size /= 2 {
			for at := 0; at < len(input); {
				shorter := slices.Concat(input[:at], input[min(at+size, len(input)):])
				if keeps(shorter) {
					input, shrunk = shorter, true
				} else {
					at += size
				}
			}
		}
	}
	for at := 0; at < len(input) && len(input) <= mostSingleSteps; at++ {
		plainer := slices.Clone(input)
		plainer[at] = plainest
		if input[at] != plainest && keeps(plainer) {
			input = plainer
		}
	}
	return input
}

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
