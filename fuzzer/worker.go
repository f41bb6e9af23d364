package fuzzer

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// worker is one executor and the search that feeds it. It runs on one thread, on the same core as its program.
type worker struct {
	*campaign
	index    int
	executor *executor.Executor
	judge    *trace.Judge
	mutator  mutate.Mutator
	release  func()

	queue   *corpus.Queue
	entries []*entry
	seen    []byte // by counter: the buckets of the inputs that were kept
	covered []bool // by block

	sieve
	schedule
	solver
	focuser
	dictionary
	suspects
	view

	timeout time.Duration
	// clock is the time that the worker has worked: real, or estimated in a campaign that must repeat.
	clock, hangClock time.Duration
	lastTick         time.Time
	meanLength       float64
	recordLength     uint64

	heardNews               int64
	heardInputs, heardEdges int
	published               time.Duration
}

// entry is an input in the queue, and what the search knows about it.
type entry struct {
	corpus.Entry
	length    uint64 // of its trace, in function entries
	depth     int
	text      bool
	trippedAt cfg.Node // or NoNode
	reached   bool
	wide      bool   // it is of use only when the observed set's tripwires are off
	record    bool   // it was kept for its trace length
	foreign   bool   // its file is not ours to trim
	studied   bool   // it has been trimmed and solved
	focused   bool   // it has been cut down, or is the result of that
	cut       bool   // it is the result
	varies    bool   // it gets to the first obstacle in a way of its own
	aimedAt   uint32 // the last obstacle's counter
	checksums []siteID
	attempts  []attempt // that solving has still to run

	spent, runCost time.Duration
	weight         float64
}

func newWorker(c *campaign, index int) (*worker, error) {
	workspace, err := executor.NewWorkspace(c.invocation, filepath.Join(c.Folder, corpus.Instance, ".scratch", fmt.Sprint(index)))
	if err != nil {
		return nil, err
	}
	w := &worker{
		campaign: c, index: index, judge: trace.NewJudge(c.program, workspace), queue: corpus.NewQueue(int(c.program.Counters)),
		seen: make([]byte, c.program.Counters), covered: make([]bool, c.program.Graph.Blocks()), lastTick: time.Now(),
	}
	w.state = stateInit
	w.mutator = mutate.Mutator{Rand: mutate.NewRand(c.Seed + uint64(index)<<32), Other: w.spliceSource}
	w.executor, err = executor.New(executor.Config{Program: c.program, Workspace: workspace, Kind: executor.Kind(c.Executor), MaxLen: c.MaxLen, FixedClock: c.exact()})
	if err != nil {
		return nil, err
	}
	workspace.Core, w.release = cpu.Claim()
	return w, nil
}

func (w *worker) close() {
	w.executor.Close()
	w.executor.Workspace.Remove()
	w.release()
	w.published = -time.Hour
	w.publish()
}

// tick advances the clock and returns it.
func (w *worker) tick() time.Duration {
	if now := time.Now(); !w.exact() {
		w.clock, w.lastTick = w.clock+now.Sub(w.lastTick), now
	}
	return w.clock
}

// count adds a run to the statistics.
func (w *worker) count(run *abi.Run) {
	if w.runs++; run.Status == abi.StatusTripped {
		w.trippedRuns++
	}
	w.meanLength += (float64(run.Length) - w.meanLength) / float64(min(w.runs, 1<<16))
	w.runCycles += run.Cycles
	if w.exact() {
		w.clock += time.Microsecond + time.Duration(30*run.Length+4*uint64(run.Size))
		if run.Status == abi.StatusTimedOut {
			w.clock += w.timeout
		}
	}
}

// result is a run that was taken out of shared memory, for a closer look.
type result struct {
	abi.Run
	input []byte
	trace []uint32
	arm   uint32
	cut   bool // it was cut down for an obstacle
	origin
}

// origin says where an input came from.
type origin struct {
	parent *entry
	note   string // for its name
	name   string // of its file, if it has one
}

func (o origin) describe() string {
	if o.parent == nil {
		return o.note
	}
	return fmt.Sprintf("src:%s,%s", corpus.Field(o.parent.Name, "id"), o.note)
}

func (w *worker) take(run *abi.Run, input []byte, arm uint32, from origin) *result {
	return &result{*run, slices.Clone(input), w.executor.CopyTrace(run), arm, false, from}
}

func (w *worker) options(arm uint32) executor.Options {
	return executor.Options{Arm: arm, Learn: true, Timeout: w.timeout}
}

// isOrdinary reports whether there is nothing to learn from a run.
func (w *worker) isOrdinary(run *abi.Run) bool {
	return run.Status <= abi.StatusTripped && run.Facts&(abi.FactNewCounts|abi.FactLogged) == 0 && run.Handled == 0 && !w.setsRecord(run) ||
		run.Status == abi.StatusCrashed && run.Facts&abi.FactLogged == 0 && w.isFamiliar(run)
}

// batch runs up to size inputs, each of which next writes into a buffer. It returns how many ran.
func (w *worker) batch(size int, arm uint32, from origin, next func(buffer []byte) []byte) (int, error) {
	size, err := w.claim(min(size, abi.MaxBatch))
	if err != nil {
		return 0, err
	}
	for n := 0; n < size && !w.executor.Full(); n++ {
		w.executor.Commit(len(next(w.executor.Buffer())))
	}
	runs, err := w.executor.Run(w.options(arm))
	w.refund(size - len(runs))
	var results []*result
	for i := range runs {
		run := &runs[i]
		if w.count(run); !w.isOrdinary(run) {
			results = append(results, w.take(run, w.executor.Input(run), arm, from))
		}
	}
	ran := len(runs)
	if err == nil && len(results) > 0 {
		err = w.review(results...)
	}
	return ran, err
}

// runOne runs one input. The result is valid until the next run.
func (w *worker) runOne(input []byte, o executor.Options) (*abi.Run, error) {
	if _, err := w.claim(1); err != nil {
		return nil, err
	}
	run, err := w.executor.RunOne(input, o)
	if err == nil {
		w.count(run)
	}
	return run, err
}

// traceOne runs one input for its trace, and learns nothing from it yet.
func (w *worker) traceOne(input []byte, arm uint32, from origin) (*result, error) {
	run, err := w.runOne(input, executor.Options{Arm: arm, Trace: true, Timeout: w.timeout})
	if err != nil {
		return nil, err
	}
	return w.take(run, input, arm, from), nil
}

func (w *worker) spliceSource() []byte {
	e := w.entries[w.mutator.Below(len(w.entries))]
	if !e.Favoured { // one more draw
		e = w.entries[w.mutator.Below(len(w.entries))]
	}
	return e.Data
}

func (e *entry) runsPerTurn() int {
	const least = 4
	return max(int(turn/max(e.runCost, 1)), least)
}

// fuzz gives an entry one turn.
func (w *worker) fuzz(e *entry, arm uint32) error {
	began := w.tick()
	defer func() { w.charge(e, w.tick()-began) }()
	counter, pull := w.strongestPull(e)
	if steered := pull > w.baseWeight(e)/2 && w.kind == usualTurn; steered && e.aimedAt != counter && w.uses(Solving) {
		return w.aim(e, counter, arm)
	} else if steered && w.shouldFocus(e, counter) {
		return w.focus(e, counter, arm)
	} else if w.shouldStudy(e) {
		return w.study(e, arm)
	} else if len(e.checksums) > 0 && w.mutator.OneIn(2) {
		return w.havocWithRepair(e, arm)
	}
	ran, err := w.batch(e.runsPerTurn(), arm, origin{parent: e, note: "op:havoc"}, func(buffer []byte) []byte {
		return w.mutator.Havoc(buffer, e.Data, e.text)
	})
	if ran > 0 {
		e.runCost = (e.runCost + (w.tick()-began)/time.Duration(ran)) / 2
	}
	if err == nil && w.runs >= w.nextCheck {
		err = w.crossCheck(e, arm)
	}
	return err
}
