package program

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// NewBuildOf returns the module of which a file is another build, or nil.
func (p *Program) NewBuildOf(other *image.Image, name string) *Module {
	if other.IsProgram() {
		return p.Modules[0]
	}
	name = cmp.Or(other.Soname, filepath.Base(name))
	stem, _, _ := strings.Cut(name, ".so")
	for _, fits := range []func(*Module) bool{
		func(m *Module) bool { return m.Name == name },
		func(m *Module) bool { return strings.HasPrefix(m.Name, stem+".") },
		func(m *Module) bool { return strings.HasPrefix(m.Name, stem) || p.IsLibrary() },
	} {
		if i := slices.IndexFunc(p.Modules[1:], fits); i >= 0 {
			return p.Modules[i+1]
		}
	}
	return nil
}
