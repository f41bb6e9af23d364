package stage

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	mendRounds = 12 // the checksums of one input
	mendPlaces = 8  // at which one stored value is tried
	// A comparison is no checksum after all once leastFailures inputs could not be made to pass it, and most could not.
	leastFailures, failuresPerMended = 32, 4
)

// admit has the wanted runs of a batch reviewed. Of those that were blind, only the real runs of their mended inputs count.
func (s *checksums) admit(results []*runner.Result) (err error) {
	t := s.tools
	if !s.arePassed() {
		return t.Admit(t.Slow.Divert(results...)...)
	}
	var realised []*runner.Result
	for _, blind := range results {
		var r *runner.Result
		if err == nil {
			r, err = s.realise(blind)
		}
		switch {
		case r != nil:
			realised = append(realised, r)
		case !blind.Finished(): // the campaign is over, and only the judge can still tell whether this is a finding
			realised = append(realised, blind)
		}
	}
	s.dropFalseOnes()
	defer s.setBlind(false)()
	return cmp.Or(t.Admit(t.Slow.Divert(realised...)...), err)
}

// keep hands the real run of a variant to the reviewer, if that hits all that the variant's own did.
func (s *checksums) keep(variant *runner.Result, hand func(*runner.Result) error) error {
	if !s.arePassed() {
		return hand(variant)
	}
	r, err := s.realise(variant)
	if own := counterSetOf(variant.Trace); err != nil || !r.Finished() || own.countIn(r.Trace) < own.size {
		return err
	}
	defer s.setBlind(false)()
	return hand(r)
}

// realise returns the real run of a blind one's input, with its checksums put right as far as they can be.
func (s *checksums) realise(blind *runner.Result) (*runner.Result, error) {
	t := s.tools
	options := runner.Options{From: blind.From, Arm: blind.Arm, Cut: t.Slow.CutFor(blind.From.Parent)}
	input, wasWhole, err := s.mend(blind.Input, options)
	if err != nil {
		return nil, err
	}
	if wasWhole {
		return blind, nil
	}
	defer s.setBlind(false)()
	options.Learn, options.Trace = true, true
	r, err := t.Runs.One(input, options)
	if err != nil {
		return nil, err
	}
	// The blind run has taken the news. What of that the real one lacks must be news again.
	r.Facts |= blind.Facts & (abi.FactNewCounts | abi.FactNewEdge | abi.FactLogged)
	own := counterSetOf(r.Trace)
	t.Cover.Forget(slices.DeleteFunc(slices.Clone(blind.Trace), func(hit uint32) bool { return own.has(abi.Hit(hit).Counter()) }))
	return r, nil
}

// mend puts the checksums right that an input fails, one after another.
func (s *checksums) mend(input []byte, o runner.Options) (mended []byte, wasWhole bool, _ error) {
	ids := make([]hooks.ComparisonID, len(s.known))
	for i, c := range s.known {
		ids[i] = c.id
	}
	defer s.tools.logging(ids)()
	o.Log = runner.Logging{PerSite: visitsLogged, Repeats: true}
	log, err := s.logOf(input, o)
	wasWhole = passed(log) == len(log)
	for round := 0; err == nil && round < mendRounds && passed(log) < len(log); round++ {
		var better []byte
		better, log, err = s.mendFirst(input, o, log)
		if better == nil {
			break
		}
		input = better
	}
	return input, wasWhole, err
}

func (s *checksums) logOf(input []byte, o runner.Options) ([]abi.Compare, error) {
	r, err := s.tools.Runs.One(input, o)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.tools.checked(r.Log), func(c abi.Compare) bool { return s.at(idOf(&c)) == nil }), nil
}

// mendFirst returns an input that passes more checksums than a log shows, and its own log, or nil.
func (s *checksums) mendFirst(input []byte, o runner.Options, log []abi.Compare) ([]byte, []abi.Compare, error) {
	t, failed := s.tools, &log[passed(log)]
	ways := bothWays(failed, abi.OperandSize)
	finder := mutate.NewFinder(t.Mutator.Rand, input)
	edits := slices.Concat(storedAt(finder, ways[0], failed.Size), storedAt(finder, ways[1], failed.Size))
	for _, edit := range edits[:min(len(edits), mendPlaces)] {
		edited := edit.Apply(make([]byte, 0, min(len(input)+abi.OperandSize, t.MaxLen)), input)
		after, err := s.logOf(edited, o)
		if err != nil {
			return nil, nil, err
		}
		if passed(after) > passed(log) {
			s.at(idOf(failed)).mended++
			return edited, after, nil
		}
	}
	s.at(idOf(failed)).failed++
	return nil, nil, nil
}

func (s *checksums) dropFalseOnes() {
	s.known = slices.DeleteFunc(s.known, func(c *checksum) bool {
		isFalse := c.failed >= leastFailures && c.failed > failuresPerMended*c.mended
		if isFalse {
			s.doubts[c.id] = maxDoubts
		}
		return isFalse
	})
}

// passed counts the records of a log before the first that fails.
func passed(log []abi.Compare) int {
	for i := range log {
		if differ(&log[i]) {
			return i
		}
	}
	return len(log)
}
