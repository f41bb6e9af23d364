package program

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// ImportCall is an instruction that stands for a call of an import.
type ImportCall struct {
	Block cfg.BlockID
	Addr  cfg.Addr // 0 for a branch to the PLT, whose block has no instruction
	Name  string
}

// SiteOf returns the address of a call, or else that of the first branch which goes to its block.
func (m *Module) SiteOf(call ImportCall) cfg.Addr {
	f := &m.Funcs[m.Blocks[call.Block].Func]
	for id := f.Entry; id < f.End && call.Addr == 0; id++ {
		if slices.Contains(m.Blocks[id].Succs, call.Block) {
			if code := m.Instructions(id, nil); len(code) > 0 {
				return cfg.Addr(code[len(code)-1].Addr)
			}
		}
	}
	return call.Addr
}

// DirectCalls lists the blocks that end by calling an import that is meant, or by jumping to it.
func (m *Module) DirectCalls(isMeant func(cfg.Import) bool) []ImportCall {
	meant := make([]bool, len(m.Imports))
	for i, imported := range m.Imports {
		meant[i] = isMeant(imported)
	}
	if !slices.Contains(meant, true) {
		return nil
	}
	var calls []ImportCall
	for id := range cfg.BlockID(len(m.Blocks)) {
		b := &m.Blocks[id]
		if b.Exit != cfg.CallImport && b.Exit != cfg.JumpImport || !meant[b.Callee] {
			continue
		}
		call := ImportCall{Block: id, Name: m.Imports[b.Callee].Name}
		if list := m.Instructions(id, nil); len(list) > 0 {
			call.Addr = cfg.Addr(list[len(list)-1].Addr)
		}
		calls = append(calls, call)
	}
	return calls
}

// ImportCalls lists the calls of the imports that are meant.
func (m *Module) ImportCalls(isMeant func(name string) bool) []ImportCall {
	calls := m.DirectCalls(func(imported cfg.Import) bool { return isMeant(imported.Name) })
	callers := map[cfg.FuncID]bool{}
	for _, call := range calls {
		callers[m.Blocks[call.Block].Func] = true
	}
	// Under -mcmodel=large, compilers let several imports share one call through a register.
	// Then the instruction that picks the import stands for its call.
	for _, load := range m.farImports() {
		b := &m.Blocks[load.Block]
		if isMeant(load.name) && (m.joinsUnresolvedCall(b) || !callers[b.Func] && m.hasUnresolvedCall(b.Func)) {
			calls = append(calls, ImportCall{load.Block, cfg.Addr(load.At), load.name})
		}
	}
	return calls
}

// farImport is a 64-bit constant that names an import, by its stub or by its slot in the GOT.
type farImport struct {
	Mention
	name string
}

func (m *Module) findFarImports() []farImport {
	if !m.Image.MayBeLarge() || len(m.Image.Needed) == 0 {
		return nil
	}
	var loads []farImport
	var in x86.Inst
	for _, mention := range m.Mentions() {
		if !in.Decode(m.Image.At(mention.At)) || !in.IsMoveAbsolute() {
			continue
		}
		name, _ := m.Image.ImportThrough(mention.Addr)
		if name == "" && m.BlockAt(cfg.Addr(mention.Addr)) == cfg.NoBlock {
			name = m.Image.ImportAt(mention.Addr)
		}
		if name != "" {
			loads = append(loads, farImport{mention, name})
		}
	}
	return loads
}

func isUnresolved(b cfg.Block) bool { return b.Exit == cfg.CallIndirect || b.Exit == cfg.JumpIndirect }

func (m *Module) joinsUnresolvedCall(b *cfg.Block) bool {
	return b.Exit == cfg.Jump && len(b.Succs) == 1 && isUnresolved(m.Blocks[b.Succs[0]])
}

func (m *Module) hasUnresolvedCall(f cfg.FuncID) bool {
	return slices.ContainsFunc(m.Blocks[m.Funcs[f].Entry:m.Funcs[f].End], isUnresolved)
}
