package compare

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sieverw/sieverw/corpus"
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
	j := &judge{Result: Result{Version: record.Version}, out: out, goal: t.Program.Goal, budget: r.budget, judged: map[string]int{}, edges: map[abi.Counter]bool{}}
	how := executor.Invocation{Name: p.Modules[0].Path, Args: t.Program.Args, Policy: sandbox.Policy{Memory: 2 << 30}}
	j.session, err = replay.Start(p, how, targets, time.Second)
	return j, err
}

func (j *judge) goalMet() bool {
	return j.goal == "crash" && j.Crash != nil || j.goal == "reach" && j.Reach != nil
}

// awaitGoal watches a fuzzer that is running. It leaves any error to the last review.
func (j *judge) awaitGoal(ctx context.Context) {
	kinds := []corpus.Kind{corpus.Crashes}
	if j.goal == "reach" {
		kinds = append(kinds, corpus.Queued)
	}
	for ticks := time.Tick(250 * time.Millisecond); !j.goalMet(); {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			_ = j.review(ctx, kinds...)
		}
	}
}

// review runs the files that are new or have changed. Both kinds of fuzzer put the time in a file's name.
func (j *judge) review(ctx context.Context, kinds ...corpus.Kind) error {
	for _, kind := range kinds {
		for _, name := range corpus.List(j.out, kind) {
			millis, _ := strconv.Atoi(corpus.Field(name, "time"))
			seconds, path := float64(max(millis, 1))/1000, filepath.Join(corpus.Dir(j.out, kind), name)
			input, err := os.ReadFile(path)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if size, known := j.judged[path]; known && size == len(input) || seconds > j.budget.Seconds() {
				continue
			}
			if err := j.observe(input, seconds); err != nil {
				return err
			}
			j.judged[path] = len(input)
		}
	}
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
