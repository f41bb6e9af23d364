package compare

import (
	"context"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// judge runs what a fuzzer saved within its budget on the neutral build.
type judge struct {
	Result
	out     string
	goal    string
	budget  time.Duration
	session *replay.Session
	judged  map[string]int // by path: the size that the file had
	edges   map[abi.Counter]bool
}

func (r *Run) newJudge(t Trial, out string) (*judge, error) {
	p, targets, err := openWithTarget(r.buildPath(t.Program, "neutral.sieve"), t.Program)
	if err != nil {
		return nil, err
	}
	j := &judge{
		Result: Result{Version: record.Version}, out: out, goal: t.Program.Goal, budget: r.budget,
		judged: map[string]int{}, edges: map[abi.Counter]bool{},
	}
	how := executor.Invocation{Name: p.Modules[0].Path, Args: t.Program.Args,
		Policy: sandbox.Policy{Memory: fuzzer.DefaultMemory}}
	j.session, err = replay.Start(p, how, targets, time.Second)
	return j, err
}

func (j *judge) goalMet() bool {
	return j.goal == "crash" && j.Crash != nil || j.goal == "reach" && j.Reach != nil
}

// awaitGoal watches a fuzzer that is running. It leaves any error to the last review.
func (j *judge) awaitGoal(ctx context.Context) error {
	kinds := []corpus.Kind{corpus.Crashes}
	if j.goal == "reach" {
		kinds = append(kinds, corpus.Queued)
	}
	const period = 250 * time.Millisecond // a peer runs for at most this long past its goal, which does not count against it
	ticks := time.Tick(period)
	for !j.goalMet() {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			_ = j.review(ctx, kinds...)
		}
	}
	return nil
}

// review runs the files that are new or have changed. Both kinds of fuzzer put the time in a file's name.
func (j *judge) review(ctx context.Context, kinds ...corpus.Kind) error {
	for _, kind := range kinds {
		for _, name := range corpus.List(j.out, kind) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := j.reviewFile(kind, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *judge) reviewFile(kind corpus.Kind, name string) error {
	millis, _ := strconv.Atoi(corpus.Field(name, "time"))
	found := time.Duration(max(millis, 1)) * time.Millisecond
	input, err := corpus.Read(j.out, kind, name)
	if err != nil {
		return err
	}
	path := filepath.Join(string(kind), name)
	if size, known := j.judged[path]; known && size == len(input) || found > j.budget {
		return nil
	}
	if err := j.observe(input, found.Seconds()); err != nil {
		return err
	}
	j.judged[path] = len(input)
	return nil
}

func (j *judge) observe(input []byte, seconds float64) error {
	seen, err := j.session.Observe(input, false)
	if err != nil {
		return err
	}
	for hit := range seen.Trace.Hits() {
		if hit.Counter() >= abi.OwnCounters {
			j.edges[hit.Counter()] = true
		}
	}
	earliest := func(best **float64) {
		if *best == nil || seconds < **best {
			*best = &seconds
		}
	}
	j.Edges = len(j.edges)
	if len(seen.Reached) > 0 {
		earliest(&j.Reach)
	}
	if seen.Status == abi.StatusCrashed && (len(j.session.Targets) == 0 || len(seen.Reached) > 0) {
		earliest(&j.Crash)
	}
	return nil
}
