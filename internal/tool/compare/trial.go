package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/cpu"
)

// Result is a judged trial. A time that is absent means that the budget ended first.
type Result struct {
	Version int      `json:"version"`
	Runs    float64  `json:"runs"`
	Seconds float64  `json:"seconds"` // on one core, which the fuzzer shared with its program
	Reach   *float64 `json:"reach_seconds"`
	Crash   *float64 `json:"crash_seconds"`
	Edges   int      `json:"edges"`
}

const resultFile = "result.json"

// timeToSave is how long a fuzzer has after SIGTERM.
const timeToSave = 5 * time.Second

func (r *Run) trialPath(t Trial) string { return filepath.Join(r.Folder, "trials", t.String()) }

// Result returns a trial's result, or nil if it has none yet.
func (r *Run) Result(t Trial) *Result {
	result := &Result{}
	if record.Read(r.trialPath(t), resultFile, result) != nil {
		return nil
	}
	return result
}

// runAll runs the trials that have no result yet, so many at once. The first error ends them all.
func (r *Run) runAll(ctx context.Context, trials []Trial, jobs int) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group sync.WaitGroup
	slots := make(chan struct{}, jobs)
	for i, t := range trials {
		slots <- struct{}{}
		if ctx.Err() != nil || r.Result(t) != nil {
			<-slots
			continue
		}
		r.Log(fmt.Sprintf("trial %d of %d: %v", i+1, len(trials), t))
		group.Go(func() {
			if err := parallel.Catch(func() error { return r.runTrial(ctx, t) }); err != nil {
				stop(err)
			}
			<-slots
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

// runTrial starts afresh: a trial that was stopped has had only part of its budget, and must not count.
func (r *Run) runTrial(ctx context.Context, t Trial) error {
	folder := r.trialPath(t)
	if err := cmp.Or(os.RemoveAll(folder), os.MkdirAll(folder, 0o755)); err != nil {
		return err
	}
	// AFL++'s manual advises memory for the input file.
	scratch, err := os.MkdirTemp("/dev/shm", "sieverw-")
	if err != nil {
		scratch = folder
	} else {
		defer os.RemoveAll(scratch)
	}
	j, err := r.newJudge(t, filepath.Join(folder, "out"))
	if err != nil {
		return err
	}
	defer j.session.Close()
	_, release := cpu.Claim() // the fuzzer and its program inherit the core
	defer release()
	words, env := r.commandOf(t, filepath.Join(folder, "out"))
	running, stop := context.WithCancel(ctx)
	defer stop()
	c := exec.CommandContext(running, words[0], words[1:]...)
	c.Dir = folder
	c.Env = slices.Concat(os.Environ(), env, []string{"AFL_TMPDIR=" + scratch})
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	c.WaitDelay = timeToSave
	c.Cancel = func() error { return c.Process.Signal(syscall.SIGTERM) }
	var watcher errgroup.Group
	if isPeer(t.Fuzzer) && t.Program.Goal != "" {
		// A peer knows no target, so its first crash need not be the one that counts.
		watcher.Go(func() error {
			defer stop()
			return parallel.Catch(func() error { return j.awaitGoal(running) })
		})
	}
	began := time.Now()
	said, ending := c.CombinedOutput()
	seconds := time.Since(began).Seconds()
	stop()
	if err := cmp.Or(watcher.Wait(), ctx.Err()); err != nil {
		return err
	}
	result := &j.Result
	result.Seconds, result.Runs = seconds, runsOf(j.out)
	if !j.goalMet() && !endedProperly(t.Fuzzer, ending) || result.Runs == 0 {
		return fmt.Errorf("%s did not run properly in trial %v, so there is no comparison:\n%s",
			t.Fuzzer, t, lastLines(colour.ReplaceAll(said, nil)))
	}
	if err := j.review(ctx, corpus.Queued, corpus.Reached, corpus.Crashes); err != nil {
		return err
	}
	return record.Write(folder, resultFile, result)
}

func endedProperly(fuzzer string, ending error) bool {
	const budgetEnded = 3 // sieverw's exit code for a goal that was missed
	exit, ok := errors.AsType[*exec.ExitError](ending)
	return ending == nil || ok && !isPeer(fuzzer) && exit.ExitCode() == budgetEnded
}

var (
	colour    = regexp.MustCompile(`\x1b[\[(][0-9;?]*[A-Za-z]|[\x0e\x0f]`)
	runsField = regexp.MustCompile(`execs_done\s*: (\d+)`)
)

func runsOf(out string) float64 {
	stats, _ := limited.ReadFile(filepath.Join(out, corpus.Instance, "fuzzer_stats"), maxNote)
	if match := runsField.FindSubmatch(stats); match != nil {
		runs, _ := strconv.ParseFloat(string(match[1]), 64)
		return runs
	}
	return 0
}

func (r *Run) commandOf(t Trial, out string) (words, env []string) {
	p := t.Program
	seconds, seed := fmt.Sprint(int(r.budget.Seconds())), fmt.Sprint(t.Number+1)
	common := []string{"-i", r.path(p.Seeds), "-o", out, "-V", seconds, "-s", seed}
	if mode, ours := strings.CutPrefix(t.Fuzzer, "sieverw-"); ours {
		self, _ := os.Executable() // starting "" fails with a clear enough error
		words = slices.Concat([]string{self, "fuzz", "--tripwires", mode}, common)
		if p.Target != "" {
			words = append(words, "-t", p.Target)
		}
		if p.Goal != "" {
			words = append(words, "--stop-on", p.Goal)
		}
		return slices.Concat(words, []string{"--", r.buildPath(p, "plain.sieve")}, p.Args), nil
	}
	env = []string{"AFL_NO_UI=1", "AFL_NO_AFFINITY=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1"}
	build, cmplog := strings.CutSuffix(t.Fuzzer, "-cmplog")
	words = append([]string{"afl-fuzz"}, common...)
	if cmplog {
		words = append(words, "-c", r.buildPath(p, t.Fuzzer))
	}
	words = append(words, "--", r.buildPath(p, build))
	if build == "afl" {
		words = append(words, p.Args...)
	}
	return words, env
}
