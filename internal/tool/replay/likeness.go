package replay

import (
	"context"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// keptTargets is the most that a crash's variants must still reach. Of more, as in an audit, most are passed by chance.
const keptTargets = 16

// likeness tells whether other inputs do what one does. Once its context has ended or a run has failed, none does.
type likeness struct {
	session *Session
	ctx     context.Context
	crash   *trace.Crash // or nil
	targets []int
	look    look
	isSeen  bool          // the snapshot shows the crash too
	others  map[look]bool // what the judge has said of those that differ only in a scanned place

	runs int
	err  error
}

// look is the cheap description of a crash that the snapshot gives.
type look struct {
	status, code, handled uint32
	place                 uint64
	isScanned             bool // the place was found in the stack, where an earlier call may have left it
}

func (s *Session) likenessOf(ctx context.Context, input []byte) (*likeness, error) {
	fresh, err := s.Observe(input, true)
	if err != nil {
		return nil, err
	}
	l := &likeness{session: s, ctx: ctx, targets: fresh.Reached, others: map[look]bool{}}
	l.crash, _, err = s.try(input, fresh)
	if err != nil || l.crash == nil {
		return l, err
	}
	if len(s.Targets) > keptTargets {
		l.targets = nil
	}
	seen, err := s.Observe(input, false)
	if err == nil {
		l.look, l.isSeen = l.lookOf(seen), s.mayHaveCrashed(seen)
	}
	return l, err
}

// lookOf has no place where that is chance: at the end of the stack, and after a wild jump.
func (l *likeness) lookOf(seen *Observation) look {
	own := look{seen.Status, seen.Code, seen.Handled, seen.Places[0], false}
	switch {
	case l.crash.Kind == trace.StackOverflow || l.crash.Access == trace.Jump:
		own.place = 0
	case own.place>>abi.PlaceShift == 0: // it is in the C library, so the call counts
		own.place, own.isScanned = seen.Places[1], true
	}
	return own
}

func (l *likeness) isOver() bool { return l.err != nil || l.ctx.Err() != nil }

// seemsToHold asks only the snapshot, if that can tell.
func (l *likeness) seemsToHold(input []byte) bool {
	if l.isOver() {
		return false
	}
	var seen *Observation
	seen, l.err = l.session.Observe(input, false)
	l.runs++
	switch {
	case l.err != nil || seen.Status == abi.StatusTimedOut:
		return false
	case slices.ContainsFunc(l.targets, func(t int) bool { return !slices.Contains(seen.Reached, t) }):
		return false
	case l.crash == nil:
		return true
	case l.isSeen:
		return l.isAlike(l.lookOf(seen), input)
	}
	return l.isConfirmedIn(input)
}

func (l *likeness) isAlike(own look, input []byte) bool {
	moved := own
	moved.place = l.look.place
	if own == l.look || moved != l.look || !own.isScanned {
		return own == l.look
	}
	if _, isKnown := l.others[own]; !isKnown {
		l.others[own] = l.isConfirmedIn(input)
	}
	return l.others[own]
}

// isConfirmedIn reports whether the judge finds the same cause. It answers also once the context has ended.
func (l *likeness) isConfirmedIn(input []byte) bool {
	if l.crash == nil {
		return true
	}
	again := l.crashOf(input)
	return again != nil && again.Cause() == l.crash.Cause()
}

func (l *likeness) crashOf(input []byte) (crash *trace.Crash) {
	var seen *Observation
	if l.err == nil {
		seen, l.err = l.session.Observe(input, false)
	}
	if l.err == nil {
		crash, _, l.err = l.session.try(input, seen)
	}
	return crash
}

func (s *Session) mayHaveCrashed(seen *Observation) bool { return s.Judge.Exits().MayBeIn(&seen.Run) }
