package sieve

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// maxFrontier leaves room for the hooks that a campaign cannot do without. Past it, a run trips at its next call.
const maxFrontier = abi.MaxPatches / 2

// hooked keeps the list of a plan's hooks, and remakes only those of the blocks that have changed.
type hooked struct {
	standing hooks.Set // all but the tripwires
	frontier map[cfg.Node]hooks.Hook
	exits    map[cfg.Node]hooks.Hook
	unused   byte // the abi.Arm bits of sets that no run has, and whose hooks would only cost time
	stale    []cfg.Node
	blocks   []hooks.Block // plans share it, so it is replaced and never changed
}

func newHooked() hooked { return hooked{frontier: map[cfg.Node]hooks.Hook{}} }

func (h *hooked) setStanding(set hooks.Set) {
	h.stale = slices.AppendSeq(h.stale, maps.Keys(h.standing))
	h.stale = slices.AppendSeq(h.stale, maps.Keys(set))
	h.standing = set
}

// setFrontier gives a block a tripwire under some sets, or takes it away if there are none.
func (h *hooked) setFrontier(n cfg.Node, sets byte, counter int32) {
	old, had := h.frontier[n]
	switch hook := hooks.Frontier(n, sets, counter); {
	case had && sets == 0:
		delete(h.frontier, n)
	case sets == 0, had && old == hook, !had && len(h.frontier) >= maxFrontier:
		return
	default:
		h.frontier[n] = hook
	}
	h.stale = append(h.stale, n)
}

func (h *hooked) setExits(exits map[cfg.Node]hooks.Hook) {
	for n := range h.exits {
		if _, stays := exits[n]; !stays {
			h.stale = append(h.stale, n)
		}
	}
	for n := range exits {
		if !h.isExit(n) {
			h.stale = append(h.stale, n)
		}
	}
	h.exits = exits
}

func (h *hooked) setUnused(sets byte) {
	if sets != h.unused {
		h.unused, h.stale = sets, slices.AppendSeq(h.stale, maps.Keys(h.frontier))
	}
}

func (h *hooked) dropExit(n cfg.Node) {
	if h.isExit(n) {
		delete(h.exits, n)
		h.stale = append(h.stale, n)
	}
}

func (h *hooked) isExit(n cfg.Node) bool {
	_, is := h.exits[n]
	return is
}

func (h *hooked) isFrontier(n cfg.Node) bool {
	_, is := h.frontier[n]
	return is
}

// list returns the blocks in order.
func (h *hooked) list() []hooks.Block {
	if len(h.stale) == 0 {
		return h.blocks
	}
	slices.Sort(h.stale)
	rest, merged := h.blocks, make([]hooks.Block, 0, len(h.blocks)+len(h.stale))
	for _, n := range slices.Compact(h.stale) {
		at, had := searchBlocks(rest, n)
		merged, rest = append(merged, rest[:at]...), rest[at:]
		if had {
			rest = rest[1:]
		}
		if list := h.hooksOf(n); len(list) > 0 {
			merged = append(merged, hooks.Block{Node: n, Hooks: list})
		}
	}
	h.blocks, h.stale = append(merged, rest...), nil
	return h.blocks
}

func (h *hooked) hooksOf(n cfg.Node) []hooks.Hook {
	list := slices.Clone(h.standing[n])
	if hook, has := h.frontier[n]; has && byte(hook.ID)&^h.unused != 0 {
		list = append(list, hook)
	}
	if hook, has := h.exits[n]; has {
		list = append(list, hook)
	}
	hooks.SortByAddr(list)
	return list
}

func searchBlocks(blocks []hooks.Block, n cfg.Node) (int, bool) {
	return slices.BinarySearchFunc(blocks, n, func(b hooks.Block, n cfg.Node) int { return cmp.Compare(b.Node, n) })
}
