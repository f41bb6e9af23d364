package program

import (
	"slices"
	"sort"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/compare"
)

// EntryAt returns the entry of the function that starts at an address of a module.
func (p *Program) EntryAt(m *Module, addr uint64) (cfg.Node, bool) {
	f, ok := m.functionAt(addr)
	if !ok {
		return cfg.NoNode, false
	}
	return p.Graph.Node(m.Index, f.Entry), true
}

func (m *Module) functionAt(addr uint64) (*cfg.Function, bool) {
	if len(m.Funcs) == 0 || cfg.Addr(addr) < m.Funcs[0].Addr || cfg.Addr(addr) > m.Funcs[len(m.Funcs)-1].Addr {
		return nil, false // as most addresses are those of data
	}
	f := &m.Funcs[sort.Search(len(m.Funcs), func(i int) bool { return m.Funcs[i].Addr >= cfg.Addr(addr) })]
	return f, f.Addr == cfg.Addr(addr)
}

// FallsFrom returns the block that lies just before one and goes on to it, or nil.
func (m *Module) FallsFrom(id cfg.BlockID) *cfg.Block {
	if id == 0 || m.Blocks[id-1].Func != m.Blocks[id].Func || !slices.Contains(m.Blocks[id-1].Succs, id) {
		return nil
	}
	return &m.Blocks[id-1]
}

// TestedCall returns the block whose call returns the value that a block tests, or NoNode.
func (p *Program) TestedCall(n cfg.Node) cfg.Node {
	m, id := p.Locate(n)
	if before := m.FallsFrom(id); before != nil && before.Exit.IsCall() && compare.ReadsResult(m.Instructions(id, nil)) {
		return n - 1
	}
	return cfg.NoNode
}
