package fuzzer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
)

const (
	seedTimeout    = 3 * time.Second
	minTimeout     = 20 * time.Millisecond
	minHangTimeout = time.Second
	// exactTimeout is long enough that a busy machine does not change what a campaign finds.
	exactTimeout = 250 * time.Millisecond
)

// initialise is INIT: it starts the program, runs the seeds with no tripwires to collect their edges, and analyses.
func (w *worker) initialise() error {
	w.timeout = cmp.Or(w.Timeout, seedTimeout)
	w.prepareSieve()
	if w.index == 0 {
		defer w.openGate()
	} else if <-w.seeded; w.runTimeout == 0 {
		return errDone // the first worker has failed, and says why
	}
	if err := w.start(); err != nil {
		return err
	}
	w.cover(w.executor.StartUp)
	if w.index == 0 {
		if err := w.runSeeds(); err != nil {
			return err
		}
	}
	w.timeout = w.runTimeout
	if err := w.learnFromOthers(); err != nil {
		return err
	}
	if len(w.entries) == 0 { // every seed crashed or hung
		w.add(&result{input: []byte{}}, "")
	}
	w.state = stateExplore
	w.buildDictionary()
	return w.reanalyse()
}

func (w *worker) start() error {
	var first []byte
	if len(w.seeds) > 0 {
		first, _ = os.ReadFile(w.seeds[len(w.seeds)/2].Path) // runSeeds tells of one that cannot be read
	}
	err := w.executor.Start(first)
	if failure := (*executor.StartError)(nil); errors.As(err, &failure) {
		if outcome, _ := w.judge.Run(w.program.Modules[0].File, w.executor.Workspace, first, time.Second); outcome != nil && outcome.LastWords() != "" {
			return fmt.Errorf("%w\nit said: %.300s", err, outcome.LastWords())
		}
	}
	if kind, why := w.executor.Active(); err == nil && kind == executor.Fork && w.index == 0 && w.Executor != string(executor.Fork) {
		w.log("using the fork server: %s", why)
	}
	return err
}

// runSeeds runs what earlier campaigns kept, then the user's seeds, and sets the timeouts from the slowest.
func (w *worker) runSeeds() error {
	var slowest time.Duration
	try := func(path string, from origin) error {
		data, err := os.ReadFile(path)
		if err != nil {
			w.skipSeed(path, corpus.Cause(err))
			return nil
		}
		took, err := w.trySeed(data[:min(len(data), w.MaxLen)], from)
		slowest = max(slowest, took)
		return err
	}
	w.hangTimeout = w.timeout
	for _, name := range w.earlierQueue {
		if err := try(filepath.Join(corpus.Dir(w.Folder, corpus.Queued), name), origin{name: name}); err != nil {
			return err
		}
	}
	slowest = 0 // the queue has inputs that only just finish
	if err := w.recallFindings(); err != nil {
		return err
	}
	for _, seed := range w.seeds {
		if err := try(seed.Path, origin{note: "orig:" + corpus.Label(seed.Path)}); err != nil {
			return err
		}
	}
	if len(w.entries) == 0 || len(w.seeds) == 0 {
		took, err := w.trySeed(nil, origin{note: "orig:empty"})
		if slowest = max(slowest, took); err != nil {
			return err
		}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.runTimeout = cmp.Or(w.Timeout, max(minTimeout, 5*slowest.Round(time.Millisecond)))
	if w.exact() && w.Timeout == 0 {
		w.runTimeout = max(w.runTimeout, exactTimeout)
	}
	w.hangTimeout = cmp.Or(w.Timeout, max(minHangTimeout, 2*w.runTimeout))
	return w.describe(w.hangTimeout)
}

// trySeed returns how long a seed that ends by itself took.
func (w *worker) trySeed(data []byte, from origin) (time.Duration, error) {
	began := time.Now()
	o := w.options(0)
	o.Trace = from.name != ""
	run, err := w.runOne(data, o)
	if err != nil {
		return 0, err
	}
	took := time.Since(began)
	if run.Status > abi.StatusTripped {
		took = 0
	}
	if w.publish(); w.isOrdinary(run) && !o.Trace {
		return took, nil
	}
	return took, w.review(w.take(run, data, 0, from))
}

// recallFindings lets earlier reaches count for today's targets, and keeps earlier hangs from being found again.
func (w *worker) recallFindings() error {
	for _, finding := range w.earlierFindings {
		o := executor.Options{Trace: true, Timeout: w.timeout}
		if finding.kind == corpus.Hangs {
			o.Timeout = minTimeout
		}
		run, err := w.executor.RunOne(finding.data, o)
		if err != nil {
			return err
		}
		r := w.take(run, finding.data, 0, origin{})
		if finding.kind == corpus.Hangs {
			w.isNewHang(r)
		} else if err := w.noteReach(r); err != nil {
			return err
		}
	}
	return nil
}

// learnFromOthers takes in the edges and inputs that other workers, and other fuzzers, have found.
func (w *worker) learnFromOthers() error {
	if news := w.news.Load(); news != w.heardNews || w.state == stateInit {
		w.heardNews = news
	} else {
		return nil
	}
	w.mutex.Lock()
	inputs, edges := w.inputs[w.heardInputs:], w.edges[w.heardEdges:]
	w.heardInputs, w.heardEdges = len(w.inputs), len(w.edges)
	w.mutex.Unlock()
	if _, err := w.observe(edges); err != nil {
		return err
	}
	for _, input := range inputs {
		if input.from == w.index || input.from == outside && w.index != 0 {
			continue
		}
		r, err := w.traceOne(input.data, w.arm(soundTurn), origin{note: input.note, name: input.name})
		if err == nil {
			err = w.review(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
