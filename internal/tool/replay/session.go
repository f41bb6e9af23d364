// Package replay runs single inputs outside a campaign: to explain them, to group crashes, and to shrink them.
package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/sieve"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Session is a started program with its targets watched.
type Session struct {
	Program  *program.Program
	Targets  []target.Target
	Executor *executor.Executor
	Judge    *trace.Judge
	Timeout  time.Duration
	// Tell, if set, is told of work that will take a while, and of what a file has lost.
	Tell func(string)

	how        executor.Invocation
	scratch    string
	watching   []hooks.Block // what every run has
	debugNames target.DebugNames
	edges      []cfg.Edge // those that the campaign observed
	changed    []string   // the inherited variables that are not as they were in it
}

// MaxLen is the largest input that a session takes.
const MaxLen = 1 << 28

// Start starts a program in a scratch folder of its own.
func Start(p *program.Program, how executor.Invocation, targets []target.Target, timeout time.Duration) (*Session, error) {
	scratch, err := os.MkdirTemp("", "sieverw-")
	if err != nil {
		return nil, err
	}
	s := &Session{Program: p, Targets: targets, Timeout: timeout, how: how, scratch: scratch}
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) start() error {
	workspace, err := executor.NewWorkspace(s.how, filepath.Join(s.scratch, "run"))
	if err != nil {
		return err
	}
	s.Judge = trace.NewJudge(s.Program, workspace)
	s.Executor, err = executor.New(executor.Config{Program: s.Program, Workspace: workspace, Kind: executor.Auto, MaxLen: MaxLen})
	if err != nil {
		return err
	}
	s.watching = sieve.Watching(s.Program, s.Targets)
	s.Executor.SetHooks(s.watching)
	return s.Executor.Start(s.reader().Sample())
}

// Close ends the program and removes the scratch folder.
func (s *Session) Close() {
	if s.Executor != nil {
		s.Executor.Close()
	}
	if s.Judge != nil {
		s.Judge.Close()
	}
	_ = os.RemoveAll(s.scratch) // the system clears its temporary folder anyway
}

// interrupt makes the run in progress, and every later one, fail. Any goroutine may call it.
func (s *Session) interrupt() {
	s.Executor.Interrupt()
	s.Judge.Interrupt()
}

// Observation is what the rewritten program shows of a run with no tripwires.
type Observation struct {
	abi.Run
	Trace   abi.Trace
	Reached []int // indexes of targets
}

// Observe runs an input in the rewritten program.
func (s *Session) Observe(input []byte, fresh bool) (*Observation, error) {
	if len(input) > MaxLen {
		return nil, fmt.Errorf("the input has more than %d bytes; shorten it", MaxLen)
	}
	options := executor.Options{Fresh: fresh, Trace: true, Timeout: s.Timeout}
	if fresh && s.how.Channel.HasSocket() {
		options.Slept = trace.Linger
	}
	run, err := s.Executor.RunOne(input, options)
	if err != nil {
		return nil, err
	}
	o := &Observation{Run: *run, Trace: s.Executor.CopyTrace(run)}
	o.Reached = target.In(o.Trace, s.Targets)
	return o, nil
}

// Result describes one run in full.
type Result struct {
	Outcome string       `json:"outcome"` // exit, crash, timeout or out-of-memory
	Exit    int          `json:"exit_status"`
	Crash   *trace.Crash `json:"crash,omitempty"`
	Reached []string     `json:"reached"`
	Refused []string     `json:"refused,omitempty"` // by containment
	// KilledBy names a signal that ended it and is no crash, such as that of a limit. Exit is then -1.
	KilledBy string `json:"killed_by,omitempty"`
	// Idle says that it did not exit, but had read its input and only waited.
	Idle bool `json:"idle,omitempty"`
	// OverLimit says that it allocates more than a campaign lets it.
	OverLimit bool `json:"over_memory_limit,omitempty"`
	// TrippedAt is where a campaign's tripwires would end the run, or "".
	TrippedAt string `json:"tripped_at,omitempty"`
	// Conversation is what the original and its peer have said, if the input comes on a socket.
	Conversation *peer.Conversation `json:"conversation,omitempty"`
	// Warning is set for an input that makes a command.
	Warning string `json:"warning,omitempty"`
	// Output is set if that was asked for.
	Output *SavedOutput `json:"output,omitempty"`
}

// Explain runs an input with and without tripwires, and in the original.
func (s *Session) Explain(input []byte) (*Result, error) {
	r, err := s.examine(input)
	if err == nil && len(s.Targets) > 0 && len(r.Reached) == 0 {
		r.TrippedAt, err = s.whereTripped(input, slices.Concat(s.edges, s.Executor.Edges()))
	}
	if err != nil {
		return r, err
	}
	makes, err := s.MakesCommand(input)
	if makes {
		r.Warning = control.CommandWarning
	}
	return r, err
}

// examine runs an input in a fresh process, for what it reaches, and in the judge, for how it ends.
func (s *Session) examine(input []byte) (*Result, error) {
	seen, err := s.Observe(input, true)
	if err != nil {
		return nil, err
	}
	r := &Result{Outcome: "exit", Reached: s.names(seen.Reached)}
	crash, outcome, err := s.try(input, seen)
	switch {
	case err != nil:
		return nil, err
	case crash != nil:
		r.Outcome, r.Crash = "crash", crash
	case outcome.TimedOut:
		r.Outcome = "timeout"
	case outcome.OutOfMemory:
		r.Outcome = "out-of-memory"
	case outcome.Signal != 0 && !outcome.Idle:
		r.KilledBy = executor.SignalName(int(outcome.Signal))
	}
	r.Conversation = outcome.Said
	r.Exit, r.Idle, r.Refused, r.OverLimit = outcome.Exit, outcome.Idle, outcome.Refused, outcome.OverLimit
	return r, nil
}

// try runs an input in the judge, given what the rewritten program showed of it.
func (s *Session) try(input []byte, seen *Observation) (*trace.Crash, *trace.Outcome, error) {
	crash, outcome, err := s.Judge.Try(input, s.Timeout)
	if crash != nil {
		crash.Distinguish(&seen.Run)
		s.name(crash)
	}
	return crash, outcome, err
}

func (s *Session) names(reached []int) []string {
	names := []string{}
	for _, i := range reached {
		names = append(names, s.Targets[i].Name)
	}
	return names
}
