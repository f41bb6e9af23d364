package finding

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

const (
	segv      = uint32(syscall.SIGSEGV)
	somewhere = 1<<abi.PlaceShift | 0x1000
	crashExit = 101
	// The queue is taken to hit the counters below unqueued.
	unqueued abi.Counter = 100
)

// bench has a fake program, and stands in for its original and for the folder.
type bench struct {
	*testing.T
	clock    clock.Virtual
	runner   *fake.Runner
	book     *Book
	examiner *Examiner
	entries  int

	// original returns the cause of the crash that an input gives there, or "", and how it ends.
	original func(input string) (string, trace.Outcome)
	trials   int
	files    []Earlier
	logged   []string
	reviewed []string
	stopped  bool
}

func survives(string) (string, trace.Outcome) { return "", trace.Outcome{} }

func newBench(t *testing.T, program func(input string, run *fake.Run), original func(string) (string, trace.Outcome)) *bench {
	b := &bench{T: t, original: original}
	b.runner = fake.New(func(input []byte, run *fake.Run) { program(string(input), run) })
	b.open()
	return b
}

// open begins a campaign, which resumes from the files so far.
func (b *bench) open() {
	b.runner.Fail = nil
	b.book = NewBook(BookConfig{
		Targets: []string{"goal"}, Save: b.save, Remove: b.remove, Seconds: func() float64 { return 1 }, Log: b.log,
		StopOnCrash: true, Stop: func() { b.stopped = true },
	})
	b.examiner = NewExaminer(Config{
		Book: b.book, Clock: &b.clock, Judge: b, Pace: NewPace(&b.clock, func() int { return b.entries }, func() bool { return false }),
		Runs:        runner.NewMeter(b.runner, &b.clock, &runner.Budget{}, runner.Limits{Run: MinTimeout, Hang: MinHangTimeout}),
		IsCrashExit: func(status int) bool { return status == crashExit },
		IsQueued:    func(counter abi.Counter) bool { return counter < unqueued },
		OnReach:     func() {},
		Review: func(results ...*runner.Result) error {
			b.reviewed = append(b.reviewed, string(results[0].Input))
			return nil
		},
	})
	b.book.Resume(Past{Findings: b.files})
	for _, f := range b.files {
		b.check(b.examiner.Recall(f))
	}
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) log(format string, args ...any) {
	b.logged = append(b.logged, fmt.Sprintf(format, args...))
}

func (b *bench) save(kind corpus.Kind, description string, data []byte) (string, error) {
	name := fmt.Sprintf("id:%06d,%s", len(b.files), description)
	b.files = append(b.files, Earlier{kind, name, data})
	return name, nil
}

func (b *bench) remove(kind corpus.Kind, name string) error {
	b.files = slices.DeleteFunc(b.files, func(f Earlier) bool { return f.Kind == kind && f.Name == name })
	return nil
}

// mutants runs inputs as a stage would, and has them examined.
func (b *bench) mutants(inputs ...string) {
	for _, input := range inputs {
		r, err := b.examiner.config.Runs.Check(
			[]byte(input),
			runner.Options{From: queue.Origin{Parent: &queue.Entry{}}, Trace: true},
		)
		b.check(err)
		b.examiner.Examine(r)
		if r.Finished() {
			b.examiner.ExamineReach(r)
		}
	}
}

// search lets time pass in turns, each of which does what turn says.
func (b *bench) search(length time.Duration, turn func()) {
	for end := b.clock.Now() + length; b.clock.Now() < end; {
		turn()
		b.clock.Advance(2 * time.Millisecond)
		b.check(b.examiner.Work())
	}
}

func (b *bench) finding() { b.entries++ }
func (b *bench) idle()    {}

// interrupt ends the campaign with no time for anything.
func (b *bench) interrupt() {
	b.runner.Fail = executor.ErrInterrupted
	_ = b.examiner.Finish(false)
	b.check(b.examiner.Close())
}

// expect takes each file as "crashes: INPUT", or for one that is unconfirmed, as "KIND WHY: INPUT".
func (b *bench) expect(want ...string) {
	b.Helper()
	var got []string
	for _, f := range b.files {
		where := string(f.Kind)
		if d := doubtOf(f.Name); f.Kind == corpus.Unconfirmed {
			where = string(d.kind) + " " + string(d.why)
		}
		got = append(got, where+": "+string(f.Data))
	}
	if !slices.Equal(got, want) {
		b.Errorf("the folder holds\n  %s\nwant\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func (b *bench) Glance(input []byte, _ time.Duration) (trace.Ending, error) {
	cause, outcome := b.original(string(input))
	if cause != "" {
		outcome.Signal, outcome.Suspect = syscall.SIGSEGV, true
	}
	return outcome.Ending, b.runner.Fail
}

func (b *bench) Try(input []byte, timeout time.Duration) (*trace.Crash, *trace.Outcome, error) {
	cause, outcome := b.original(string(input))
	ending, err := b.Glance(input, timeout)
	if err != nil {
		return nil, nil, err
	}
	b.trials++
	outcome.Ending = ending
	if cause == "" {
		return nil, &outcome, nil
	}
	return &trace.Crash{Kind: cause, Signal: int(segv), ID: cause}, &outcome, nil
}
