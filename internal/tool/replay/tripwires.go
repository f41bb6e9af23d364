package replay

import (
	"errors"
	"fmt"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// Arm sets the tripwires that a campaign would have once it had observed some edges.
// They hold for the runs that ask for the result's Arm.
func (s *Session) Arm(edges []cfg.Edge) *sieve.Sieve {
	tripwires := sieve.New(sieve.Config{
		Program: s.Program, Graph: pointers.Graph(s.Program), Coverage: s.Program.NewCoverageMap(), Watched: s.Targets, Aimed: s.Targets,
		Mode: sieve.On, Frontier: true,
	})
	tripwires.Observe(edges)
	tripwires.Analyse()
	tripwires.Plan().ApplyTo(s.Executor)
	return tripwires
}

// whereTripped says where a campaign's usual tripwires end the run of an input, or "" if they do not.
func (s *Session) whereTripped(input []byte, edges []cfg.Edge) (string, error) {
	arm := s.Arm(edges).Arm(sieve.Usual)
	defer s.Executor.SetHooks(s.watching)
	run, err := s.Executor.RunOne(input, executor.Options{Arm: arm, Fresh: true, Timeout: s.Timeout})
	if err != nil || run.Status != abi.StatusTripped {
		return "", err
	}
	g := s.Program.Graph
	switch n := s.Executor.TrippedAt(run); {
	case n == cfg.NoNode:
		return "", errors.New("the program overwrote the record of where it tripped")
	case g.Entry(n) == n:
		return "the entry of " + s.Program.Label(n), nil
	default:
		return fmt.Sprintf("%v in %s", g.Block(n).Addr, s.Program.Label(n)), nil
	}
}
