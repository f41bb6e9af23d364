// Package fake gives tests a runner whose program is a Go function.
package fake

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// The size of a fake program's coverage map, and its longest input.
const Counters, MaxLen = 256, 4096

// Runner implements runner.Runner.
type Runner struct {
	Program func(input []byte, run *Run)
	Virgin  []byte
	Plan    sieve.Plan
	MaxLen  int
	Ran     int   // inputs, checks too
	Fail    error // if set, Run returns it

	edges []cfg.Edge
	known map[cfg.Edge]bool
}

// New returns a runner to which all coverage is news.
func New(program func(input []byte, run *Run)) *Runner {
	const allBuckets = 0xff
	return &Runner{Program: program, MaxLen: MaxLen, Virgin: bytes.Repeat([]byte{allBuckets}, Counters), known: map[cfg.Edge]bool{}}
}

// Apply implements runner.Runner.
func (f *Runner) Apply(plan sieve.Plan) { f.Plan = plan }

// Edges implements runner.Runner.
func (f *Runner) Edges() []cfg.Edge {
	edges := f.edges
	f.edges = nil
	return edges
}

// Run implements runner.Runner.
func (f *Runner) Run(b runner.Batch) ([]*runner.Result, error) {
	if f.Fail != nil {
		return nil, f.Fail
	}
	var results []*runner.Result
	for i := range b.Size {
		run := &Run{Options: b.Options, runner: f, counts: map[abi.Counter]uint{}, visits: map[uint32]uint16{}}
		run.Result = runner.Result{Index: i, Arm: b.Arm, From: b.From, TrippedAt: cfg.NoNode}
		run.Result.Input = b.Next(make([]byte, 0, f.MaxLen))
		f.Program(run.Result.Input, run)
		f.Ran++
		run.collect()
		if b.Keep(&run.Result.Run) {
			results = append(results, &run.Result)
		}
	}
	return results, nil
}

// Run is what a fake program can see and do.
type Run struct {
	Options runner.Options
	Result  runner.Result

	runner *Runner
	counts map[abi.Counter]uint
	visits map[uint32]uint16 // by comparison
}

// Hit counts in some counters, and enters a function for each.
func (r *Run) Hit(counters ...abi.Counter) {
	for _, counter := range counters {
		r.counts[counter]++
		r.Result.Length++
	}
}

// Reach passes a target.
func (r *Run) Reach(target int) {
	r.counts[abi.Counter(target)] = 1
	r.Result.Facts |= abi.FactReached
}

// Crash ends the run with a signal at some places.
func (r *Run) Crash(signal uint32, places ...uint64) {
	r.Result.Status, r.Result.Code = abi.StatusCrashed, signal
	copy(r.Result.Places[:], places)
}

// Hang has the run time out.
func (r *Run) Hang() {
	r.Result.Status = abi.StatusTimedOut
	if r.Options.Cut != 0 {
		r.Result.Facts |= abi.FactCut
	}
}

// Trip ends the run at a tripwire.
func (r *Run) Trip(at cfg.Node) { r.Result.Status, r.Result.TrippedAt = abi.StatusTripped, at }

// Call makes an indirect edge.
func (r *Run) Call(edge cfg.Edge) {
	if f := r.runner; !f.known[edge] {
		f.known[edge] = true
		f.edges = append(f.edges, edge)
		r.Result.Facts |= abi.FactLogged
	}
}

// Equal compares two numbers of some size, and logs them if the plan has a hook with the site for its id.
func (r *Run) Equal(site uint32, size uint8, a, b uint64) bool {
	c := abi.Compare{Site: site, Size: size}
	binary.LittleEndian.PutUint64(c.A[:], a)
	binary.LittleEndian.PutUint64(c.B[:], b)
	r.log(c)
	return a == b || r.hasHook(site, hooks.Pass)
}

func (r *Run) hasHook(site, kind uint32) bool {
	return slices.ContainsFunc(r.runner.Plan.Hooks, func(b hooks.Block) bool {
		return slices.ContainsFunc(b.Hooks, func(h hooks.Hook) bool { return h.ID == site && h.Kind == kind })
	})
}

// HasPrefix is Equal for strings.
func (r *Run) HasPrefix(site uint32, text []byte, prefix string) bool {
	c := abi.Compare{Site: site, Length: uint8(len(prefix))}
	copy(c.A[:], text)
	copy(c.B[:], prefix)
	r.log(c)
	return bytes.HasPrefix(text, []byte(prefix))
}

func (r *Run) log(c abi.Compare) {
	c.Visit = r.visits[c.Site]
	r.visits[c.Site]++
	for _, block := range r.runner.Plan.Hooks {
		for _, hook := range block.Hooks {
			if int(c.Visit) < r.Options.Log.PerSite && hook.ID == c.Site && hook.Kind != hooks.Pass {
				r.Result.Log = append(r.Result.Log, c)
				r.Result.CompareCount++
			}
		}
	}
}

// collect does with the counters what the runtime does.
func (r *Run) collect() {
	const oddNumber = 0x9e3779b97f4a7c15
	trace, virgin := abi.Trace{}, r.runner.Virgin
	learn := r.Options.Learn && r.Result.Finished()
	for _, counter := range slices.Sorted(maps.Keys(r.counts)) {
		bucket := bucketOf(r.counts[counter])
		trace = append(trace, uint32(abi.NewHit(counter, bucket)))
		r.Result.Signature = r.Result.Signature*oddNumber + uint64(abi.NewHit(counter, bucket))
		if virgin[counter]&bucket != 0 && (learn || r.Options.Trace) {
			r.Result.Facts |= abi.FactNewCounts
		}
		if learn {
			virgin[counter] &^= bucket
		}
	}
	if r.Options.Trace || !r.Result.Finished() || r.Result.Facts&abi.FactNewCounts != 0 {
		r.Result.Trace = trace
	}
}

func bucketOf(count uint) byte {
	passed, _ := slices.BinarySearch([]uint{1, 2, 3, 7, 15, 31, 127}, count)
	return 1 << passed
}

// Relation is a cover.Relation in which each counter has the block of its own number.
type Relation struct{}

// Visit implements cover.Relation.
func (Relation) Visit(counter abi.Counter, enter func(cfg.Node) bool) { enter(cfg.Node(counter)) }

// Evidence implements cover.Relation.
func (Relation) Evidence(hit []byte) []int32 {
	evidence := slices.Repeat([]int32{-1}, len(hit))
	for counter, buckets := range hit {
		if buckets != 0 {
			evidence[counter] = int32(counter)
		}
	}
	return evidence
}
