package target

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const listFunctions = `list functions with "sieverw inspect"`

// ghidraBase is where Ghidra loads a position-independent file. IDA loads one at zero.
const ghidraBase = 0x100000

var (
	plainAddress = regexp.MustCompile(`^(?i)(0x)?([0-9a-f]{1,16})h?$`)
	toolLabel    = regexp.MustCompile(`^(?i)(?:thunk_)?(FUN_|LAB_|sub_|loc_|locret_|fcn\.|\.text:)([0-9a-f]{1,16})$`)
	withOffset   = regexp.MustCompile(`^(.+?)\s*\+\s*(0[xX][0-9a-fA-F]+|\d+)$`)
	rustHash     = regexp.MustCompile(`::h[0-9a-f]{16}$`)
)

func (r resolver) symbolOrAddress(name string) ([]Place, error) {
	if !strings.HasPrefix(strings.ToLower(name), "0x") {
		if places, err := r.symbol(name); len(places) > 0 || err != nil {
			return places, err
		}
	}
	if match := toolLabel.FindStringSubmatch(name); match != nil {
		addr, _ := strconv.ParseUint(match[2], 16, 64)
		if tool := strings.ToUpper(match[1]); (tool == "FUN_" || tool == "LAB_") && !r.scope[0].Image.Fixed() && addr >= ghidraBase {
			addr -= ghidraBase
		}
		return r.address(addr)
	} else if match := plainAddress.FindStringSubmatch(name); match != nil && (match[1] != "" || strings.ContainsAny(name, "0123456789")) {
		addr, _ := strconv.ParseUint(match[2], 16, 64)
		return r.address(addr)
	} else if match := withOffset.FindStringSubmatch(name); match != nil {
		offset, _ := strconv.ParseUint(match[2], 0, 32)
		places, err := r.symbolOrAddress(match[1])
		if err != nil {
			return nil, err
		}
		m, _ := r.Locate(places[0].Node)
		r.scope = []*program.Module{m}
		return r.address(uint64(places[0].Addr) + offset)
	}
	return nil, r.noSuchSymbol(name)
}

// Where gdb loads a position-independent program.
const gdbBase = 0x555555554000

func (r resolver) address(addr uint64) ([]Place, error) {
	m := r.scope[0]
	if !m.Image.Fixed() && m.Index == 0 && m.Image.Span().Contains(addr-gdbBase) {
		addr -= gdbBase
	}
	if place, ok := r.placeAt(m, cfg.Addr(addr)); ok {
		return []Place{place}, nil
	}
	where := "is outside " + m.Name
	if section := m.Image.SectionAt(addr); m.Image.InText(addr) {
		where = "is in padding, data or a PLT stub, not in a function"
	} else if section != "" {
		where = "is in " + section + ", not in code"
	} else if m.Image.Span().Contains(addr) {
		where = "is not in code"
	}
	if !m.Image.Fixed() && addr >= ghidraBase && m.BlockAt(cfg.Addr(addr-ghidraBase)) != cfg.NoBlock {
		return nil, fmt.Errorf("%s; if it is from Ghidra, write %s or %s", where, m.Qualify(fmt.Sprintf("LAB_%08x", addr)), m.Qualify(cfg.Addr(addr-ghidraBase).String()))
	}
	for _, other := range r.scope[1:] {
		if other.BlockAt(cfg.Addr(addr)) != cfg.NoBlock {
			return nil, fmt.Errorf("%s; if it is in a library, write %s", where, other.Qualify(cfg.Addr(addr).String()))
		}
	}
	return nil, fmt.Errorf("%s; %s", where, listFunctions)
}

// named is a function under one of its symbols.
type named struct {
	symbol string
	place  Place
}

func (r resolver) functions(debug bool) []named {
	var list []named
	for _, m := range r.scope {
		symbols := slices.Concat(m.Image.DynSyms, m.Image.Symbols)
		if debug {
			symbols = r.debugInfo(m).symbols
		} else if m.Main != cfg.NoBlock {
			symbols = append(symbols, image.Symbol{Name: "main", Addr: uint64(m.Blocks[m.Main].Addr), Defined: true})
		}
		for _, s := range symbols {
			if id := m.BlockAt(cfg.Addr(s.Addr)); s.Defined && s.Name != "" && id != cfg.NoBlock && uint64(m.Blocks[id].Addr) == s.Addr {
				place := Place{r.Graph.Node(m.Index, id), m.Blocks[id].Addr, m.Funcs[m.Blocks[id].Func].Entry == id}
				list = append(list, named{s.Name, place})
			}
		}
	}
	return list
}

func withoutSpaces(s string) string { return strings.ReplaceAll(s, " ", "") }

// symbol returns nothing, and no error, if no function has the name. The most exact way of matching that finds any decides.
func (r resolver) symbol(name string) ([]Place, error) {
	name = rustHash.ReplaceAllString(strings.TrimSuffix(name, "()"), "")
	short := func(symbol string) string {
		return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones)
	}
	ways := []func(symbol string) bool{
		func(s string) bool { return s == name || strings.HasPrefix(s, name+"@") },
		func(s string) bool { return s[0] == '_' && withoutSpaces(demangle.Filter(s)) == withoutSpaces(name) },
		func(s string) bool {
			return s[0] == '_' && (withoutSpaces(program.Demangled(s)) == withoutSpaces(name) || short(s) == name)
		},
		func(s string) bool { return strings.HasPrefix(s, name+".") && !strings.Contains(s, ".cold") }, // a compiler's clone
		func(s string) bool { return s[0] == '_' && strings.HasSuffix(short(s), "::"+name) },
	}
	for _, debug := range []bool{false, true} {
		functions := r.functions(debug)
		for way, matches := range ways {
			var found []named
			for _, f := range functions {
				if matches(f.symbol) && !slices.ContainsFunc(found, func(other named) bool { return other.place == f.place }) {
					found = append(found, f)
				}
			}
			if len(found) > 1 && slices.ContainsFunc(found, func(f named) bool { return f.place.IsFunction }) {
				found = slices.DeleteFunc(found, func(f named) bool { return !f.place.IsFunction }) // cold parts
			}
			if len(found) > 0 {
				return r.unambiguous(found, way == 3)
			}
		}
	}
	return nil, nil
}

// unambiguous accepts several functions only if they are one in the source: clones, or the variants of a constructor.
func (r resolver) unambiguous(found []named, clones bool) ([]Place, error) {
	var places []Place
	var choices []string
	same := true
	for _, f := range found {
		m, _ := r.Locate(f.place.Node)
		places, choices = append(places, f.place), append(choices, fmt.Sprintf("%s (%s)", m.Qualify(f.place.Addr.String()), demangle.Filter(f.symbol)))
		same = same && (len(places) == 1 || f.symbol != found[0].symbol && demangle.Filter(f.symbol, demangle.NoClones) == demangle.Filter(found[0].symbol, demangle.NoClones))
	}
	if !same && !clones {
		return nil, fmt.Errorf("is ambiguous; name one of %s", some(choices))
	}
	return places, nil
}

func (r resolver) noSuchSymbol(name string) error {
	for _, m := range r.scope {
		if slices.ContainsFunc(m.Imports, func(i cfg.Import) bool { return i.Name == name }) {
			return fmt.Errorf("is in a library that was not rewritten; add that with --lib, or aim at its calls with import:%s", name)
		}
	}
	var names []string
	for _, f := range slices.Concat(r.functions(false), r.functions(true)) {
		names = append(names, program.Demangled(f.symbol))
	}
	if near := nearest(name, names); len(near) > 0 {
		return fmt.Errorf("is not a known function; did you mean %s?", strings.Join(near, ", "))
	}
	return errors.New("is not a known function; in a stripped file most have no name, so " + listFunctions + " and give an address")
}

// nearest returns the few names that are a small slip away from name, or that hold it.
func nearest(name string, names []string) []string {
	const shown = 5
	name = strings.ToLower(name)
	slips := map[string]int{}
	for _, other := range names {
		lower := strings.ToLower(other)
		if d := editDistance(name, lower[strings.LastIndex(lower, ":")+1:]); d <= 1+len(name)/5 {
			slips[other] = d
		} else if d := editDistance(name, lower); d <= 1+len(name)/5 || len(name) > 3 && strings.Contains(lower, name) {
			slips[other] = d
		}
	}
	near := make([]string, 0, len(slips))
	for other := range slips {
		near = append(near, other)
	}
	slices.Sort(near)
	slices.SortStableFunc(near, func(a, b string) int { return slips[a] - slips[b] })
	return near[:min(len(near), shown)]
}

func editDistance(a, b string) int {
	if gap := max(len(a)-len(b), len(b)-len(a)); gap > 16 {
		return gap
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
