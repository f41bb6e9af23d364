package main

import (
	"debug/dwarf"
	"debug/elf"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// build is a stripped one, and what its symbols say.
type build struct {
	module *program.Module
	names  map[cfg.Addr]string     // the function of each instruction; a cold part has its function's name
	code   map[string]string       // by function
	byLine map[int]map[string]bool // the functions that have code of each line of one file
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }

var (
	addresses = regexp.MustCompile(`-?0x[0-9a-f]+\(%rip\)| *#.*|\b[0-9a-f]+ <|\+0x[0-9a-f]+>`)
	padding   = regexp.MustCompile(`^(data16 |cs )*(nop|xchg +%ax,%ax|int3)`)
)

func readBuild(path, file string, stripped *program.Module) (*build, error) {
	listing, err := run(".", "objdump", "-d", "--no-show-raw-insn", "-j", ".text", path)
	if err != nil {
		return nil, err
	}
	b := &build{stripped, map[cfg.Addr]string{}, map[string]string{}, map[int]map[string]bool{}}
	name, code := "", map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		at, instruction, isCode := strings.Cut(strings.TrimSpace(line), ":\t")
		if _, label, isLabel := strings.Cut(at, " <"); isLabel && !isCode {
			name = strings.TrimSuffix(strings.TrimSuffix(label, ">:"), ".cold")
		}
		addr, err := strconv.ParseUint(at, 16, 64)
		if !isCode || err != nil {
			continue
		}
		b.names[cfg.Addr(addr)] = name
		if strings.ContainsAny(instruction, "<#") {
			instruction = addresses.ReplaceAllString(instruction, "")
		}
		if !padding.MatchString(instruction) {
			code[name] = append(code[name], instruction)
		}
	}
	for name, instructions := range code {
		b.code[name] = strings.Join(instructions, "\n")
	}
	return b, b.readLines(path, file)
}

func (b *build) readLines(path, file string) error {
	f, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := f.DWARF()
	if err != nil {
		return err
	}
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil {
			return err
		}
		rows, _ := data.LineReader(unit) // a unit with no lines has none of this file
		var row dwarf.LineEntry
		for rows != nil && file != "" && rows.Next(&row) == nil {
			if row.EndSequence || !strings.HasSuffix(row.File.Name, file) {
				continue
			}
			if b.byLine[row.Line] == nil {
				b.byLine[row.Line] = map[string]bool{}
			}
			b.byLine[row.Line][b.names[cfg.Addr(row.Address)]] = true
		}
	}
}
