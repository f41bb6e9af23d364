package lift

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Free Pascal's start-up code hands its runtime a record, which starts with the table
// of the units to initialise. The main block is called through another of its fields.
const pascalMainField = 5 * wordSize

// findPascalMain looks for that record in the code at the entry point.
// A program that links the C library gives it a stub for main, which does the same.
func (l *lifter) findPascalMain() {
	if !l.im.IsProgram() {
		return
	}
	stub := l.main
	for _, record := range l.addressesLoadedFrom(cmp.Or(stub, l.im.Header.Entry)) {
		units, _ := l.im.Pointer(record)
		main, _ := l.im.Pointer(record + pascalMainField)
		if l.isData(record) && l.isData(units) && l.im.InText(main) && l.isPascal() {
			l.main = main
			if stub != 0 {
				l.startHooks = append(l.startHooks, stub)
			}
			return
		}
	}
}

// addressesLoadedFrom follows straight code and jumps, up to the first call.
func (l *lifter) addressesLoadedFrom(addr uint64) []uint64 {
	var loaded []uint64
	var in x86.Inst
	for n := 0; n < startUpInstructions && in.Decode(l.im.At(addr)); n++ {
		if _, value, ok := l.loadedAddress(addr, &in); ok {
			loaded = append(loaded, value)
		}
		switch in.Flow() {
		case x86.Next:
			addr = in.Next(addr)
		case x86.Jump:
			addr = in.Target(addr)
		default:
			return loaded
		}
	}
	return loaded
}

func (l *lifter) isData(addr uint64) bool {
	return len(l.im.At(addr)) > 0 && !l.im.InText(addr) && addr != 0
}

// isPascal looks for the compiler's mark, such as "FPC 3.2.2 [2021/05/19] for x86_64 - Linux".
func (l *lifter) isPascal() bool {
	return slices.ContainsFunc(l.im.Loads(), func(p elf.Prog64) bool {
		return bytes.Contains(l.im.At(p.Vaddr), []byte("] for x86_64 - Linux"))
	})
}
