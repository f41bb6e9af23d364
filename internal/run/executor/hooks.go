package executor

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/trampolines"
)

// SetHooks replaces all hooks, from the next batch on. No block may come twice.
func (e *Executor) SetHooks(blocks []hooks.Block) {
	e.control.PatchCount = uint32(e.patcher.Patches(e.control.Patches[:], blocks))
	e.patchVersion++
	e.control.PatchVersion = e.patchVersion
}

// SetDetours replaces the calls that keep an abi.HookExit from tripping.
func (e *Executor) SetDetours(detours []abi.Detour) {
	c := e.control
	if int(c.DetourCount) != len(detours) || !slices.Equal(c.Detours[:len(detours)], detours) {
		c.DetourCount = uint32(copy(c.Detours[:], detours))
		c.DetourVersion++
	}
}

// TrippedAt returns the block at which a run tripped.
func (e *Executor) TrippedAt(run *abi.Run) cfg.Node {
	m, rest := e.Place(run.Places[0])
	if m == nil && rest < uint64(e.Program.Graph.Blocks()) {
		return cfg.Node(rest)
	}
	return e.functionAt(run.Places[0])
}

// Waits returns the table that gives, for the id of each abi.HookWait, the abi.Arm bits under which its block trips.
func (e *Executor) Waits() []byte { return e.control.Waits[:] }

// Bitmap returns a module's activation bitmap: for each function, the abi.Arm bits under which its entry trips.
func (e *Executor) Bitmap(m *program.Module) []byte {
	return e.states[m.Index][trampolines.BitmapOffset:][:len(m.Funcs)]
}
