package fuzzer

import (
	"cmp"
	"context"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/tokens"
	"github.com/sieverw/sieverw/internal/run/executor"
)

const (
	// grace is how long a campaign that is stopped may go on confirming what it has found.
	grace = 300 * time.Millisecond
	// One that has spent its runs may do that for as long again as it has run, or for leastPatience.
	leastPatience = 10 * time.Second
)

// worker is one station and the search that feeds it. It runs on one thread, on the same core as its program.
type worker struct {
	index    int
	campaign *campaign
	progress *progress
	station  *station
	search   *search
	tokens   *[][]byte // the user's, as the search has them
}

// runWorker is one worker's whole campaign.
func runWorker(ctx context.Context, c *campaign, index int, progress *progress) (err error) {
	if index == 0 {
		defer c.seeded.open(runner.Limits{}) // if it fails first, the others must not wait for ever
	}
	station, err := openStation(c, index)
	if err != nil {
		return err
	}
	defer station.close()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, station.interrupt) })()

	var timer clock.Clock = clock.Real{Start: time.Now()}
	if c.options.repeats() {
		timer = &clock.Virtual{}
	}
	const seedsApart = 1 << 32 // so that the workers of campaigns with consecutive seeds all differ
	random := mutate.NewRand(c.options.Seed + uint64(index)*seedsApart)
	w := &worker{index: index, campaign: c, progress: progress, station: station, search: newSearch(c, index, station, timer, random)}
	defer func() { err = cmp.Or(err, w.search.files.flush()) }()
	if err := w.start(); err != nil {
		return failure(err)
	}
	defer w.publish()
	defer w.search.adviser.Renew()
	defer func() { // after a panic too
		station.interrupt()
		err = cmp.Or(err, w.search.examiner.Close())
	}()

	err = w.initialise()
	if err == nil && c.options.Gather && index == 0 {
		err = w.gather(ctx)
	}
	for err == nil && c.budget.IsOpen() && !c.options.Gather {
		w.publish()
		err = w.step()
	}
	if failure(err) != nil {
		return err
	}
	return failure(w.finish(ctx))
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
	if err := w.station.start(c.subject.middleSeed()); err != nil || w.index != 0 {
		return err
	}
	c.isClient.Store(w.station.executor.IsClient())
	c.folder.needs = w.station.executor.Workspace.Needs
	return c.folder.takeOver()
}

// initialise is INIT: it runs the seeds with no tripwires to collect their edges, and analyses.
func (w *worker) initialise() error {
	c, s := w.campaign, w.search
	s.reviewer.CoverStartUp(w.station.executor.StartUp)
	if w.index == 0 {
		if err := s.auditor.CheckStart(c.subject.form.Marked(c.subject.middleSeed())); err != nil {
			return err
		}
		w.dropWrongSnapshot()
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
	if err := s.reviewer.Analyse(); err != nil {
		return err
	}
	if m := methodOf(c); m.uses(Tokens) {
		s.dictionary.Gather(c.subject.program, w.station.executor.Heap(tokens.HeapSearched), m.tokensMatterIn(s.sieve), s.cover.Covered)
	}
	return nil
}

// gather takes in all that the store holds.
func (w *worker) gather(ctx context.Context) error {
	if err := w.campaign.store.Drain(ctx, w.learnFromOthers); err != nil {
		return err
	}
	if err := w.search.examiner.TryUrgent(); err != nil {
		return err
	}
	return w.search.stages.ProveAll()
}

// step takes in news, confirms what waits, and gives one entry a turn.
func (w *worker) step() error {
	s := w.search
	for _, chore := range []func() error{
		w.learnFromOthers, s.examiner.Work, w.checkSnapshot, s.auditor.Work, s.slow.Work, s.foresight.work, s.adviser.Work,
		s.agenda.Work,
	} {
		if err := chore(); err != nil {
			return err
		}
	}
	turn := s.schedule.Next()
	defer s.schedule.End(turn)
	return s.stages.Run(turn)
}

// finish confirms what the search has left, for as long as there is time.
// The rest is saved as untried, or counted as unjudged.
func (w *worker) finish(ctx context.Context) error {
	c, s := w.campaign, w.search
	if w.index == 0 {
		c.seeded.open(runner.Limits{}) // in case the budget ended among the seeds
	}
	timeUp := time.AfterFunc(max(time.Since(c.began), leastPatience), w.station.interrupt)
	defer timeUp.Stop()
	if err := s.examiner.TryUrgent(); err != nil {
		return err
	}
	w.publish()
	if err := s.files.flush(); err != nil {
		return err
	}
	if err := s.auditor.FinishSeeds(); err != nil || c.book.Summary().GoalMet {
		return err
	}
	patience := ctx.Err() == nil
	if patience || s.auditor.TimeNeeded() < grace {
		if err := s.auditor.FinishQueue(); err != nil {
			return err
		}
	}
	return s.examiner.Finish(patience)
}

// learnFromOthers takes in the edges and inputs that other workers, and other fuzzers, have found.
func (w *worker) learnFromOthers() error {
	if tokens := w.campaign.steering.Tokens(); tokens != w.tokens {
		w.tokens = tokens
		w.search.dictionary.SetUser(*tokens)
	}
	inputs, edges := w.campaign.board.Take(w.index)
	if err := w.search.reviewer.Observe(edges); err != nil {
		return err
	}
	for _, input := range inputs {
		if err := w.search.reviewer.Import(w.campaign.subject.form.Marked(input.Data), input.From); err != nil {
			return err
		}
		if err := w.search.examiner.KeepUp(); err != nil {
			return err
		}
	}
	return nil
}

// checkSnapshot now and then compares a mutant's runs in both executors.
func (w *worker) checkSnapshot() error {
	const roomToGrow = 256
	s := w.search
	w.dropWrongSnapshot()
	if kind, _ := w.station.executor.Active(); kind != executor.Snapshot || !s.crossCheck.Due() {
		return nil
	}
	e := s.queue.Entries[s.mutator.Below(len(s.queue.Entries))]
	input := s.mutator.Havoc(make([]byte, 0, min(len(e.Data)+roomToGrow, w.campaign.options.MaxLen)), e.Parent())
	return s.crossCheck.Compare(input, queue.Origin{Parent: e, Op: queue.Havoc})
}

// dropWrongSnapshot gives up one that keeps differing from a fresh process, unless the user insists on it.
func (w *worker) dropWrongSnapshot() {
	e := w.station.executor
	if kind, _ := e.Active(); w.search.crossCheck.Failed() && kind == executor.Snapshot && e.Kind == executor.Auto {
		e.UseFork("runs from the snapshot differed from runs in a fresh process")
	}
}

// publish shows the campaign how this worker stands.
func (w *worker) publish() {
	s := w.search
	kind, why := w.station.executor.Active()
	w.progress.publish(w.index, view{
		sieve: s.sieve.Summary(), runs: s.runs, limits: s.runs.Limits, queue: s.queue.Counts(), blocked: s.adviser.Blocked(),
		queued: len(s.queue.Entries), fuzzed: s.schedule.Fuzzed(), indirectEdges: len(s.sieve.Graph().Observed()),
		executor: kind, forkReason: cmp.Or(why, w.station.runner.ForkReason), forkRuns: w.station.runner.ForkRuns, checked: s.crossCheck.Agreed(),
		advice: w.station.executor.Advice(), prefixRuns: w.station.executor.PrefixRuns(),
	})
}
