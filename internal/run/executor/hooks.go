package executor

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// SetHooks replaces all hooks, from the next batch on. No block may come twice.
func (e *Executor) SetHooks(blocks []hooks.Block) {
	e.control.PatchCount = uint32(e.patcher.Patches(e.control.Patches[:], blocks))
	e.control.PatchVersion++
}

// TrippedAt returns the block at which a run tripped.
func (e *Executor) TrippedAt(run *abi.Run) cfg.Node {
	m, rest := e.Place(run.Places[0])
	if m != nil && rest < uint64(len(m.Funcs)) {
		return e.Program.Graph.Node(m.Index, m.Funcs[rest].Entry)
	} else if m == nil && rest < uint64(e.Program.Graph.Blocks()) {
		return cfg.Node(rest)
	}
	return cfg.NoNode
}
