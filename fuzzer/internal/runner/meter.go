package runner

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// What a run is thought to take, where the clock is virtual.
const (
	costPerRun   = time.Microsecond
	costPerEntry = 30 * time.Nanosecond // of a function
	costPerByte  = 4 * time.Nanosecond
)

// Limits are a campaign's timeouts.
type Limits struct {
	Run  time.Duration // a run is cut off after this
	Hang time.Duration // one that outlasts this is a hang
}

// Stats describes the runs so far.
type Stats struct {
	Runs, Tripped, Cut uint64
	Cycles             uint64
	MeanLength         float64 // of recent runs, in function entries
}

// Meter stands between the search and a Runner.
// It takes runs from the budget, counts them, and gives them their timeout.
type Meter struct {
	Limits Limits

	runner Runner
	clock  clock.Clock
	budget *Budget
	plan   sieve.Plan
	passes []*hooks.Comparison // as Passing gives them
	stats  Stats

	mutex     sync.Mutex
	published Stats
}

// NewMeter returns a meter that has counted nothing.
func NewMeter(r Runner, c clock.Clock, b *Budget, limits Limits) *Meter {
	return &Meter{Limits: limits, runner: r, clock: c, budget: b}
}

// Stats returns the counts so far.
func (m *Meter) Stats() Stats { return m.stats }

// Published returns the counts after the last batch. Any goroutine may call it, also on a nil meter.
func (m *Meter) Published() Stats {
	if m == nil {
		return Stats{}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.published
}

// Runs returns how many runs were counted.
func (m *Meter) Runs() uint64 { return m.stats.Runs }

// MeanCost is the worker's time for each run so far, whatever it was spent on.
func (m *Meter) MeanCost() time.Duration {
	const firstGuess = 125 * time.Microsecond
	return (m.clock.Now() + firstGuess) / time.Duration(m.stats.Runs+1)
}

// Apply sets the plan of later runs.
func (m *Meter) Apply(plan sieve.Plan) {
	m.plan = plan
	m.applyWith(nil)
}

// Pass makes later runs take some comparisons for equal, and no others.
func (m *Meter) Pass(comparisons []*hooks.Comparison) {
	if len(comparisons)+len(m.passes) == 0 {
		return
	}
	m.passes = nil
	for _, c := range comparisons {
		m.passes = append(m.passes, c.Passing())
	}
	m.applyWith(nil)
}

// Logging has some comparisons log their operands, until undo is called.
func (m *Meter) Logging(comparisons []*hooks.Comparison) (undo func()) {
	if len(comparisons) == 0 {
		return func() {}
	}
	m.applyWith(comparisons)
	return func() { m.applyWith(nil) }
}

func (m *Meter) applyWith(logging []*hooks.Comparison) {
	plan := m.plan
	if len(m.passes)+len(logging) > 0 {
		plan = plan.With(slices.Concat(m.passes, logging))
	}
	m.runner.Apply(plan)
}

// Edges returns the indirect edges that runs have logged since the last call.
func (m *Meter) Edges() []cfg.Edge { return m.runner.Edges() }

// Run runs as much of a batch as the budget allows. It returns the wanted results, and how many inputs ran.
func (m *Meter) Run(b Batch) (results []*Result, ran int, err error) {
	b.Size, err = m.budget.claim(min(b.Size, abi.MaxBatch))
	if err != nil {
		return nil, 0, err
	}
	before, wanted := m.stats.Runs, b.Keep
	b.Timeout = cmp.Or(b.Timeout, m.Limits.Run)
	b.Keep = func(run *abi.Run) bool {
		m.count(run)
		return wanted(run)
	}
	results, err = m.runner.Run(b)
	ran = int(m.stats.Runs - before)
	m.budget.refund(b.Size - ran)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.published = m.stats
	return results, ran, err
}

// One runs one input.
func (m *Meter) One(input []byte, o Options) (*Result, error) {
	results, _, err := m.Run(single(input, o))
	return only(results, err)
}

// Check runs an input that has run before, to see whether it does the same. That is not counted as a run.
func (m *Meter) Check(input []byte, o Options) (*Result, error) {
	o.Timeout = cmp.Or(o.Timeout, m.Limits.Run)
	return only(m.runner.Run(single(input, o)))
}

func single(input []byte, o Options) Batch {
	return Batch{Options: o, Size: 1, Next: Each(input), Keep: func(*abi.Run) bool { return true }}
}

func only(results []*Result, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	if len(results) == 0 {
		return nil, errors.New("the program wrote over the memory that it shares with the fuzzer; resume with --executor fork")
	}
	return results[0], nil
}

func (m *Meter) count(run *abi.Run) {
	const recent = 1 << 16 // runs, over which the mean is taken
	s := &m.stats
	s.Runs++
	s.Cycles += run.Cycles
	s.MeanLength += (float64(run.Length) - s.MeanLength) / float64(min(s.Runs, recent))
	cost := costPerRun + time.Duration(run.Length)*costPerEntry + time.Duration(run.Size)*costPerByte
	switch {
	case run.Status == abi.StatusTripped:
		s.Tripped++
	case WasCut(run):
		s.Cut++
	case run.Status == abi.StatusTimedOut:
		cost += m.Limits.Run
	}
	m.clock.Advance(cost)
}
