package program

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// IsLibrary reports whether the program is only the host of a library, which is its second module.
func (p *Program) IsLibrary() bool {
	const largestHost = 64 << 10
	data := p.Modules[0].Image.Data
	return len(p.Modules) > 1 && len(data) < largestHost && bytes.Contains(data, []byte(abi.HostMark))
}

// Shown returns the modules that are the user's.
func (p *Program) Shown() []*Module {
	if p.IsLibrary() {
		return p.Modules[1:]
	}
	return p.Modules
}

// Calling returns the program as it is when each run calls some functions in turn.
func (p *Program) Calling(entries []cfg.Node) *Program {
	first, described := *p.Modules[0], *p.Modules[0].Module
	described.Driver = &cfg.Driver{Calls: entries, StopsMain: !p.IsLibrary()}
	first.Module = &described
	driven := &Program{Modules: slices.Concat([]*Module{&first}, p.Modules[1:]), Guests: p.Guests, Counters: p.Counters}
	driven.Graph = driven.link()
	return driven
}

// IsCalledInside reports whether runs call functions of a program that has a main of its own.
func (p *Program) IsCalledInside() bool {
	return p.Modules[0].Driver != nil && p.Modules[0].Driver.StopsMain
}
