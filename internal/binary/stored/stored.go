// Package stored owns the graph section: what a rewritten file knows about itself.
package stored

import (
	"slices"
	"sort"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// Version is the version of the section's format. Every earlier one is still read.
const Version = 2

// Module describes one rewritten file.
type Module struct {
	cfg.Module
	Header  abi.Header
	Runtime uint32 // abi.FileVersion

	Path   string // where the original was
	Digest [32]byte
	Size   uint64  // of the original, which is a prefix of the rewritten file but for Undo
	Undo   []Bytes // by file offset

	Copies      []uint32 // by block: the offset of its copy from Header.Copy, past any entry probe; 0 if it has none
	Counters    []Counter
	Anchors     []Anchor
	Left        []Left  // by function
	LateEntries []Bytes // by address: entries that are patched only in a campaign
	Caches      uint32

	Libraries []Library // of a program

	Version  uint32   // of the section that was read
	Warnings []string // for whoever runs the file; format 1 has none
}

// Bytes are some bytes and their place.
type Bytes struct {
	At   uint64
	Data []byte
}

// Counter says what a counter counts: an edge, or with no From, a block.
type Counter struct{ From, To cfg.BlockID }

// Anchor ties an offset from Header.Copy to one from Header.Original. Up to the next, both advance together.
type Anchor struct{ Copy, Original uint32 }

// Left is a function that is not instrumented, or not for every caller.
type Left struct {
	Func   cfg.FuncID
	Reason string
}

// Library is a rewritten library of a program.
type Library struct {
	File   string // its name in the program's folder of libraries
	ID     uint64
	Needed bool // it is loaded at the start, not by dlopen
}

// Original returns the file that was rewritten, given the rewritten one.
func (m *Module) Original(file []byte) []byte {
	original := slices.Clone(file[:m.Size])
	for _, undo := range slices.Backward(m.Undo) {
		copy(original[undo.At:], undo.Data)
	}
	return original
}

// CopyAddr returns the address of a block's copy.
func (m *Module) CopyAddr(b cfg.BlockID) (uint64, bool) {
	return m.Header.Copy + uint64(m.Copies[b]), m.Copies[b] != 0
}

// CopyEnd returns where the copy of the next block starts.
func (m *Module) CopyEnd(b cfg.BlockID) uint64 {
	for next := b + 1; int(next) < len(m.Copies); next++ {
		if addr, copied := m.CopyAddr(next); copied {
			return addr
		}
	}
	return m.Header.End
}

// CopyOf returns the address of the copy of the instruction at addr in block b, past the probes before it.
func (m *Module) CopyOf(b cfg.BlockID, addr uint64) uint64 {
	i := m.anchorAt(m.Copies[b])
	offset := uint32(addr - m.Header.Original)
	if i < 0 {
		return 0
	}
	for i+1 < len(m.Anchors) && m.Anchors[i+1].Original <= offset && m.Anchors[i+1].Original >= m.Anchors[i].Original {
		i++
	}
	return m.Header.Copy + uint64(m.Anchors[i].Copy+offset-m.Anchors[i].Original)
}

func (m *Module) anchorAt(offset uint32) int {
	return sort.Search(len(m.Anchors), func(i int) bool { return m.Anchors[i].Copy > offset }) - 1
}

// InCopy reports whether addr is in the copied code.
func (m *Module) InCopy(addr uint64) bool { return addr >= m.Header.Copy && addr < m.Header.End }

// OriginalAddr turns an address in the copied code into that of the original instruction. It leaves others as they are.
func (m *Module) OriginalAddr(addr uint64) uint64 {
	offset := uint32(addr - m.Header.Copy)
	i := m.anchorAt(offset)
	if !m.InCopy(addr) || i < 0 {
		return addr
	}
	a := m.Anchors[i]
	original := a.Original + offset - a.Copy
	if i+1 < len(m.Anchors) && m.Anchors[i+1].Original >= a.Original {
		original = min(original, m.Anchors[i+1].Original)
	}
	return m.Header.Original + uint64(original)
}

// BlockOfCopy returns the block whose copy holds addr, or NoBlock.
func (m *Module) BlockOfCopy(addr uint64) cfg.BlockID {
	if !m.InCopy(addr) {
		return cfg.NoBlock
	}
	// Copies are in the order of their blocks, with zeros among them.
	copied := func(i int) int {
		for i >= 0 && m.Copies[i] == 0 {
			i--
		}
		return i
	}
	after := sort.Search(len(m.Copies), func(i int) bool {
		i = copied(i)
		return i >= 0 && uint64(m.Copies[i]) > addr-m.Header.Copy
	})
	return cfg.BlockID(copied(after - 1))
}

// LeftReason returns why a function is not instrumented, or "".
func (m *Module) LeftReason(f cfg.FuncID) string {
	if i, ok := slices.BinarySearchFunc(m.Left, f, func(l Left, f cfg.FuncID) int { return int(l.Func - f) }); ok {
		return m.Left[i].Reason
	}
	return ""
}
