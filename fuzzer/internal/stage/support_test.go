package stage

import (
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/fuzzer/internal/slow"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// A test's program hits start, where its comparisons are, and goal once it has passed them.
const start, goal abi.Counter = 1, 2

// bench has one entry, and stands in for the reviewer, the guide and the comparisons.
type bench struct {
	*testing.T
	tools       *Tools
	runner      *fake.Runner
	entry       *queue.Entry
	comparisons []hooks.Comparison

	found    []*runner.Result // that hit goal
	restored []byte
	keys     []abi.Counter
	learned  []string
	aims     int
	isChief  bool
	keywords [][]byte
	movers   []string
	used     [][]byte // by the new code
	tokens   [][]byte // near the target, and beside any word
}

func newBench(t *testing.T, seed string, program func([]byte, *fake.Run), comparisons ...hooks.Comparison) *bench {
	b := &bench{T: t, comparisons: comparisons}
	b.runner = fake.New(func(input []byte, run *fake.Run) {
		run.Hit(start)
		program(input, run)
	})
	for i := range comparisons {
		comparisons[i].Node, comparisons[i].Hook = cfg.Node(start), hooks.Hook{Kind: abi.HookCompare, ID: uint32(i)}
		comparisons[i].Next = 1
	}
	timer, entries := &clock.Virtual{}, queue.New(fake.Counters)
	coverage := cover.New(fake.Relation{}, fake.Counters, cover.Virgin{All: b.runner.Virgin, Accepted: make([]byte, fake.Counters)}, cover.NewTotal(fake.Counters))
	b.tools = &Tools{
		Clock: timer, Mutator: &mutate.Mutator{Rand: mutate.NewRand(1), Other: func() []byte { return []byte(seed) }},
		Runs:  runner.NewMeter(b.runner, timer, &runner.Budget{}, runner.Limits{Run: time.Second}),
		Queue: entries, Cover: coverage, Reviewer: b, Admit: b.Review, Guide: b, Comparisons: b, Arm: func(sieve.Arming) uint32 { return 0 },
		Words: b, Motion: motion.New(timer), MaxLen: fake.MaxLen, Solving: true, Inference: true, Structure: true,
	}
	b.tools.checksums = newChecksums(b.tools)
	b.tools.Slow = slow.New(slow.Config{Clock: timer, Runs: b.tools.Runs})
	r, err := b.tools.Runs.One([]byte(seed), runner.Options{Trace: true})
	b.check(err)
	b.entry = &queue.Entry{Entry: corpus.Entry{Data: r.Input, Trace: r.Trace}, Length: r.Length, RunCost: 10 * time.Microsecond}
	entries.Add(b.entry, queue.Origin{})
	coverage.Add(r.Trace, false)
	return b
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) turn() *schedule.Turn {
	return &schedule.Turn{Entry: b.entry, Weight: 1, BaseWeight: 1}
}

// turnAt is one that the entry has earned by getting to a counter.
func (b *bench) turnAt(counter abi.Counter) *schedule.Turn {
	return &schedule.Turn{Entry: b.entry, Weight: 4, BaseWeight: 1, Obstacle: counter, Bonus: 3}
}

// solve gives the entry its turns at that stage.
func (b *bench) solve() {
	b.Helper()
	defer b.tools.checksums.setBlind(true)()
	s := newSolve(b.tools, newSolver(b.tools))
	b.check(s.Run(b.turn()))
	for s.count > 0 {
		b.check(s.Run(b.turn()))
	}
}

func (b *bench) Wants(run *abi.Run) bool { return run.Facts&abi.FactNewCounts != 0 }

func (b *bench) Review(results ...*runner.Result) error {
	for _, r := range results {
		if r.Trace.Has(goal) {
			b.found = append(b.found, r)
		}
	}
	return nil
}

func (b *bench) KeepRestored(r *runner.Result, _ *queue.Entry, _ abi.Trace) error {
	b.restored = r.Input
	return nil
}

func (b *bench) Shorten(e *queue.Entry, r *runner.Result) error {
	e.Data = r.Input
	return nil
}

func (b *bench) Distance(cfg.Node) int32  { return 0 }
func (b *bench) Closest() int32           { return 1 }
func (b *bench) IsChief(abi.Counter) bool { return b.isChief }
func (b *bench) Keywords(int) [][]byte    { return b.keywords }
func (b *bench) KeepMover(r *runner.Result) error {
	b.movers = append(b.movers, string(r.Input))
	return nil
}

func (b *bench) Has(id hooks.ComparisonID) bool             { return int(id) < len(b.comparisons) }
func (b *bench) At(id hooks.ComparisonID) *hooks.Comparison { return &b.comparisons[id] }
func (b *bench) Ways(hooks.ComparisonID) []cfg.Node         { return []cfg.Node{cfg.Node(goal)} }

func (b *bench) Deciding(n cfg.Node) []hooks.ComparisonID   { return b.In(n) }
func (b *bench) Learn(token []byte)                         { b.learned = append(b.learned, string(token)) }
func (b *bench) Beside([]byte) [][]byte                     { return b.tokens }
func (b *bench) UsedBy([]cfg.Node) [][]byte                 { return b.used }
func (b *bench) Near() [][]byte                             { return b.tokens }
func (b *bench) LacksKeys(abi.Counter) bool                 { return b.keys == nil }
func (b *bench) NoteKeys(_ abi.Counter, keys []abi.Counter) { b.keys = keys }
func (b *bench) IsNearest([]byte) bool                      { return false }
func (b *bench) Aims() int                                  { return b.aims }

func (b *bench) In(n cfg.Node) (ids []hooks.ComparisonID) {
	for i := range b.comparisons {
		if b.comparisons[i].Node == n {
			ids = append(ids, hooks.ComparisonID(i))
		}
	}
	return ids
}
