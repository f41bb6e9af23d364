// Package selfpatch finds out whether a file changes its own code as it runs.
// Such a change reaches the original code and not the copy, which is what runs.
//
// It follows the addresses of the file's code through registers, the stack, variables and calls.
// Code that is made in fresh memory has no such address, so a JIT is not taken for it.
package selfpatch

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// Warnings returns one warning if the file patches its own code, and else none.
func Warnings(m *cfg.Module, im *image.Image) []string {
	addr, found := Find(m, im)
	if !found {
		return nil
	}
	return []string{fmt.Sprintf("%s seems to change its own code (at %#x); the copy runs the code as it is in the file, "+
		"so it may behave otherwise; compare the two by hand, or use a build that does not", m.Name, addr)}
}

// How far an address is followed.
const (
	maxCallers = 4   // up from the call that changes the protection
	nearDepth  = 2   // down from those callers, at first
	fullDepth  = 256 // down from any function
)

// Find returns an instruction that writes to the file's code, or makes that writable.
func Find(m *cfg.Module, im *image.Image) (addr uint64, found bool) {
	a := &analysis{Module: m, im: im, variables: map[uint64]bool{}}
	a.ownMemory = namesOwnMemory(im)
	a.unlocked = hasWritableCode(im)
	// Most files have no means to get past the protection of code, and most of the rest use it in one corner.
	a.followProtection()
	if a.unlocks == 0 && (a.unlocked || a.needsVariables) {
		a.summaries = make([]summary, len(m.Funcs))
		for f := range cfg.FuncID(len(m.Funcs)) {
			a.summarise(f, fullDepth)
		}
		a.knowsVariables = true
		a.followProtection()
	}
	if a.unlocks == 0 && a.unlocked {
		return a.writes, a.writes != 0
	}
	return a.unlocks, a.unlocks != 0
}

// followProtection follows the functions that change protection, and then their callers if the address is theirs.
func (a *analysis) followProtection() {
	a.summaries = make([]summary, len(a.Funcs))
	for range maxCallers + 1 {
		var level []cfg.FuncID
		for i := range a.Blocks {
			if b := &a.Blocks[i]; a.changesProtection(b) {
				level = append(level, b.Func)
			}
		}
		for _, f := range slices.Compact(level) {
			a.follow(f, nearDepth)
		}
	}
}

func (a *analysis) changesProtection(b *cfg.Block) bool {
	switch b.Exit {
	case cfg.CallImport, cfg.JumpImport:
		name := a.Imports[b.Callee].Name
		_, seeks := offsetOf[name]
		return protectors[name] || name == "syscall" || seeks && a.ownMemory
	case cfg.Call:
		return a.summaries[a.Blocks[b.Callee].Func].unlocks != 0
	}
	isTailCall := func(to cfg.BlockID) bool {
		callee := a.Blocks[to].Func
		return callee != b.Func && a.summaries[callee].unlocks != 0
	}
	const syscall = "\x0f\x05"
	return slices.ContainsFunc(b.Succs, isTailCall) ||
		bytes.HasSuffix(a.im.Bytes(uint64(b.Addr), uint64(b.Size)), []byte(syscall))
}

// summarise follows a function unless that has been done, or begun.
func (a *analysis) summarise(f cfg.FuncID, depth int) summary {
	if !a.summaries[f].begun && depth > 0 {
		a.follow(f, depth-1)
	}
	return a.summaries[f]
}

type analysis struct {
	*cfg.Module
	im        *image.Image
	ownMemory bool // the file names /proc/self/mem, which writes past any protection

	summaries []summary       // by function
	variables map[uint64]bool // by address: those that are given an address of code
	// knowsVariables is set for a last look at what is made writable. A variable may be a union,
	// so a mere write through one is no sign of anything.
	knowsVariables bool
	needsVariables bool // what is made writable depends on one

	unlocks  uint64 // an instruction that makes code writable
	writes   uint64 // one that writes to code
	unlocked bool   // some memory that is not known may be both writable and executable
}

// summary says what a function does with the addresses that it is given.
type summary struct {
	unlocks, writes taint // the arguments that it makes writable, and that it writes through
	returns         taint
	reach           int // how many callers up the first of those still counts
	begun           bool
}

func namesOwnMemory(im *image.Image) bool {
	return slices.ContainsFunc(im.Loads(), func(p elf.Prog64) bool {
		data := im.At(p.Vaddr)
		return bytes.Contains(data, []byte("/proc/self/mem\x00")) || bytes.Contains(data, []byte("/proc/%d/mem\x00"))
	})
}

func hasWritableCode(im *image.Image) bool {
	return slices.ContainsFunc(im.Loads(), func(p elf.Prog64) bool {
		return elf.ProgFlag(p.Flags)&(elf.PF_W|elf.PF_X) == elf.PF_W|elf.PF_X
	})
}
