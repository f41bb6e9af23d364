package review

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// wires are tripwires that an edge to them opens.
type wires struct {
	set      map[cfg.Node]bool
	observed []cfg.Edge
	analysed int
	widened  bool
}

func (w *wires) IsAimedAt(abi.Trace) bool              { return true }
func (w *wires) Directed() bool                        { return true }
func (w *wires) State() sieve.State                    { return sieve.Fuzz }
func (w *wires) Foresee(cfg.Guess)                     {}
func (w *wires) Trips(n cfg.Node, _ sieve.Arming) bool { return w.set[n] }
func (w *wires) Outdated() bool                        { return w.analysed < len(w.observed) }
func (w *wires) Widen(abi.Trace)                       { w.widened = true }
func (w *wires) Plan() sieve.Plan                      { return sieve.Plan{} }

func (w *wires) Arm(arming sieve.Arming) uint32 {
	return [...]uint32{abi.ArmObserved, abi.ArmSound, 0}[arming]
}

func (w *wires) Observe(edges []cfg.Edge) []cfg.Edge {
	w.observed = append(w.observed, edges...)
	return edges
}

func (w *wires) Analyse() sieve.Change {
	for _, edge := range w.observed[w.analysed:] {
		delete(w.set, edge.Callee)
	}
	w.analysed = len(w.observed)
	return sieve.Change{Opened: true}
}

// bench stands in for the schedule, the oracle, the outbox and the files.
type bench struct {
	*testing.T
	reviewer *Reviewer
	budget   *runner.Budget
	wires    *wires
	saved    []string
	examined []string
}

func newBench(t *testing.T, program func(*wires, []byte, *fake.Run)) *bench {
	b := &bench{T: t, budget: &runner.Budget{}, wires: &wires{set: map[cfg.Node]bool{}}}
	f := fake.New(func(input []byte, run *fake.Run) { program(b.wires, input, run) })
	b.reviewer = New(Config{
		Runs: runner.NewMeter(f, &clock.Virtual{}, b.budget, runner.Limits{}), Queue: queue.New(fake.Counters),
		Cover:     cover.New(fake.Relation{}, fake.Counters, cover.Virgin{All: f.Virgin, Accepted: slices.Clone(f.Virgin)}, cover.NewTotal(fake.Counters)),
		Tripwires: b.wires, Schedule: schedule{}, Oracle: b, Outbox: b, Files: b, OnAnalysis: func(sieve.Change) {}, Widen: true,
	})
	return b
}

func (b *bench) run(arm uint32, inputs ...string) []*runner.Result {
	var data [][]byte
	for _, input := range inputs {
		data = append(data, []byte(input))
	}
	batch := runner.Batch{
		Options: runner.Options{Arm: arm, Learn: true},
		Size:    len(data),
		Next:    runner.Each(data...),
		Keep:    b.reviewer.Wants,
	}
	results, _, err := b.reviewer.config.Runs.Run(batch)
	b.check(err)
	return results
}

func (b *bench) try(inputs ...string) {
	b.check(b.reviewer.Review(b.run(abi.ArmObserved, inputs...)...))
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) entries() []*queue.Entry { return b.reviewer.config.Queue.Entries }

func (b *bench) Wants(run *abi.Run) bool      { return !runner.Finished(run) }
func (b *bench) Examine(r *runner.Result)     { b.examined = append(b.examined, string(r.Input)) }
func (b *bench) ExamineReach(*runner.Result)  {}
func (b *bench) Input(string, []byte)         {}
func (b *bench) Edges([]cfg.Edge)             {}
func (b *bench) Replace(string, []byte) error { return nil }

func (b *bench) Add(_ string, data []byte) (string, error) {
	b.saved = append(b.saved, string(data))
	return fmt.Sprintf("id:%06d", len(b.saved)), nil
}

type schedule struct{}

func (schedule) Add(*queue.Entry)       {}
func (schedule) NoteCovered([]cfg.Node) {}
func (schedule) NoteSaving(float64)     {}
func (schedule) Reweigh()               {}

func TestWhatEarnsAPlace(t *testing.T) {
	b := newBench(t, func(_ *wires, input []byte, run *fake.Run) {
		run.Hit(1)
		defer func() { run.Result.Length = max(run.Result.Length, 10) }()
		switch string(input) {
		case "news":
			run.Hit(2)
		case "past a target":
			run.Reach(1)
			run.Hit(4)
		case "edge":
			run.Call(cfg.Edge{Site: 1, Callee: 9})
		case "long":
			run.Result.Length = 100
		case "crash":
			run.Hit(3)
			run.Crash(11)
		}
	})
	b.try("first", "same", "news", "past a target", "edge", "long", "long", "crash")
	if want := []string{"first", "news", "past a target", "edge", "long"}; !slices.Equal(b.saved, want) {
		t.Errorf("saved %q, want %q", b.saved, want)
	}
}

// Each rerun gets one call further, and logs the edge that opens the next tripwire.
func TestAChainOfEdgesIsFollowedWithoutRecursion(t *testing.T) {
	const length = 200
	depths := map[int]bool{}
	b := newBench(t, func(w *wires, _ []byte, run *fake.Run) {
		depths[runtime.Callers(0, make([]uintptr, 4*length))] = true
		for n := cfg.Node(1); n <= length; n++ {
			run.Call(cfg.Edge{Site: n - 1, Callee: n})
			if w.set[n] {
				run.Trip(n)
				return
			}
			run.Hit(abi.Counter(n))
		}
	})
	for n := range cfg.Node(length + 1) {
		b.wires.set[n] = true
	}
	b.try("input")
	if e := b.entries(); len(e) != 1 || e[0].TrippedAt != cfg.NoNode || len(e[0].Trace) != length || len(depths) > 3 {
		t.Errorf("%d entries, the first tripped at %d, with runs at %d depths of the stack", len(e), e[0].TrippedAt, len(depths))
	}
}

func tripsAtFive(w *wires, input []byte, run *fake.Run) {
	run.Hit(abi.Counter(input[0]))
	if w.set[5] && run.Options.Arm == abi.ArmObserved {
		run.Trip(5)
		return
	}
	run.Hit(5)
	if input[0] == 'R' {
		run.Reach(0)
	}
}

func TestEntriesGoOnWhenTheirTripwireIsGone(t *testing.T) {
	b := newBench(t, tripsAtFive)
	b.wires.set[5] = true
	b.try("a", "b")
	late := b.run(abi.ArmObserved, "c") // it ran before the analysis, and is reviewed after it
	b.check(b.reviewer.Observe([]cfg.Edge{{Callee: 5}}))
	b.check(b.reviewer.Review(late...))
	for _, e := range b.entries() {
		if !e.Hits().Has(5) || len(b.entries()) != 3 {
			t.Errorf("%q still trips at %d", e.Data, e.TrippedAt)
		}
	}
}

func TestAReachThroughATripwireWidensTheSet(t *testing.T) {
	b := newBench(t, tripsAtFive)
	b.wires.set[5] = true
	b.check(b.reviewer.Review(b.run(0, "R")...))
	if !b.wires.widened || !b.entries()[0].Reached {
		t.Errorf("widened: %v, with the entry %+v", b.wires.widened, b.entries()[0])
	}
}

func TestACrashIsExaminedAlthoughTheBudgetEndsBeforeIt(t *testing.T) {
	b := newBench(t, func(_ *wires, input []byte, run *fake.Run) {
		if string(input) == "crash" {
			run.Crash(11)
		}
		run.Call(cfg.Edge{Callee: 9}) // with no trace, the first input needs another run
	})
	results := b.run(abi.ArmObserved, "edge", "crash")
	b.budget.Close()
	if err := b.reviewer.Review(results...); !errors.Is(err, runner.ErrSpent) || !slices.Contains(b.examined, "crash") {
		t.Errorf("examined %q; %v", b.examined, err)
	}
}

func TestAnImportIsQueuedAsItRan(t *testing.T) {
	b := newBench(t, func(_ *wires, _ []byte, run *fake.Run) { run.Hit(1) })
	b.check(b.reviewer.Import(make([]byte, 2*fake.MaxLen), queue.Origin{Source: "sync:store"}))
	if len(b.saved[0]) != fake.MaxLen || len(b.entries()[0].Data) != fake.MaxLen {
		t.Errorf("saved %d bytes, and queued %d", len(b.saved[0]), len(b.entries()[0].Data))
	}
}

func TestARestoredEntryTakesOverTheNewCodeThatItRuns(t *testing.T) {
	b := newBench(t, func(_ *wires, input []byte, run *fake.Run) {
		for _, counter := range input {
			run.Hit(abi.Counter(counter))
		}
	})
	b.try("\x01", "\x01\x02\x03")
	spoilt := b.entries()[1]
	spoilt.Root = b.entries()[0]
	r, err := b.reviewer.trace([]byte("\x01\x02"), abi.ArmObserved, queue.Origin{Parent: spoilt})
	b.check(err)
	b.check(b.reviewer.KeepRestored(r, spoilt, nil))
	if e := b.entries()[2]; !e.Restored || !slices.Equal(e.Fresh, []cfg.Node{2}) || !slices.Equal(spoilt.Fresh, []cfg.Node{3}) {
		t.Errorf("its new code is %v, and the other's %v", e.Fresh, spoilt.Fresh)
	}
}
