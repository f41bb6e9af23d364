package loader

import (
	"debug/elf"
	"slices"
)

// Plugin loads what dlopen would for a call from the file at caller. It returns nil if that is missing, or was loaded before.
func (p *Process) Plugin(name, caller string) (*Object, error) {
	parent := p.Program
	if i := slices.IndexFunc(p.Libraries, func(o *Object) bool { return o.Is(caller) }); i >= 0 {
		parent = p.Libraries[i]
	}
	o := p.load(name, parent)
	if o == nil {
		return nil, nil
	}
	return o, p.loadNeeded([]*Object{o})
}

// NeedsLazyBinding reports whether one of the libraries calls a function that nothing in the process defines.
// Such a library works until it makes that call, but LD_BIND_NOW keeps it from being loaded.
func (p *Process) NeedsLazyBinding(libraries []*Object) bool {
	missing := map[string]bool{}
	for _, o := range libraries {
		for _, r := range o.Image.Relocs {
			if r.Type != elf.R_X86_64_JMP_SLOT || r.Sym == 0 {
				continue
			}
			if symbol := o.Image.DynSyms[r.Sym]; !symbol.Defined && !symbol.Weak {
				missing[symbol.Name] = true
			}
		}
	}
	definers := append([]*Object{p.Program}, p.Libraries...)
	if itself, err := Open(p.Interp); err == nil {
		definers = append(definers, itself)
	}
	for _, o := range definers {
		for _, symbol := range o.Image.DynSyms {
			if symbol.Defined {
				delete(missing, symbol.Name)
			}
		}
	}
	return len(missing) > 0
}
