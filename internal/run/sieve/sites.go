package sieve

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// sites are the calls by which a program starts processes and threads, installs handlers, and waits for those.
type sites struct {
	hooks hooks.Set
	waits []cfg.Node // by the id of their abi.HookWait
}

// starters says where each of these imports has the function that it starts or installs.
var starters = map[string]hooks.Starter{
	"pthread_create": {Kind: abi.HookThread, Argument: x86.RDX},
	"thrd_create":    {Kind: abi.HookThread, Argument: x86.RSI},
	// std::thread gets a unique_ptr to an object, whose third virtual function is the routine.
	"_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE": {
		Kind: abi.HookThread, Argument: x86.RSI, Loads: 3, Offset: 16,
	},
	"signal":        {Kind: abi.HookHandler, Argument: x86.RSI},
	"__sysv_signal": {Kind: abi.HookHandler, Argument: x86.RSI},
	"sysv_signal":   {Kind: abi.HookHandler, Argument: x86.RSI},
	"bsd_signal":    {Kind: abi.HookHandler, Argument: x86.RSI},
	"sigset":        {Kind: abi.HookHandler, Argument: x86.RSI},
	"sigaction":     {Kind: abi.HookHandler, Argument: x86.RSI, Loads: 1},
	"timer_create":  {Kind: abi.HookHandler, Argument: x86.RSI, Loads: 1, Offset: 16}, // sigev_notify_function
	// OpenMP's threads outlive the function that they are given.
	"GOMP_parallel":          {Kind: abi.HookHandler, Argument: x86.RDI},
	"GOMP_parallel_sections": {Kind: abi.HookHandler, Argument: x86.RDI},
}

var (
	// waiting lists the imports in which a thread waits for others.
	waiting = strings.Fields(`pthread_join thrd_join _ZNSt6thread4joinEv sem_wait pthread_barrier_wait pthread_cond_wait cnd_wait
		_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE pause sigsuspend sigwait`)
	// quiet lists imports that wake no thread and raise no signal but a fault, beside those that never call back.
	quiet = strings.Fields(`pthread_join thrd_join _ZNSt6thread4joinEv sem_wait sem_init pthread_mutex_init pthread_cond_init
		sleep usleep nanosleep clock_nanosleep sched_yield abort __assert_fail __cxa_finalize qsort bsearch rand srand random
		_Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZNSt8ios_base4InitD1Ev _Unwind_Resume`)
)

func findSites(p *program.Program) sites {
	found := sites{hooks: hooks.Set{}}
	startsThreads := false
	for _, m := range p.Modules {
		for id := range cfg.BlockID(len(m.Blocks)) {
			if m.Blocks[id].Traits&cfg.Forks != 0 {
				found.disarmAt(p.Graph.Node(m.Index, id))
			}
		}
		for _, call := range m.DirectCalls(func(i cfg.Import) bool { return i.Name == "posix_spawn" || i.Name == "posix_spawnp" }) {
			found.disarmAt(p.Graph.Node(m.Index, call.Block))
		}
		for _, call := range m.DirectCalls(func(i cfg.Import) bool { return starters[i.Name].Kind != 0 }) {
			starter := starters[m.Imports[m.Blocks[call.Block].Callee].Name]
			found.hooks.Add(p.Graph.Node(m.Index, call.Block), starter.HookFor(call))
			startsThreads = startsThreads || starter.Kind == abi.HookThread
		}
	}
	if startsThreads {
		found.addWaits(p)
	}
	return found
}

// withTargets returns their hooks, and those that report some targets.
func (s sites) withTargets(targets []target.Target) hooks.Set {
	set := hooks.ForTargets(targets)
	for n, list := range s.hooks {
		set[n] = append(set[n], list...)
	}
	return set
}

// disarmAt takes a block that starts a process. A child goes its own way, so from then on no order is known.
func (s *sites) disarmAt(n cfg.Node) { s.hooks.Add(n, hooks.Hook{Kind: abi.HookDisarm}) }

// addWaits has threads say where they wait. One that went to sleep before the snapshot has passed no tripwire in the run.
func (s *sites) addWaits(p *program.Program) {
	for _, m := range p.Modules {
		for _, call := range m.DirectCalls(func(i cfg.Import) bool { return slices.Contains(waiting, i.Name) }) {
			if n := p.Graph.Node(m.Index, call.Block); len(s.waits) < abi.MaxWaits {
				s.hooks.Add(n, hooks.Hook{Kind: abi.HookWait, ID: uint32(len(s.waits))})
				s.waits = append(s.waits, n)
			}
		}
	}
}

// findWakers returns the blocks that may wake a thread, raise a signal or set a timer.
func findWakers(p *program.Program) []cfg.Node {
	var wakers []cfg.Node
	for _, m := range p.Modules {
		for _, call := range m.DirectCalls(func(i cfg.Import) bool { return mayWake(p, i) }) {
			wakers = append(wakers, p.Graph.Node(m.Index, call.Block))
		}
		for id := range cfg.BlockID(len(m.Blocks)) {
			if makesSystemCall(m, id) {
				wakers = append(wakers, p.Graph.Node(m.Index, id))
			}
		}
	}
	return wakers
}

func mayWake(p *program.Program, imported cfg.Import) bool {
	isRewritten := slices.ContainsFunc(p.Modules, func(m *program.Module) bool {
		_, exports := m.Exports[imported.Name]
		return exports
	})
	switch {
	case isRewritten, imported.Role == cfg.RunsMain, imported.Role == cfg.Exits:
		return false
	case imported.Role == cfg.NoCallBack:
		return imported.Name == "pthread_mutex_unlock"
	}
	return !slices.Contains(quiet, imported.Name)
}

func makesSystemCall(m *program.Module, id cfg.BlockID) bool {
	const syscall = "\x0f\x05"
	b := &m.Blocks[id]
	return bytes.Contains(m.Image.Bytes(uint64(b.Addr), uint64(b.Size)), []byte(syscall)) &&
		slices.ContainsFunc(m.Instructions(id, nil), func(in program.Instruction) bool { return in.Flow() == x86.Syscall })
}
