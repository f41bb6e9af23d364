package fuzzer

import (
	"cmp"
	"context"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/fuzzer/internal/tokens"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// worker is one station and the search that feeds it. It runs on one thread, on the same core as its program.
type worker struct {
	index      int
	campaign   *campaign
	progress   *progress
	station    *station
	search     *search
	crossCheck *finding.CrossCheck
}

// runWorker is one worker's whole campaign.
func runWorker(ctx context.Context, c *campaign, index int, progress *progress) error {
	if index == 0 {
		defer c.seeded.open(runner.Limits{}) // if it fails first, the others must not wait for ever
	}
	station, err := openStation(c, index)
	if err != nil {
		return err
	}
	defer station.close()
	defer context.AfterFunc(ctx, station.interrupt)()

	var timer clock.Clock = clock.Real{Start: time.Now()}
	if c.options.repeats() {
		timer = &clock.Virtual{}
	}
	const seedsApart = 1 << 32 // so that the workers of campaigns with consecutive seeds all differ
	w := &worker{index: index, campaign: c, progress: progress, station: station}
	w.search = newSearch(c, index, station, timer, mutate.NewRand(c.options.Seed+uint64(index)*seedsApart), w.checkSnapshot)
	w.crossCheck = finding.NewCrossCheck(w.search.runs)
	if err := w.start(); err != nil {
		return err
	}
	defer w.publish()

	err = w.initialise()
	for err == nil && ctx.Err() == nil && !c.options.Gather {
		w.publish()
		err = w.step()
	}
	return err
}

// start starts the program: in the first worker at once, and in the others when that has run the seeds.
func (w *worker) start() error {
	c := w.campaign
	if w.index != 0 {
		limits, ok := c.seeded.wait()
		if !ok {
			return executor.ErrInterrupted // the first worker has failed, and says why
		}
		w.search.runs.Limits = limits
	}
	return w.station.start(c.subject.middleSeed())
}

// initialise is INIT: it runs the seeds with no tripwires to collect their edges, and analyses.
func (w *worker) initialise() error {
	c, s := w.campaign, w.search
	s.reviewer.Cover(w.station.executor.StartUp)
	if w.index == 0 {
		limits, err := seeding{c, s, w.publish}.run()
		if err != nil {
			return err
		}
		s.runs.Limits = limits
		defer c.seeded.open(limits)
	}
	if err := w.learnFromOthers(); err != nil {
		return err
	}
	if len(s.queue.Entries) == 0 {
		s.reviewer.KeepEmpty()
	}
	if m := methodOf(c); m.uses(Tokens) {
		s.dictionary.Gather(c.subject.program, w.station.executor.Heap(tokens.HeapSearched), m.tokensMatterIn(s.sieve.Graph()))
	}
	return s.reviewer.Analyse()
}

// step takes in news, confirms what waits, and gives one entry a turn.
func (w *worker) step() error {
	s := w.search
	if err := w.learnFromOthers(); err != nil {
		return err
	}
	if err := s.examiner.Work(); err != nil {
		return err
	}
	turn := s.schedule.Next()
	defer s.schedule.End(turn)
	return s.stages.Run(turn)
}

// learnFromOthers takes in the edges and inputs that other workers, and other fuzzers, have found.
func (w *worker) learnFromOthers() error {
	inputs, edges := w.campaign.board.Take(w.index)
	if err := w.search.reviewer.Observe(edges); err != nil {
		return err
	}
	for _, input := range inputs {
		if err := w.search.reviewer.Import(input.Data, input.From); err != nil {
			return err
		}
	}
	return nil
}

// checkSnapshot now and then compares a mutant's runs in both executors, and gives up a snapshot that keeps differing.
func (w *worker) checkSnapshot(turn *schedule.Turn) error {
	const roomToGrow = 256
	e, o := w.station.executor, &w.campaign.options
	if kind, _ := e.Active(); !w.crossCheck.Due() || kind != executor.Snapshot {
		return nil
	}
	entry := turn.Entry
	input := w.search.mutator.Havoc(make([]byte, 0, min(len(entry.Data)+roomToGrow, o.MaxLen)), entry.Data, entry.Text)
	err := w.crossCheck.Compare(input, turn.Arm)
	if w.crossCheck.Failed() && e.Kind == executor.Auto {
		e.UseFork("runs from the snapshot differed from runs in a fresh process")
	}
	return err
}

// publish shows the campaign how this worker stands.
func (w *worker) publish() {
	s := w.search
	kind, why := w.station.executor.Active()
	w.progress.publish(w.index, view{
		sieve: s.sieve.Summary(), stats: s.runs.Stats(), limits: s.runs.Limits, queue: s.queue.Counts(), obstacle: s.guide.Obstacle(),
		queued: len(s.queue.Entries), fuzzed: s.schedule.Fuzzed(), indirectEdges: len(s.sieve.Graph().Observed()),
		executor: kind, forkReason: cmp.Or(why, w.station.runner.ForkReason), forkRuns: w.station.runner.ForkRuns, checked: w.crossCheck.Agreed,
	})
}
