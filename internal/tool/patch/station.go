package patch

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sieve"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/behaviour"
)

// station runs one build with no tripwires, and keeps its output.
type station struct {
	subject  *record.Subject
	executor *executor.Executor
	judge    *trace.Judge
	changes  []int // by target, an index of the result's, or noChange
	aliases  []behaviour.Alias
}

const noChange = -1

func openStation(subject *record.Subject, how executor.Invocation, scratch string, maxLen int) (*station, error) {
	workspace, err := executor.NewWorkspace(how.ShowingResults(), scratch)
	if err != nil {
		return nil, err
	}
	e, err := executor.New(executor.Config{
		Program: subject.Program, Workspace: workspace, Kind: executor.Auto, MaxLen: maxLen, FixedClock: true, KeepsOutput: true,
	})
	if err != nil {
		workspace.Remove()
		return nil, err
	}
	s := &station{subject: subject, executor: e, judge: trace.NewJudge(subject.Program, workspace)}
	e.SetHooks(sieve.Watching(subject.Program, subject.Targets))
	return s, nil
}

// start takes an input that gets the program to read it.
func (s *station) start(input []byte, own *side) error {
	if err := s.executor.Start(input); err != nil {
		return err
	}
	first := s.subject.Program.Modules[0]
	alias := func(path, name string) {
		s.aliases = append(s.aliases, behaviour.Alias{Path: []byte(path), Name: []byte(name)})
	}
	alias(s.executor.Workspace.Scratch, "SCRATCH")
	alias(first.File, "PROGRAM")
	alias(first.Path, "PROGRAM")
	alias(s.executor.Workspace.Name, "PROGRAM")
	alias(filepath.Dir(first.File), "BUILD")
	if own.tree != "" {
		alias(string(own.tree), "")
	}
	return nil
}

func (s *station) close() {
	if s != nil {
		s.executor.Close()
		s.judge.Close()
		s.executor.Workspace.Remove()
	}
}

// sight is what a station has seen of one run. Its output is valid until the station runs again.
type sight struct {
	abi.Run
	output      behaviour.Output
	reached     []int // changes
	mayBeACrash bool
}

// run returns the sights of the first few inputs, at least one.
func (s *station) run(inputs [][]byte, timeout time.Duration) ([]sight, error) {
	e, options := s.executor, executor.Options{Trace: true, Timeout: timeout}
	for i := 0; i < len(inputs) && !e.Full(); i++ {
		e.Add(inputs[i])
	}
	runs, err := e.Run(options)
	if err != nil {
		return nil, err
	}
	switch aside := slices.IndexFunc(runs, func(run abi.Run) bool { return run.Status == abi.StatusUnsupported }); {
	case aside > 0:
		runs = runs[:aside]
	case aside == 0:
		run, err := e.Repeat(inputs[0], runs[0], options)
		if err != nil {
			return nil, err
		}
		runs = []abi.Run{*run}
	}
	sights := make([]sight, len(runs))
	for i := range runs {
		sights[i] = s.sightOf(&runs[i])
	}
	return sights, nil
}

func (s *station) sightOf(run *abi.Run) sight {
	seen := sight{Run: *run, output: behaviour.Of(s.executor.Output(run), s.aliases)}
	for _, t := range target.In(s.executor.Trace(run), s.subject.Targets) {
		if s.changes[t] != noChange {
			seen.reached = append(seen.reached, s.changes[t])
		}
	}
	seen.mayBeACrash = s.judge.Exits().MayBeIn(run)
	return seen
}
