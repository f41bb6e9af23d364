// Package hooks owns the calls of the runtime that a campaign patches into a running program: which there are,
// and their code.
package hooks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/trampolines"
)

// Hook is a call of the runtime inside a block.
type Hook struct {
	Addr     uint64 // the original instruction that it comes before, or 0 for the block's start
	Kind, ID uint32 // see abi.HookShift
	A, B     trampolines.Argument
}

// Pass is the Kind of a hook that calls nothing, and only sets the flags as two equal operands do.
const Pass = 1 << (32 - abi.HookShift)

// Block is a block and its hooks, in order of address.
type Block struct {
	Node  cfg.Node
	Hooks []Hook
}

// Set holds hooks by their block.
type Set map[cfg.Node][]Hook

// ForTargets returns the hooks that report the targets, each under its index, and their waypoints.
func ForTargets(targets []target.Target) Set {
	set, routes := Set{}, Routes(targets)
	for i, t := range targets {
		hook := Hook{Kind: abi.HookTarget, ID: uint32(i)}
		if t.Ordered && i < len(targets)-1 {
			continue
		}
		if t.Ordered {
			hook.ID, hook.A, hook.B = 0, constant(int32(routes[0].Legs[i].After)), constant(int32(i))
		}
		for _, p := range t.Places {
			hook.Addr = uint64(p.Addr)
			set.Add(p.Node, hook)
		}
	}
	set.addWaypoints(routes)
	return set
}

// SetAside makes the hook of a target one that does not disarm a run under the likely set.
func (s Set) SetAside(index int, t target.Target) {
	for _, p := range t.Places {
		for i, hook := range s[p.Node] {
			if hook.Kind == abi.HookTarget && hook.ID == uint32(index) {
				s[p.Node][i].ID |= abi.HookVariant
			}
		}
	}
}

func constant(value int32) trampolines.Argument { return trampolines.Argument{Constant: value} }

// Frontier trips a run at the start of a block, under the given abi.Arm bits, after counting a counter.
func Frontier(n cfg.Node, sets byte, counter int32) Hook {
	return Hook{Kind: abi.HookFrontier, ID: uint32(sets), A: constant(counter), B: constant(int32(n))}
}

// Exit is Frontier for the likely set, which trips only a run that is on no detour.
func Exit(n cfg.Node, counter int32) Hook {
	hook := Frontier(n, abi.ArmLikely, counter)
	hook.Kind = abi.HookExit
	return hook
}

// Starter says where an import has the function that it starts or installs.
type Starter struct {
	Kind     uint32 // abi.HookThread or abi.HookHandler
	Argument x86.Reg
	// The argument leads to the function through so many pointers, of which the last lies at Offset.
	Loads, Offset int32
}

// HookFor returns the hook that logs the function at a call of the import.
func (s Starter) HookFor(call program.ImportCall) Hook {
	way := trampolines.Argument{Constant: s.Loads<<abi.LoadsShift | s.Offset}
	return Hook{Addr: uint64(call.Addr), Kind: s.Kind, ID: uint32(call.Block), A: pointerIn(s.Argument), B: way}
}

// Add puts a hook in a block, after those that it has at the same address.
func (s Set) Add(n cfg.Node, hook Hook) { s[n] = append(s[n], hook) }

// Blocks lists the set in order.
func (s Set) Blocks() []Block {
	var blocks []Block
	for _, n := range slices.Sorted(maps.Keys(s)) {
		SortByAddr(s[n])
		blocks = append(blocks, Block{n, s[n]})
	}
	return blocks
}

// SortByAddr puts the hooks of one block in order.
func SortByAddr(hooks []Hook) {
	slices.SortStableFunc(hooks, func(a, b Hook) int { return cmp.Compare(a.Addr, b.Addr) })
}
