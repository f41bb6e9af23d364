package replay

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/callee"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// This file has the runs that log what calls are given, and what branches compare.

// logging gives later runs some more hooks, until undo is called.
func (s *Session) logging(more []*hooks.Comparison) (undo func()) {
	s.Executor.SetHooks(sieve.Plan{Hooks: s.watching}.With(more).Hooks)
	return func() { s.Executor.SetHooks(s.watching) }
}

func (s *Session) runLogged(input []byte, how executor.Logging) (control.Run, error) {
	run, err := s.Executor.RunOne(input, executor.Options{Trace: true, Timeout: s.Timeout, Logging: how})
	if err != nil {
		return control.Run{}, err
	}
	return control.Run{Trace: s.Executor.CopyTrace(run), Log: slices.Clone(s.Executor.Compares(run))}, nil
}

// riskAt says how much of a call an input controls, as far as stepTime shows.
func (s *Session) riskAt(site target.Target, input []byte) (control.Risk, error) {
	const probed, room = 128, 16
	watch, end := control.NewWatch(s.Program, site), time.Now().Add(stepTime)
	defer s.logging(watch.Hooks())()
	found, err := watch.Probe(input, probed, func(count int, write func([]byte, int) []byte) (runs []control.Run, err error) {
		runs = make([]control.Run, count)
		for i := 0; i < count && err == nil; i++ {
			if i == count-1 || time.Now().Before(end) {
				runs[i], err = s.runLogged(write(make([]byte, 0, min(len(input)+room, MaxLen)), i), control.Logging)
			}
		}
		return runs, err
	})
	if err != nil {
		return control.NoControl, err
	}
	return control.RiskOf(site.Callee, found.Controlled), nil
}

// riskAtCrash is riskAt the call of the C library in which a run has crashed, if there is one. copies says that this fills a buffer.
func (s *Session) riskAtCrash(crash *trace.Crash, input []byte) (worst control.Risk, copies bool, _ error) {
	culprits := crash.Culprits()
	if len(culprits) == len(crash.Stack) {
		return control.NoControl, false, nil
	}
	for _, site := range s.callsBehind(culprits[0]) {
		risk, err := s.riskAt(site, input)
		if err != nil {
			return control.NoControl, false, err
		}
		if risk > worst {
			worst, copies = risk, slices.Contains(callee.RolesOf(site.Callee), callee.Destination)
		}
	}
	return worst, copies, nil
}

// callsBehind returns the calls of known imports that may be under way at a frame: its own, or a tail call by the function that it calls.
func (s *Session) callsBehind(frame trace.Frame) []target.Target {
	for _, m := range s.Program.Modules {
		id := m.BlockAt(frame.Addr - 1)
		if m.Name != frame.Module || id == cfg.NoBlock {
			continue
		}
		caller := &m.Blocks[id]
		known := target.CallsIn(s.Program, m, func(name string) bool { return callee.RolesOf(name) != nil })
		return slices.DeleteFunc(known, func(site target.Target) bool {
			_, at := s.Program.Locate(site.Places[0].Node)
			isTail := caller.Exit == cfg.Call && m.Blocks[at].Exit == cfg.JumpImport && m.Blocks[at].Func == m.Blocks[caller.Callee].Func
			return at != id && !isTail
		})
	}
	return nil
}

// MakesCommand reports whether the program runs a command that the input controls. Such an input must not run outside containment.
func (s *Session) MakesCommand(input []byte) (bool, error) {
	for _, m := range s.Program.Shown() {
		for _, site := range target.CallsIn(s.Program, m, callee.RunsCommand) {
			if risk, err := s.riskAt(site, input); err != nil || risk == control.ControlledCommand {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// ComparedAt returns in words the first few pairs of values that decide a branch in an input's run.
func (s *Session) ComparedAt(branch cfg.Node, input []byte) (pairs []string, _ error) {
	const shown = 4
	all := hooks.NewComparisons(s.Program)
	var deciding []*hooks.Comparison
	for _, id := range all.Deciding(branch) {
		deciding = append(deciding, all.At(id))
	}
	defer s.logging(deciding)()
	run, err := s.runLogged(input, executor.Logging{PerSite: shown})
	for _, c := range run.Log[:min(len(run.Log), shown)] {
		pairs = append(pairs, describePair(c))
	}
	return pairs, err
}

func describePair(c abi.Compare) string {
	if c.Size > 0 {
		return fmt.Sprintf("%#x with %#x", binary.LittleEndian.Uint64(c.A[:]), binary.LittleEndian.Uint64(c.B[:]))
	}
	a, _, _ := bytes.Cut(c.A[:], []byte{0})
	b, _, _ := bytes.Cut(c.B[:], []byte{0})
	return fmt.Sprintf("%+q with %+q", a, b)
}
