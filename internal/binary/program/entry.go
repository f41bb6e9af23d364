package program

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
)

// EntryAt returns the entry of the function that starts at an address of a module.
func (p *Program) EntryAt(m *Module, addr uint64) (cfg.Node, bool) {
	byAddr := func(f cfg.Function, addr cfg.Addr) int { return cmp.Compare(f.Addr, addr) }
	f, ok := slices.BinarySearchFunc(m.Funcs, cfg.Addr(addr), byAddr)
	if !ok {
		return cfg.NoNode, false
	}
	return p.Graph.Node(m.Index, m.Funcs[f].Entry), true
}
