// Package review asks three questions of a run: what did it show of the graph, is it a finding, and is it worth
// keeping.
// It is the only way into the queue, and it runs entries again when their tripwires move.
package review

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// Oracle takes the runs that may be findings, and confirms them later. See finding.Examiner.
type Oracle interface {
	Wants(*abi.Run) bool
	Examine(*runner.Result)      // for a crash or a hang
	ExamineReach(*runner.Result) // for a target
}

// Tripwires is what a reviewer needs of a sieve.Sieve.
type Tripwires interface {
	Directed() bool
	State() sieve.State
	Arm(sieve.Arming) uint32
	Trips(cfg.Node, sieve.Arming) bool

	Observe([]cfg.Edge) []cfg.Edge
	Foresee(cfg.Guess)
	Outdated() bool
	Analyse() sieve.Change
	IsAimedAt(abi.Trace) bool
	Widen(abi.Trace)
	Plan() sieve.Plan
}

// Schedule is what a reviewer needs of a schedule.Schedule.
type Schedule interface {
	Add(*queue.Entry)
	NoteCovered([]cfg.Node)
	NoteSaving(share float64)
	Reweigh()
}

// Outbox tells others of news. See exchange.Outbox.
type Outbox interface {
	Input(name string, data []byte)
	Edges([]cfg.Edge)
}

// Files holds the queue on disk.
type Files interface {
	Add(description string, data []byte) (name string, err error)
	Replace(name string, data []byte) error
}

// Config says what a reviewer works with.
type Config struct {
	Runs      *runner.Meter
	Queue     *queue.Queue
	Cover     *cover.Map
	Tripwires Tripwires
	Schedule  Schedule
	Oracle    Oracle
	Outbox    Outbox
	Files     Files
	// OnAnalysis hears what each analysis changed.
	OnAnalysis func(sieve.Change)
	// OnCovered, if it is set, hears of the blocks that a kept input is the first to run.
	OnCovered func([]cfg.Node)

	Widen bool // runs may go unarmed, and the tripwires that one passes on its way to a target are opened
	Seeds bool // this worker runs the seeds, and tells the others of all that it keeps of them
}

// Reviewer is one worker's. A run can bring an edge, an edge can move tripwires, and that calls for more runs.
// All of that goes through one worklist, which is empty whenever a method returns without an error.
type Reviewer struct {
	config  Config
	work    worklist
	longest uint64 // the record length
}

// New returns a reviewer.
func New(c Config) *Reviewer { return &Reviewer{config: c} }

// Wants reports whether there is anything to learn from a run. It is asked of every one.
func (v *Reviewer) Wants(run *abi.Run) bool {
	if run.Facts&abi.FactLogged != 0 || v.config.Oracle.Wants(run) {
		return true
	}
	return runner.Finished(run) && (run.Facts&abi.FactNewCounts != 0 || v.setsRecord(run))
}

// Review learns from runs. The oracle has them all before anything more is run, so no error can lose a finding.
func (v *Reviewer) Review(results ...*runner.Result) error {
	changed := v.absorbEdges()
	for _, r := range results {
		v.config.Oracle.Examine(r)
		if !r.Finished() {
			continue
		}
		newEdge := changed && r.Logged()
		untraced := r.Trace == nil && (newEdge || v.setsRecord(&r.Run))
		// The edge may open the tripwire that ended the run.
		v.work.addRun(candidate{run: r, newEdge: newEdge, again: untraced || newEdge && r.Tripped()})
	}
	return v.drain()
}

// Import runs an input from elsewhere, under the sound set, and reviews it.
func (v *Reviewer) Import(input []byte, from queue.Origin) error {
	r, err := v.trace(input, v.config.Tripwires.Arm(sieve.Sound), from)
	if err != nil {
		return err
	}
	return v.Review(r)
}

// Observe takes in edges that others have found.
func (v *Reviewer) Observe(edges []cfg.Edge) error {
	v.config.Tripwires.Observe(edges)
	return v.drain()
}

// Foresee sets the likely tripwires anew.
func (v *Reviewer) Foresee(guess cfg.Guess) error {
	v.config.Tripwires.Foresee(guess)
	return v.drain()
}

// Analyse sets the first tripwires. From then on they follow the graph by themselves.
func (v *Reviewer) Analyse() error {
	v.analyse()
	return v.drain()
}

// drain works until nothing is left. Tripwires come first, and the queue before newcomers, which may then be no news.
func (v *Reviewer) drain() (err error) {
	for err == nil {
		switch {
		case v.config.Tripwires.Outdated():
			v.analyse()
		case v.work.hasEntries():
			err = v.retrace(v.work.takeEntry())
		case v.work.misrated:
			v.config.Queue.Rerate()
			v.work.misrated = false
		case v.work.hasRuns():
			err = v.settle(v.work.takeRun())
		case len(v.work.unended) > 0:
			err = v.seeToEnd(v.work.takeUnended())
		default:
			return nil
		}
	}
	return err
}

func (v *Reviewer) trace(input []byte, arm uint32, from queue.Origin) (*runner.Result, error) {
	return v.config.Runs.One(input, runner.Options{From: from, Arm: arm, Trace: true})
}

// absorbEdges takes the edges that the last runs logged, and reports whether any was new.
func (v *Reviewer) absorbEdges() bool {
	added := v.config.Tripwires.Observe(v.config.Runs.Edges())
	if len(added) > 0 {
		v.config.Outbox.Edges(added)
	}
	return len(added) > 0
}

// analyse moves the tripwires to where the graph now has them, and lists the entries that would now run otherwise.
func (v *Reviewer) analyse() {
	c := &v.config
	change := c.Tripwires.Analyse()
	c.Runs.Apply(c.Tripwires.Plan())
	c.OnAnalysis(change)
	if change.Rearmed {
		c.Schedule.Reweigh()
	}
	if !change.Opened && !change.Rearmed {
		return
	}
	for _, e := range c.Queue.Entries {
		if change.Rearmed || v.wouldGoOn(e) {
			v.work.addEntry(e)
			v.work.misrated = true
		}
	}
}

// wouldGoOn reports whether an entry ended at a tripwire that is gone.
func (v *Reviewer) wouldGoOn(e *queue.Entry) bool {
	return e.TrippedAt != cfg.NoNode && !v.config.Tripwires.Trips(e.TrippedAt, sieve.Usual)
}

// settle queues or drops a candidate, or runs it again and puts it back.
func (v *Reviewer) settle(c candidate) error {
	if !c.again {
		return v.consider(c.run, c.newEdge)
	}
	r, err := v.trace(c.run.Input, c.run.Arm, c.run.From)
	if err != nil {
		return err
	}
	changed := v.absorbEdges()
	v.config.Oracle.Examine(r)
	if !r.Finished() {
		return nil
	}
	again := changed && r.Tripped()
	v.work.putBack(candidate{run: r, newEdge: c.newEdge, again: again, trippedAgain: again})
	if again && c.trippedAgain {
		return v.runThrough(r)
	}
	return nil
}

// runThrough runs an input with no tripwires, for its edges. Each new edge on its way
// would otherwise cost it one more run, and a long run of a large program may have hundreds.
func (v *Reviewer) runThrough(tripped *runner.Result) error {
	if !v.config.Widen {
		return nil
	}
	r, err := v.trace(tripped.Input, v.config.Tripwires.Arm(sieve.Unarmed), tripped.From)
	if err != nil {
		return err
	}
	v.absorbEdges()
	v.config.Oracle.Examine(r)
	return nil
}

// retrace runs an entry under today's tripwires.
func (v *Reviewer) retrace(e *queue.Entry) error {
	c := &v.config
	r, err := v.trace(e.Data, c.Tripwires.Arm(sieve.Usual), queue.Origin{Parent: e, Op: queue.Rerun})
	if err != nil {
		return err
	}
	changed := v.absorbEdges()
	c.Oracle.Examine(r)
	switch {
	case !r.Finished():
	case changed && r.Tripped():
		v.work.addEntry(e)
	case e.Reached && r.Tripped() && !r.Reached() && c.Widen && c.Tripwires.IsAimedAt(e.Hits()):
		c.Tripwires.Widen(e.Hits())
		c.Runs.Apply(c.Tripwires.Plan())
	default:
		if !e.Reached {
			c.Oracle.ExamineReach(r)
		}
		v.adopt(e, r)
	}
	return nil
}
