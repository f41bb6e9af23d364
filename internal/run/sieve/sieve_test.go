package sieve

import (
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// The blocks of this program, in which pointers can hold goal and other:
//
//	main() { if (…) { (*first)(); (*second)(); } else { cleanUp(); abort(); } }
const branch, first, second, done, leave, left, goal, other, cleanUp = 0, 1, 2, 3, 4, 5, 6, 7, 8

const both = abi.ArmObserved | abi.ArmSound

func newSieve(mode Mode) *Sieve { return aimedAt(target.Place{Node: goal, IsFunction: true}, mode) }

func aimedAt(place target.Place, mode Mode) *Sieve {
	block := func(f cfg.FuncID, exit cfg.Exit, succs ...cfg.BlockID) cfg.Block {
		return cfg.Block{Func: f, Exit: exit, Succs: succs, Pad: cfg.NoBlock, Callee: cleanUp}
	}
	m := &stored.Module{Module: cfg.Module{
		Blocks: []cfg.Block{
			block(
				0,
				cfg.Branch,
				first,
				leave,
			), block(0, cfg.CallIndirect, second), block(0, cfg.CallIndirect, done), block(0, cfg.Return),
			block(0, cfg.Call, left), block(0, cfg.Stop), block(1, cfg.Return), block(2, cfg.Return), block(3, cfg.Return),
		},
		Funcs: []cfg.Function{
			{Entry: branch, End: goal}, {Entry: goal, End: other, Taken: true}, {Entry: other, End: cleanUp, Taken: true},
			{Entry: cleanUp, End: cleanUp + 1},
		},
		Entry: cfg.NoBlock, Main: branch,
	}}
	for b := range cfg.BlockID(len(m.Blocks)) { // each block's counter has its number
		m.Counters = append(m.Counters, stored.Counter{From: cfg.NoBlock, To: b})
	}
	p := &program.Program{Modules: []*program.Module{{Module: m}}, Counters: uint32(len(m.Counters))}
	p.Graph = p.NewGraph()
	targets := []target.Target{{Places: []target.Place{place}}}
	return New(Config{
		Program: p, Graph: p.NewGraph(), Coverage: p.NewCoverageMap(), Watched: targets, Aimed: targets, Mode: mode, Frontier: mode == On,
	})
}

func arms(s *Sieve) [Armings]uint32 { return [...]uint32{s.Arm(Usual), s.Arm(Sound), s.Arm(Unarmed)} }

func TestEachModeArmsItsOwnWay(t *testing.T) {
	const always = abi.ArmObserved | abi.ArmAlways
	for mode, want := range map[Mode][2][Armings]uint32{
		Off: {}, Paper: {{}, {always, always}}, On: {{abi.ArmSound, abi.ArmSound}, {abi.ArmObserved, abi.ArmSound}},
	} {
		s := newSieve(mode)
		inInit := arms(s)
		s.Analyse()
		exploring := arms(s)
		s.Observe([]cfg.Edge{{Site: second, Callee: goal}})
		change := s.Analyse()
		if got := [...][Armings]uint32{exploring, arms(s)}; got != want || inInit != [Armings]uint32{} ||
			s.State() != Fuzz || change.PathFound != (mode != Off) {
			t.Errorf("mode %d: arms %v and then %v, with %+v", mode, inInit, got, change)
		}
	}
}

func TestAnEdgeOpensOnlyWhatCanComeBeforeTheTarget(t *testing.T) {
	s := newSieve(On)
	s.Observe([]cfg.Edge{{Site: second, Callee: goal}})
	s.Analyse()
	if got, want := s.Plan().Bitmaps[0], []byte{0, 0, abi.ArmObserved, abi.ArmObserved}; !slices.Equal(got, want) ||
		!s.SetsDiffer() {
		t.Errorf("the bitmap is %v, want %v", got, want)
	}
	s.Observe([]cfg.Edge{{Site: second, Callee: other}})
	if s.Outdated() {
		t.Error("a call in the target's place cannot come before it")
	}
	s.Observe([]cfg.Edge{{Site: first, Callee: other}})
	if !s.Outdated() || !s.Analyse().Opened || s.Trips(other, Usual) || s.Summary().Tripwired != 1 {
		t.Errorf("after a call before the target: %+v", s.Summary())
	}
}

func kinds(p Plan, n cfg.Node) (kinds []uint32) {
	for _, block := range p.Hooks {
		for _, hook := range block.Hooks {
			if block.Node == n {
				kinds = append(kinds, hook.Kind)
			}
		}
	}
	return kinds
}

func TestARunTripsWhereItLeavesTheWayUntilThatIsWidened(t *testing.T) {
	s := aimedAt(target.Place{Node: done}, On)
	s.Analyse()
	if got := kinds(s.Plan(), leave); !slices.Equal(got, []uint32{abi.HookFrontier}) || s.Plan().Bitmaps[0][3] != both {
		t.Errorf("the branch away has the hooks %v", got)
	}
	s.Widen(abi.TraceOf(abi.NewHit(leave, 1), abi.NewHit(cleanUp, 1)))
	if p := s.Plan(); kinds(p, leave) != nil || p.Bitmaps[0][3] != 0 || s.Summary().Widenings != 1 {
		t.Errorf("after widening: %+v", p)
	}
}

func TestLoggingKeepsThePlansOwnHooks(t *testing.T) {
	plan := newSieve(Off).Plan()
	logging := plan.With([]*hooks.Comparison{{Node: goal, Hook: hooks.Hook{Addr: 4, Kind: abi.HookCompare}}})
	if got := kinds(logging, goal); !slices.Equal(got, []uint32{abi.HookTarget, abi.HookCompare}) ||
		len(kinds(plan, goal)) != 1 {
		t.Errorf("logging has %v, and the plan itself %v", got, kinds(plan, goal))
	}
}
