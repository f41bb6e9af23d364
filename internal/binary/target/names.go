package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// spelling is a way to write a symbol's name. The more exact ones come first.
type spelling int

const (
	verbatim      spelling = iota // with or without its version
	signature                     // demangled, with its parameters
	qualifiedName                 // demangled, without them
	cloneOrigin                   // without what a compiler appends to a clone
	lastParts                     // without some of its namespaces
	spellings
)

func withoutSpaces(s string) string { return strings.ReplaceAll(s, " ", "") }

// of lists the names, without spaces, that a symbol has in this spelling.
func (s spelling) of(symbol string) []string {
	short := func() string {
		return withoutSpaces(demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones))
	}
	switch {
	case s == verbatim:
		return append(before(symbol, "@"), withoutSpaces(symbol))
	case s == cloneOrigin && !strings.Contains(symbol, ".cold"):
		return before(symbol, ".")
	case s == cloneOrigin, symbol[0] != '_':
		return nil
	case s == signature:
		return []string{withoutSpaces(demangle.Filter(symbol))}
	case s == qualifiedName:
		return []string{withoutSpaces(program.Demangled(symbol)), short()}
	}
	var tails []string
	name := short()
	for _, head := range before(name, "::") {
		tails = append(tails, name[len(head)+len("::"):])
	}
	return tails
}

// before lists what precedes each mark in s.
func before(s, mark string) (heads []string) {
	for at := range len(s) {
		if strings.HasPrefix(s[at:], mark) {
			heads = append(heads, s[:at])
		}
	}
	return heads
}

// named is a function under one of its symbols.
type named struct {
	symbol string
	place  Place
}

// nameTable identifies a module's functions, from its own symbols or from its debug data, in one spelling.
type nameTable struct {
	module   *program.Module
	debug    bool
	spelling spelling
}

func (r resolver) functions(m *program.Module, debug bool) []named {
	symbols := slices.Concat(m.Image.DynSyms, m.Image.Symbols)
	if debug {
		symbols = r.debugInfo(m).symbols
	} else if m.Main != cfg.NoBlock {
		symbols = append(symbols, image.Symbol{Name: "main", Addr: uint64(m.Blocks[m.Main].Addr), Defined: true})
	}
	var list []named
	for _, s := range symbols {
		id := m.BlockAt(cfg.Addr(s.Addr))
		if s.Defined && s.Name != "" && id != cfg.NoBlock && uint64(m.Blocks[id].Addr) == s.Addr {
			place := Place{r.Graph.Node(m.Index, id), m.Blocks[id].Addr, m.Funcs[m.Blocks[id].Func].Entry == id}
			list = append(list, named{s.Name, place})
		}
	}
	return list
}

// lookUp builds each table when it is first needed, as demangling is slow.
func (r resolver) lookUp(table nameTable, name string) []named {
	if r.names[table] == nil {
		r.names[table] = map[string][]named{}
		for _, f := range r.functions(table.module, table.debug) {
			for _, key := range table.spelling.of(f.symbol) {
				r.names[table][key] = append(r.names[table][key], f)
			}
		}
	}
	return r.names[table][name]
}

// symbol returns nothing, and no error, if no function has the name. The most exact spelling that finds any decides.
func (r resolver) symbol(name string) ([]Place, error) {
	whole := withoutSpaces(rustHash.ReplaceAllString(name, ""))
	name = withoutSpaces(rustHash.ReplaceAllString(strings.TrimSuffix(name, "()"), ""))
	for _, debug := range []bool{false, true} {
		for s := range spellings {
			var found []named
			for _, m := range r.scope {
				key := name
				if s == signature { // empty brackets are one, and elsewhere only say that this is a function
					key = whole
				}
				found = append(found, r.lookUp(nameTable{m, debug, s}, key)...)
			}
			if len(found) > 0 {
				return r.unambiguous(distinctFunctions(found), s == cloneOrigin)
			}
		}
	}
	return nil, nil
}

// distinctFunctions keeps each place once, and drops cold parts if there is more.
func distinctFunctions(found []named) []named {
	hasEntry := slices.ContainsFunc(found, func(f named) bool { return f.place.IsFunction })
	seen := map[Place]bool{}
	return slices.DeleteFunc(found, func(f named) bool {
		isRepeat := seen[f.place]
		seen[f.place] = true
		return isRepeat || hasEntry && !f.place.IsFunction
	})
}

// unambiguous accepts several functions only if they are one in the source: clones, the variants of a constructor,
// or the copies that several modules have of an inline one.
func (r resolver) unambiguous(found []named, clones bool) ([]Place, error) {
	source := func(f named) string { return demangle.Filter(f.symbol, demangle.NoClones) }
	isOther := func(f named) bool {
		return f.symbol == found[0].symbol && !hasLinkage(f.symbol) || source(f) != source(found[0])
	}
	if !clones && slices.ContainsFunc(found[1:], isOther) {
		var choices []string
		for _, f := range found {
			m, _ := r.Locate(f.place.Node)
			choices = append(choices, fmt.Sprintf("%s (%s)", m.Qualify(f.place.Addr.String()), demangle.Filter(f.symbol)))
		}
		return nil, fmt.Errorf("is ambiguous; name one of %s", text.Some(choices))
	}
	places := make([]Place, len(found))
	for i, f := range found {
		places[i] = f.place
	}
	return places, nil
}

// hasLinkage reports whether a symbol is of C++, and means one function in whichever file it is.
func hasLinkage(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") && !strings.HasPrefix(symbol, "_ZL") && !strings.Contains(symbol, "_GLOBAL__N_")
}

func imports(m *program.Module, name string) bool {
	return slices.ContainsFunc(m.Imports,
		func(i cfg.Import) bool { return i.Name == name || program.Demangled(i.Name) == name })
}

func (r resolver) noSuchSymbol(name string) error {
	var names []string
	for _, m := range r.scope {
		if imports(m, name) {
			return fmt.Errorf("is in a library that was not rewritten; add that with --lib, or aim at its calls with import:%s", name)
		}
		for _, f := range slices.Concat(r.functions(m, false), r.functions(m, true)) {
			names = append(names, program.Demangled(f.symbol))
		}
	}
	if near := nearest(name, names); len(near) > 0 {
		return fmt.Errorf("is not a known function; did you mean %s?", strings.Join(near, ", "))
	}
	return fmt.Errorf("is not a known function%s; in a stripped file most have no name, so %s and give an address",
		r.unusedDebugFile(), listFunctions)
}
