package target

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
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
		tool := strings.ToUpper(match[1])
		if (tool == "FUN_" || tool == "LAB_") && !r.scope[0].Image.Fixed() && addr >= ghidraBase {
			addr -= ghidraBase
		}
		return r.address(addr)
	}
	match := plainAddress.FindStringSubmatch(name)
	if match != nil && (match[1] != "" || strings.ContainsAny(name, "0123456789")) {
		addr, _ := strconv.ParseUint(match[2], 16, 64)
		return r.address(addr)
	}
	if match := withOffset.FindStringSubmatch(name); match != nil {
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

func (r resolver) address(addr uint64) ([]Place, error) {
	m := r.scope[0]
	if !m.Image.Fixed() && m.Index == 0 {
		inCode := slices.DeleteFunc(gdbBases(m), func(base uint64) bool { return !m.Image.InText(addr - base) })
		if len(inCode) > 1 {
			return nil, fmt.Errorf("is ambiguous, as gdb has two bases for this file; write %#x, or %#x if Linux was older than 5.10",
				addr-inCode[1], addr-inCode[0])
		}
		if len(inCode) == 1 {
			addr -= inCode[0]
		}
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
		return nil, fmt.Errorf("%s; if it is from Ghidra, write %s or %s", where, m.Qualify(fmt.Sprintf("LAB_%08x", addr)),
			m.Qualify(cfg.Addr(addr-ghidraBase).String()))
	}
	for _, other := range r.scope[1:] {
		if other.BlockAt(cfg.Addr(addr)) != cfg.NoBlock {
			return nil, fmt.Errorf("%s; if it is in a library, write %s", where, other.Qualify(cfg.Addr(addr).String()))
		}
	}
	return nil, fmt.Errorf("%s; %s", where, listFunctions)
}
