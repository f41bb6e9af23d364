package fuzzer

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// station is where one worker's inputs run: its core, its scratch folder, its executor and its judge.
type station struct {
	executor *executor.Executor
	runner   *runner.Program
	judge    *trace.Judge
	release  func()
	// Trials go on in these, beside the search. They are nil where that cannot be.
	prompt, patient *annex
	freeCore        func() bool

	mutex  sync.Mutex // keeps interrupt and close apart
	closed bool
}

// openStation binds the calling goroutine to a core, which its program shares.
func openStation(c *campaign, worker int) (*station, error) {
	workspace, err := executor.NewWorkspace(c.subject.invocation, c.folder.scratch(worker))
	if err != nil {
		return nil, err
	}
	e, err := executor.New(executor.Config{
		Program: c.subject.program, Workspace: workspace, Kind: executor.Kind(c.options.Executor),
		MaxLen: c.options.MaxLen, FixedClock: c.options.repeats(), KeepsProcessor: runtime.GOMAXPROCS(0) > c.options.Workers,
	})
	if err != nil {
		workspace.Remove()
		return nil, err
	}
	s := &station{executor: e, runner: runner.NewProgram(e), judge: trace.NewJudge(c.subject.program, workspace)}
	s.runner.OnReach, s.freeCore = c.options.Reaching, func() bool { return false }
	if hasAnnexes(&c.options) {
		s.prompt = newAnnex(c, e, c.folder.scratch(worker)+".prompt")
		s.patient = newAnnex(c, e, c.folder.scratch(worker)+".patient")
		s.freeCore = c.cores.HasFree
	}
	workspace.Core, s.release = cpu.Claim()
	return s, nil
}

// start starts the program. If that does not get to its input, the error has its last words.
func (s *station) start(input []byte) error {
	err := s.executor.Start(input)
	if failed, ok := errors.AsType[*executor.StartError](err); !ok || failed.IsExplained {
		return err
	}
	_, outcome, _ := s.judge.TryFile(s.executor.Program.Modules[0].File, input, time.Second)
	if outcome == nil || outcome.LastWords() == "" {
		return err
	}
	return fmt.Errorf("%w\nit said: %.300s", err, outcome.LastWords())
}

// interrupt ends the run in progress, and makes every later one fail. Any goroutine may call it.
func (s *station) interrupt() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.closed {
		s.executor.Interrupt()
		s.judge.Interrupt()
		s.prompt.interrupt()
		s.patient.interrupt()
	}
}

func (s *station) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	s.prompt.close()
	s.patient.close()
	s.judge.Close()
	s.executor.Close()
	s.executor.Workspace.Remove()
	s.release()
}
