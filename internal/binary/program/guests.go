package program

import (
	"fmt"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// Own returns the program itself and its libraries, without the guests.
func (p *Program) Own() []*Module { return p.Modules[:1+len(p.Modules[0].Libraries)] }

// GuestFiles returns what With needs to make the same program again.
func (p *Program) GuestFiles() []string {
	var paths []string
	for _, guest := range p.Guests {
		paths = append(paths, guest.File)
	}
	return paths
}

// With returns the program together with more guests: rewritten programs that it executes, and whose code counts as its own.
func (p *Program) With(paths ...string) (*Program, error) {
	if len(paths) == 0 {
		return p, nil
	}
	modules, guests := slices.Clone(p.Modules), slices.Clone(p.Guests)
	for _, path := range paths {
		more, err := openWithLibraries(path)
		if err != nil {
			return nil, err
		}
		if err := checkGuest(modules, more, len(guests)); err != nil {
			return nil, fmt.Errorf("%s cannot be followed: %w", path, err)
		}
		more[0].Guest = true
		modules, guests = append(modules, more...), append(guests, more[0])
	}
	return assemble(modules, guests)
}

func checkGuest(modules, more []*Module, guests int) error {
	guest := more[0]
	switch {
	case guest.Runtime < abi.FileVersion || modules[0].Runtime < abi.FileVersion:
		return fmt.Errorf("it or %s was rewritten by an older sieverw; rewrite them again", modules[0].File)
	case guest.Main == cfg.NoBlock:
		return fmt.Errorf("the main function of %s was not found; fuzz it by itself", guest.Name)
	case slices.ContainsFunc(modules, func(m *Module) bool { return m.Name == guest.Name }):
		return fmt.Errorf("the campaign has a module named %s already; fuzz it by itself", guest.Name)
	case guests+1 == abi.MaxPrograms || len(modules)+len(more) > abi.MaxModules:
		return fmt.Errorf("a campaign has at most %d programs and %d modules; fuzz it by itself", abi.MaxPrograms, abi.MaxModules)
	}
	return nil
}
