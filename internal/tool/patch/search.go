package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// A round fuzzes the old build, then the new, and then seeks variants. Each campaign takes in what the one before has queued.
// These are the shares of the round's budget at which the first two end. With no mended crash, the second takes the rest.
const oldEnds, newEnds = 0.4, 0.8

// With no budget, the first round takes firstRound, and each later one twice as long, up to longestRound.
const firstRound, longestRound = 20 * time.Second, 20 * time.Minute

// searcher runs the campaigns.
type searcher struct {
	*job
	book *book
	pool *pool
	seen map[string]bool // the campaigns' files that were compared
	// leastTime is what both campaigns took to start. One with less might end before its first run.
	leastTime time.Duration
}

func (j *job) search(ctx context.Context) error {
	j.log("%s in %s", text.Count(len(j.result.Changes), "change"), text.Count(len(j.result.Modules), "module"))
	began := time.Now()
	s := &searcher{job: j, seen: map[string]bool{}}
	if err := s.start(ctx); err != nil {
		return err
	}
	defer s.pool.close()
	s.leastTime = time.Since(began)
	if j.Fuzz.Duration > 0 || j.Fuzz.Runs > 0 {
		return s.runRound(ctx, j.Fuzz.Duration)
	}
	for length := firstRound; ctx.Err() == nil && !s.book.meets(j.Fuzz.StopOn); length = min(2*length, longestRound) {
		if err := s.runRound(ctx, length); err != nil {
			return err
		}
	}
	return nil
}

func (s *searcher) optionsFor(side int) fuzzer.Options {
	o := s.Fuzz
	o.Command, o.Folder = append([]string{s.sides[side].rewritten}, s.Args...), CampaignIn(s.Fuzz.Folder, side == old)
	o.Targets, o.Calls, o.StopOn = s.sides[side].targets, s.sides[side].calls, ""
	return o
}

// start has each campaign make one run, which shows how its program is run.
func (s *searcher) start(ctx context.Context) error {
	for _, side := range []int{current, old} {
		o := s.optionsFor(side)
		o.Runs, o.Duration, o.Workers, o.Progress, o.Log = 1, 0, 1, nil, nil
		_, err := fuzzer.Run(ctx, o)
		if err == nil {
			s.subjects[side], err = record.Source{Folder: o.Folder}.Load()
		}
		if err != nil {
			return fmt.Errorf("the %s build: %w", sideNames[side], err)
		}
		other := sideNames[1-side]
		if err := os.Symlink(filepath.Join("..", other, corpus.Instance), filepath.Join(o.Folder, other)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	s.book = newBook(s.job)
	var err error
	s.pool, err = newPool(s.job, s.book)
	return cmp.Or(err, s.result.save(s.Fuzz.Folder))
}

// runRound takes the time given, if that is not 0.
func (s *searcher) runRound(ctx context.Context, length time.Duration) error {
	began, spent := time.Now(), 0.0
	step := func(side int, end float64, run func(context.Context, int, fuzzer.Options) error) error {
		if ctx.Err() != nil || s.book.meets(s.Fuzz.StopOn) || end == spent {
			return nil
		}
		o := s.optionsFor(side)
		if length > 0 {
			o.Duration = max(time.Until(began.Add(time.Duration(end*float64(length)))), s.leastTime)
		}
		if o.Runs > 0 {
			o.Runs = max(uint64((end-spent)*float64(o.Runs)), 1)
		}
		spent = end
		return cmp.Or(run(ctx, side, o), s.result.save(s.Fuzz.Folder))
	}
	if err := step(old, oldEnds, s.fuzzSide); err != nil {
		return err
	}
	end := 1.0
	if s.book.hasMended() {
		end = newEnds
	}
	if err := step(current, end, s.fuzzSide); err != nil {
		return err
	}
	return step(current, 1, s.seekVariants)
}

func (s *searcher) fuzzSide(ctx context.Context, side int, o fuzzer.Options) error {
	s.log("fuzzing the %s build", sideNames[side])
	status, err := s.fuzz(ctx, o)
	if status != nil {
		s.book.takeStatus(side, status)
	}
	return err
}

// seekVariants aims at the places of the mended crashes too, since a fix often lies elsewhere.
func (s *searcher) seekVariants(ctx context.Context, _ int, o fuzzer.Options) error {
	s.log("seeking variants of the mended crashes in the new build")
	o.Folder, o.Seeds = filepath.Join(s.Fuzz.Folder, variantsDir), filepath.Join(s.Fuzz.Folder, mendedDir)
	o.Targets = slices.Concat(o.Targets, s.book.mendedPlaces())
	status, err := s.fuzz(ctx, o)
	if status != nil {
		s.result.VariantRuns = status.Runs
	}
	return err
}

// fuzz runs a campaign, and compares all inputs that reach a change, and all that it keeps.
func (s *searcher) fuzz(ctx context.Context, o fuzzer.Options) (*fuzzer.Status, error) {
	campaign, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	errGoalMet := errors.New("the goal is met")
	o.Reaching = func(inputs [][]byte) {
		if err := s.pool.compare(campaign, inputs); err != nil {
			stop(err)
		} else if s.book.meets(s.Fuzz.StopOn) {
			stop(errGoalMet)
		}
	}
	o.Progress = func(status *fuzzer.Status) {
		s.pool.setTimeout(time.Duration(status.TimeoutMS) * time.Millisecond)
		if s.Fuzz.Progress != nil {
			s.Fuzz.Progress(status)
		}
	}
	o.Log = s.book.relay
	status, err := fuzzer.Run(campaign, o)
	if cause := context.Cause(campaign); ctx.Err() == nil && cause != nil && !errors.Is(cause, errGoalMet) {
		return status, cause
	}
	if err != nil {
		return status, err
	}
	return status, s.compareKept(ctx, o.Folder)
}

func (s *searcher) compareKept(ctx context.Context, folder string) error {
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Unconfirmed, corpus.Hangs, corpus.Queued} {
		for _, name := range corpus.List(folder, kind) {
			path := filepath.Join(corpus.Dir(folder, kind), name)
			if s.seen[path] || ctx.Err() != nil {
				continue
			}
			s.seen[path] = true
			input, err := corpus.Read(folder, kind, name)
			if err == nil && kind == corpus.Crashes {
				err = s.pool.judge(ctx, input)
			} else if err == nil {
				err = s.pool.compare(ctx, [][]byte{input})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
