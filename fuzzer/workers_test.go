package fuzzer_test

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/rewriter"
)

// Under the race detector, this holds all that a campaign's goroutines share.
func TestWorkersShareACampaign(t *testing.T) {
	folder := t.TempDir()
	rewritten := filepath.Join(folder, "records.sieve")
	if _, err := rewriter.Rewrite(t.Context(), rewriter.Options{Program: "../examples/demo/records", Output: rewritten}); err != nil {
		t.Fatal(err)
	}
	var calls int // the two callbacks never run at once, so they need no lock
	o := fuzzer.Options{
		Command: []string{rewritten, "@@"}, Folder: filepath.Join(folder, "out"), Store: filepath.Join(folder, "store"),
		Seeds: "../examples/demo/seeds", Targets: []string{"string:rendered %lu", "string:%u tiles"}, Workers: 2, Runs: 60_000,
		Log: func(string) { calls++ }, Progress: func(*fuzzer.Status) { calls++ },
	}
	first, err := fuzzer.Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	queued := len(corpus.List(o.Folder, corpus.Queued))
	shared, _ := filepath.Glob(filepath.Join(o.Store, "*", "*"))
	if first.Runs != o.Runs || !first.Targets[0].Reached || len(shared) == 0 || first.FirstUnjudged != queued || calls == 0 {
		t.Errorf("with %d files in the queue and %d in the store: %+v", queued, len(shared), first)
	}

	// The second sitting has no budget, and is stopped from outside once it has fuzzed.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var stopped atomic.Bool
	o.Runs, o.Progress = 0, func(s *fuzzer.Status) {
		if s.Runs > 2*first.Runs {
			stopped.Store(true)
			stop()
		}
	}
	second, err := fuzzer.Run(ctx, o)
	if err != nil || !stopped.Load() || second.Running || second.Edges < first.Edges || !second.Targets[0].Reached {
		t.Errorf("%+v, %v", second, err)
	}
}
