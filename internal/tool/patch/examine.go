package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/behaviour"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// This file confirms a suspicion in the originals, and minimises its input.

const (
	// Each original runs so often before its output counts, so that a coin's toss passes for a difference once in 2,048 tries.
	repeats = 6
	// A crash must fail to come so often before it counts as absent.
	crashTries = 3
	// A build hangs if it takes hangFactor times as long as the other, which is more than any compiler's option makes.
	hangFactor = 50
	// Minimising an input gets maxCost runs from the snapshots. A timeout counts as slowCost, and a run of an original as judgeCost.
	maxCost, slowCost, judgeCost = 4000, 200, 100
)

// finding is a confirmed difference, before the book has it.
type finding struct {
	Difference
	input, whole []byte // minimised, and as it was found
	reached      []int
}

func (c *comparer) examine(ctx context.Context, input []byte) error {
	s, err := c.lookAt(input)
	if err != nil || s.kind == "" {
		return err
	}
	if s.kind.isCrash() {
		if isCrash, err := c.examineCrash(ctx, input); isCrash || err != nil {
			return err
		}
	}
	return c.examineBehaviour(ctx, input, s)
}

func (k Kind) isCrash() bool { return k == Fixed || k == New || k == Still }

// shrink keeps an input's suspicion, as far as its budget goes.
func (c *comparer) shrink(ctx context.Context, input []byte, first suspicion) (small []byte, last suspicion, err error) {
	cost := 0
	last = first
	small = replay.ShrinkParts(c.form, input, func(candidate []byte) bool {
		if cost >= maxCost || err != nil || ctx.Err() != nil || first.kind == "" {
			return false
		}
		var s suspicion
		s, err = c.lookAt(candidate)
		cost++
		if kind, _ := c.stations[current].executor.Active(); s.isSlow {
			cost += slowCost
		} else if kind == executor.Fork {
			cost += judgeCost / repeats
		}
		isSame := err == nil && s.kind == first.kind && s.places[old][0] == first.places[old][0] && s.places[current][0] == first.places[current][0]
		if isSame {
			last = s
		}
		return isSame
	})
	c.book.spend(cost)
	return small, last, err
}

func (c *comparer) examineCrash(ctx context.Context, input []byte) (isCrash bool, _ error) {
	d, err := c.tryCrash(input)
	if err != nil || d == nil || c.book.hasCrash(d) {
		return d != nil, err
	}
	first, err := c.lookAt(input)
	if err != nil {
		return true, err
	}
	f := finding{*d, input, input, first.reached}
	small, last, err := c.shrink(ctx, input, first)
	if err != nil {
		return true, err
	}
	again, err := c.tryCrash(small)
	if again != nil && again.crashCause() == d.crashCause() {
		f = finding{*again, small, input, last.reached}
	}
	return true, cmp.Or(err, c.book.addCrash(f))
}

// tryCrash returns nil if neither original crashes.
func (c *comparer) tryCrash(input []byte) (*Difference, error) {
	var crashes [2]*trace.Crash
	var words [2]string
	for try := 0; try == 0 || try < crashTries && (crashes[old] == nil) != (crashes[current] == nil); try++ {
		for side := range crashes {
			if crashes[side] != nil {
				continue
			}
			c.book.spend(2 * judgeCost)
			crash, outcome, err := c.stations[side].judge.Try(input, c.patience)
			if err != nil {
				return nil, err
			}
			crashes[side], words[side] = crash, describe(outcome.Ending)
			if crash != nil {
				words[side] = crash.Title()
			}
		}
	}
	if crashes[old] == nil && crashes[current] == nil {
		return nil, nil
	}
	kind := crashKind(crashes[old] != nil, crashes[current] != nil)
	return &Difference{Kind: kind, Old: words[old], New: words[current], OldCrash: crashes[old], NewCrash: crashes[current]}, nil
}

func describe(e trace.Ending) string {
	switch {
	case e.TimedOut:
		return "hangs"
	case e.OutOfMemory:
		return "runs out of memory"
	case e.Signal != 0:
		return "is ended by " + executor.SignalName(int(e.Signal))
	}
	return fmt.Sprint("exits with ", e.Exit)
}

func (c *comparer) examineBehaviour(ctx context.Context, input []byte, first suspicion) error {
	small, last, err := c.shrink(ctx, input, first)
	if err != nil || ctx.Err() != nil || !first.kind.isCrash() && c.book.hasBehaviour(first.kind, last.reached) {
		return err
	}
	f := finding{input: small, whole: input, reached: last.reached}
	d, err := c.tryBehaviour(small)
	if d == nil && err == nil && !slices.Equal(small, input) {
		f.input, f.reached = input, first.reached
		d, err = c.tryBehaviour(input)
	}
	if d == nil || err != nil {
		return err
	}
	f.Difference = *d
	return c.book.addBehaviour(f)
}

// recording is the runs of one original on one input.
type recording struct {
	endings []trace.Ending
	outputs []behaviour.Output
	longest time.Duration
}

func (c *comparer) record(side int, input []byte, timeout time.Duration, into *recording) error {
	s, began := c.stations[side], time.Now()
	c.book.spend(judgeCost)
	ending, output, err := s.judge.Record(input, timeout)
	into.endings, into.outputs = append(into.endings, ending), append(into.outputs, behaviour.Of(output, s.aliases))
	into.longest = max(into.longest, time.Since(began))
	return err
}

func (r *recording) isSteady() bool { return len(slices.Compact(slices.Clone(r.endings))) == 1 }

// tryBehaviour returns nil unless the originals differ every time. They take turns, so that a clock which ticks shows as noise in each.
func (c *comparer) tryBehaviour(input []byte) (*Difference, error) {
	var runs [2]recording
	var d *Difference
	for range repeats {
		for side := range runs {
			if err := c.record(side, input, c.patience, &runs[side]); err != nil {
				return nil, err
			}
		}
		was, is := runs[old].endings[0], runs[current].endings[0]
		d = &Difference{Kind: Status, Old: describe(was), New: describe(is), Mismatch: c.book.mismatch(runs[old].outputs, runs[current].outputs)}
		switch {
		case !runs[old].isSteady() || !runs[current].isSteady() || was.TimedOut && is.TimedOut:
			return nil, nil
		case was.TimedOut:
			return c.tryHang(input, old, runs[current].longest, d)
		case is.TimedOut:
			return c.tryHang(input, current, runs[old].longest, d)
		case was == is && (d.Mismatch == nil || was.OutOfMemory):
			return nil, nil
		case was == is:
			d.Kind = Output
		}
	}
	return d, nil
}

func (c *comparer) tryHang(input []byte, side int, other time.Duration, d *Difference) (*Difference, error) {
	const longest = 10 // times the patience; the two are then too close to tell
	needed := hangFactor * other
	if needed > longest*c.patience {
		return nil, nil
	}
	var again recording
	if err := c.record(side, input, max(needed, c.patience), &again); err != nil || !again.endings[0].TimedOut {
		return nil, err
	}
	d.Kind, d.Mismatch = Hang, nil
	return d, nil
}
