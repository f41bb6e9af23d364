package finding

import (
	"errors"
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// annex runs a program of its own. Each run waits for a word on gate, which may be an error to fail with.
func (b *bench) annex(program func(string, *fake.Run), gate <-chan error) Annex {
	r := fake.New(func(input []byte, run *fake.Run) { program(string(input), run) })
	runs := runner.NewMeter(r, &clock.Virtual{}, &runner.Budget{}, runner.Limits{})
	return func() (Room, error) { return Room{gated{runs, gate}, b}, nil }
}

type gated struct {
	Checker
	gate <-chan error
}

func (g gated) Check(input []byte, o runner.Options) (*runner.Result, error) {
	if err := <-g.gate; err != nil {
		return nil, err
	}
	return g.Checker.Check(input, o)
}

func hangsOrCrashes(input string, run *fake.Run) {
	if input == "bug" {
		run.Crash(segv, somewhere)
	} else {
		loops(input, run)
	}
}

func TestALongTrialHoldsUpNeitherTheSearchNorACrash(t *testing.T) {
	b := newBench(t, hangsOrCrashes, byFirstWord)
	gate, open := make(chan error), make(chan error)
	close(open)
	b.examiner.patient.annex, b.examiner.prompt.annex = b.annex(hangsOrCrashes, gate), b.annex(hangsOrCrashes, open)
	b.mutants("endless")
	b.clock.Advance(2 * time.Second)
	b.check(b.examiner.Work())
	b.mutants("bug")
	b.check(b.examiner.Work())
	b.check(b.examiner.TryUrgent())
	b.expect("crashes: bug")
	close(gate)
	b.check(b.examiner.Finish(true))
	b.expect("crashes: bug", "hangs: endless")
}

func TestATrialThatIsInterruptedLosesNothing(t *testing.T) {
	b := newBench(t, loops, survives)
	gate := make(chan error, 1)
	b.examiner.patient.annex = b.annex(loops, gate)
	b.mutants("endless")
	b.clock.Advance(2 * time.Second)
	b.check(b.examiner.Work())
	gate <- executor.ErrInterrupted
	b.check(b.examiner.Close())
	b.expect("hang untried: endless")
}

func TestTrialsGoOnInTurnIfNoAnnexOpens(t *testing.T) {
	b := newBench(t, hangsOrCrashes, byFirstWord)
	b.examiner.prompt.annex = func() (Room, error) { return Room{}, errors.New("it is running already") }
	b.mutants("bug")
	b.check(b.examiner.Work())
	b.check(b.examiner.TryUrgent())
	b.expect("crashes: bug")
}
