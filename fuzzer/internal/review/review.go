// Package review asks three questions of a run: what did it show of the graph, is it a finding, and is it worth keeping.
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

// Oracle decides whether runs are findings. See finding.Examiner.
type Oracle interface {
	Wants(*abi.Run) bool
	Examine(*runner.Result) error
	ExamineReach(*runner.Result) error
}

// Tripwires is what a reviewer needs of a sieve.Sieve.
type Tripwires interface {
	Directed() bool
	State() sieve.State
	SetsDiffer() bool
	Arm(sieve.Arming) uint32
	Trips(cfg.Node, sieve.Arming) bool
	Matters(abi.Counter, sieve.Arming) bool

	Observe([]cfg.Edge) []cfg.Edge
	Outdated() bool
	Analyse() sieve.Change
	Widen(abi.Trace)
	Plan() sieve.Plan
}

// Schedule is what a reviewer needs of a schedule.Schedule.
type Schedule interface {
	Add(*queue.Entry)
	NoteCovered([]cfg.Node)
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

	Widen bool // open the tripwires that an entry passed on its way to a target
	Seeds bool // this worker runs the seeds, and tells the others of all that it keeps of them
}

// Reviewer is one worker's.
type Reviewer struct {
	config           Config
	longest          uint64 // the record length
	retracing, stale bool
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

// Review learns from runs.
func (v *Reviewer) Review(results ...*runner.Result) error {
	changed, err := v.absorbEdges()
	for _, r := range results {
		if err == nil {
			err = v.reviewOne(r, changed && r.Logged())
		}
	}
	return err
}

// Import runs an input from elsewhere, under the sound set, and reviews it.
func (v *Reviewer) Import(input []byte, from queue.Origin) error {
	r, err := v.trace(input, v.config.Tripwires.Arm(sieve.Sound), from)
	if err != nil {
		return err
	}
	return v.Review(r)
}

func (v *Reviewer) trace(input []byte, arm uint32, from queue.Origin) (*runner.Result, error) {
	return v.config.Runs.One(input, runner.Options{From: from, Arm: arm, Trace: true})
}

func (v *Reviewer) reviewOne(r *runner.Result, newEdge bool) error {
	// The edge may have opened the tripwire that ended the run.
	again := newEdge && r.Tripped() || r.Finished() && r.Trace == nil && (newEdge || v.setsRecord(&r.Run))
	for again {
		var err error
		if r, err = v.trace(r.Input, r.Arm, r.From); err != nil {
			return err
		}
		if again, err = v.absorbEdges(); err != nil {
			return err
		}
		again = again && r.Tripped()
	}
	if err := v.config.Oracle.Examine(r); err != nil || !r.Finished() {
		return err
	}
	return v.consider(r, newEdge)
}

// absorbEdges takes the edges that the last runs logged, and reports whether any was new.
func (v *Reviewer) absorbEdges() (bool, error) {
	added := v.config.Tripwires.Observe(v.config.Runs.Edges())
	if len(added) == 0 {
		return false, nil
	}
	v.config.Outbox.Edges(added)
	return true, v.Observe(nil)
}

// Observe takes in edges that others have found.
func (v *Reviewer) Observe(edges []cfg.Edge) error {
	v.config.Tripwires.Observe(edges)
	if !v.config.Tripwires.Outdated() {
		return nil
	}
	return v.Analyse()
}

// Analyse moves the tripwires to where the graph now has them, while the program waits.
func (v *Reviewer) Analyse() error {
	c := &v.config
	change := c.Tripwires.Analyse()
	c.Runs.Apply(c.Tripwires.Plan())
	c.OnAnalysis(change)
	if change.PathFound {
		c.Schedule.Reweigh()
	}
	if !change.Opened && !change.PathFound {
		return nil
	}
	c.Cover.ForgetDropped()
	return v.retraceQueue(change.PathFound)
}

// retraceQueue reruns the entries that ended at a tripwire which is now gone, or all of them.
func (v *Reviewer) retraceQueue(all bool) error {
	v.stale = true
	if v.retracing {
		return nil // the loop below goes round again
	}
	v.retracing = true
	defer func() { v.retracing = false }()
	for ; v.stale; all = false {
		v.stale = false
		for _, e := range v.config.Queue.Entries {
			if !all && (e.TrippedAt == cfg.NoNode || v.config.Tripwires.Trips(e.TrippedAt, e.Arming())) {
				continue
			}
			if err := v.retrace(e); err != nil {
				return err
			}
		}
	}
	v.config.Queue.Rerate()
	return nil
}

// retrace runs an entry under today's tripwires.
func (v *Reviewer) retrace(e *queue.Entry) error {
	c := &v.config
	e.Wide = e.Wide && c.Tripwires.SetsDiffer()
	r, err := v.trace(e.Data, c.Tripwires.Arm(e.Arming()), queue.Origin{Parent: e, Op: queue.Rerun})
	if err != nil {
		return err
	}
	if !r.Finished() {
		return v.Review(r)
	}
	changed, err := v.absorbEdges()
	if err != nil {
		return err
	}
	if changed && r.Tripped() {
		return v.retrace(e)
	}
	if e.Reached && r.Tripped() && !r.Reached() && c.Widen {
		c.Tripwires.Widen(e.Hits())
		c.Runs.Apply(c.Tripwires.Plan())
		return nil
	}
	wasReached := e.Reached
	v.adopt(e, r)
	if wasReached {
		return nil
	}
	return c.Oracle.ExamineReach(r)
}
