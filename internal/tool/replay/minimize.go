package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sieverw/sieverw/internal/base/text"
)

// tellEvery is how often a long minimisation tells of its progress.
const tellEvery = time.Second

// Minimize shrinks an input while it crashes for the same cause, if it crashes, and reaches the same targets.
// It returns the result, and in words what was kept. If ctx ends, it returns the best so far.
func (s *Session) Minimize(ctx context.Context, input []byte) ([]byte, string, error) {
	like, err := s.likenessOf(ctx, input)
	if err != nil {
		return nil, "", err
	}
	if like.crash == nil && len(like.targets) == 0 {
		return nil, "", errors.New("the input neither crashes nor reaches a target, so there is nothing to keep; name a target with -t")
	}
	began, told := time.Now(), time.Now()
	small := like.shrink(input, func(least int) {
		if s.Tell != nil && time.Since(told) >= tellEvery {
			told = time.Now()
			s.Tell(fmt.Sprintf("[%v] %s of %s left, after %s", told.Sub(began).Round(time.Second),
				text.Number(least), text.Count(len(input), "byte"), text.Count(like.runs, "run")))
		}
	})
	if like.crash != nil {
		return small, like.crash.Title(), like.err
	}
	return small, "the reach of " + s.Targets[like.targets[0]].Name, like.err
}

// shrink goes by the snapshot alone, and then asks the judge. Only if that disagrees is it asked at each step.
func (l *likeness) shrink(input []byte, progress func(least int)) []byte {
	by := func(holds func([]byte) bool) []byte {
		least := len(input)
		return ShrinkParts(l.session.how.Form(MaxLen), input, func(candidate []byte) bool {
			progress(least)
			isKept := holds(candidate)
			if isKept {
				least = len(candidate)
			}
			return isKept
		})
	}
	if small := by(l.seemsToHold); l.isConfirmedIn(small) {
		return small
	}
	return by(func(candidate []byte) bool { return l.seemsToHold(candidate) && l.isConfirmedIn(candidate) })
}
