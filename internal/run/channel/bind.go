package channel

import (
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// Bind finds the function of each call.
func Bind(calls []Call, p *program.Program, debugFiles ...string) ([]Call, error) {
	first := p.Modules[0]
	switch {
	case len(calls) == 0 && p.IsLibrary():
		return nil, fmt.Errorf(`%s is a library, so name the calls that take the input with --call; "sieverw inspect" suggests some`, first.File)
	case len(calls) > 0 && first.Image.Interp == "":
		return nil, errors.New("--call needs a program that loads libraries, and this one is static; fuzz it through its own input")
	}
	calls = slices.Clone(calls)
	for i := range calls {
		if err := calls[i].bind(p, debugFiles); err != nil {
			return nil, Mistake(calls[i].Text, strings.Index(calls[i].Text, calls[i].Function), "%s", strings.TrimPrefix(err.Error(), "target "))
		}
	}
	return calls, nil
}

func (c *Call) bind(p *program.Program, debugFiles []string) error {
	found, err := target.Resolve(p, []string{c.Function}, debugFiles...)
	if isOwn := err == nil && len(found) == 1 && len(found[0].Places) == 1 && found[0].Places[0].IsFunction; isOwn {
		c.placeAt(p, found[0].Places[0].Node)
		return nil
	}
	switch {
	case isExportedElsewhere(p, c.Function):
		c.Place = "*:" + escaped(c.Function)
		return nil
	case err != nil:
		return err
	case len(found) != 1 || len(found[0].Places) != 1:
		return fmt.Errorf("%s names several places; give the address of one function", c.Function)
	}
	m, block := p.Locate(p.Graph.Entry(found[0].Places[0].Node))
	return fmt.Errorf("%s is not the start of a function; it lies in %s", c.Function, m.Qualify(m.Blocks[block].Addr.String()))
}

func (c *Call) placeAt(p *program.Program, entry cfg.Node) {
	m, block := p.Locate(entry)
	c.Module, c.Addr = m.Name, m.Blocks[block].Addr
	file := ""
	if m.Index > 0 {
		file = escaped(p.Modules[0].Libraries[m.Index-1].File)
	}
	c.Place = fmt.Sprint(file, "+", c.Addr)
	for _, name := range slices.Sorted(maps.Keys(m.Exports)) {
		if m.Exports[name] == block && m.Index > 0 && hasOneDefinition(m.Image, name) {
			c.Place = file + ":" + escaped(name)
		}
	}
}

// hasOneDefinition is false for a name with several versions, of which the loader might choose another.
func hasOneDefinition(im *image.Image, name string) bool {
	count := 0
	for _, s := range im.DynSyms {
		if s.Defined && s.Name == name {
			count++
		}
	}
	return count == 1
}

// isExportedElsewhere looks in the libraries that were not rewritten, such as the C library.
func isExportedElsewhere(p *program.Program, name string) bool {
	first, err := loader.Open(p.Modules[0].File)
	if err != nil {
		return false
	}
	process := loader.New(first, loader.Here())
	_ = process.Start() // what it has found by then is enough
	defines := func(s image.Symbol) bool {
		return s.Defined && s.Name == name && (s.Type == elf.STT_FUNC || s.Type == elf.STT_GNU_IFUNC)
	}
	return slices.ContainsFunc(process.Libraries, func(o *loader.Object) bool { return slices.ContainsFunc(o.Image.DynSyms, defines) })
}

// Calling returns a program whose graph has bound calls at its root.
func Calling(p *program.Program, calls []Call) *program.Program {
	if len(calls) == 0 {
		return p
	}
	var entries []cfg.Node
	for _, c := range calls {
		i := slices.IndexFunc(p.Modules, func(m *program.Module) bool { return m.Name == c.Module })
		if i < 0 {
			continue
		}
		if entry, ok := p.EntryAt(p.Modules[i], uint64(c.Addr)); ok {
			entries = append(entries, entry)
		}
	}
	return p.Calling(entries)
}

// HasCallByAddress reports whether some call would go astray in another build.
func HasCallByAddress(calls []Call) bool {
	return slices.ContainsFunc(calls, func(c Call) bool { return strings.Contains(c.Place, "+") })
}
