// Package image reads an x86-64 ELF file as a loader sees it: segments,
// dynamic tables, relocations and unwind tables. Section headers only refine that.
package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Range is the addresses from Start up to, but without, End.
type Range struct{ Start, End uint64 }

// Contains reports whether addr is in the range.
func (r Range) Contains(addr uint64) bool { return addr-r.Start < r.End-r.Start }

// Size is the number of addresses.
func (r Range) Size() uint64 { return r.End - r.Start }

// Section is a section header with its name.
type Section struct {
	elf.Section64
	Title string
}

// Range is where the section lies in memory.
func (s Section) Range() Range { return Range{s.Addr, s.Addr + s.Size} }

func (s Section) has(flags elf.SectionFlag) bool { return elf.SectionFlag(s.Flags)&flags == flags }

// takesAddresses is false for .tbss, whose addresses belong to the sections after it.
func (s Section) takesAddresses() bool {
	isTBSS := s.has(elf.SHF_TLS) && elf.SectionType(s.Type) == elf.SHT_NOBITS
	return s.has(elf.SHF_ALLOC) && s.Size > 0 && !isTBSS
}

// Image is a parsed file. Addresses are link-time addresses.
type Image struct {
	Data     []byte
	Header   elf.Header64
	Progs    []elf.Prog64
	Sections []Section // empty if the file has no usable section headers
	Interp   string
	Dynamic
	Symbols []Symbol // from .symtab, if the file is not stripped
	Text    []Range  // where code may be, in order

	loads     []elf.Prog64
	loaded    []*Section // those that take addresses, in order
	largeGOT  func() uint64
	nameBytes int // in all the names that were read
}

// The sizes of ELF's structures.
const (
	HeaderSize  = 64
	ProgSize    = 56
	SectionSize = 64
	DynSize     = 16
	symbolSize  = 24
	relaSize    = 24
	pageSize    = 4096
)

// maxProgs is the most program headers that Linux loads.
const maxProgs = 1 << 16 / ProgSize

// maxName is where a name is cut off. The longest in C++ libraries have a few thousand bytes.
const maxName = 1 << 14

// maxSpan is how far a 32-bit displacement reaches, less room for the copy.
const maxSpan = 3 << 29

var le = binary.LittleEndian

// Parse reads a program or a shared library.
func Parse(data []byte) (*Image, error) {
	if err := identify(data); err != nil {
		return nil, err
	}
	im := &Image{Data: data}
	if _, err := binary.Decode(data, le, &im.Header); err != nil {
		return nil, errTruncated
	}
	if err := im.readSegments(); err != nil {
		return nil, err
	}
	im.readSections()
	if err := im.readDynamic(); err != nil {
		return nil, err
	}
	im.readSymtab()
	if im.hasTooManyNames() {
		return nil, damaged("its names overlap, and add up to many times its size")
	}
	im.findText()
	im.largeGOT = sync.OnceValue(im.findLargeGOT)
	return im, nil
}

var errTruncated = errors.New("is truncated or damaged: its headers point past its end; copy it again")

func damaged(format string, args ...any) error {
	return fmt.Errorf("is damaged: %s; check that it runs, and copy it again", fmt.Sprintf(format, args...))
}

// File returns size bytes at a file offset, or nil if the file is shorter.
func (im *Image) File(offset, size uint64) []byte {
	if offset > uint64(len(im.Data)) || size > uint64(len(im.Data))-offset {
		return nil
	}
	return im.Data[offset : offset+size]
}

func (im *Image) readSegments() error {
	table := im.File(im.Header.Phoff, uint64(im.Header.Phnum)*ProgSize)
	if table == nil || im.Header.Phentsize != ProgSize {
		return errTruncated
	}
	if im.Header.Phnum > maxProgs {
		return damaged("it has %d program headers, and Linux loads at most %d", im.Header.Phnum, maxProgs)
	}
	im.Progs = make([]elf.Prog64, im.Header.Phnum)
	if _, err := binary.Decode(table, le, im.Progs); err != nil {
		return errTruncated
	}
	const maxAddr = 1 << 47
	mapped := uint64(0)
	for _, p := range im.Progs {
		switch elf.ProgType(p.Type) {
		case elf.PT_LOAD:
			if p.Filesz > 0 && im.File(p.Off, p.Filesz) == nil {
				return errTruncated
			}
			if p.Filesz > p.Memsz || p.Vaddr > maxAddr || p.Memsz > maxAddr {
				return damaged("the segment at %#x has an impossible size", p.Vaddr)
			}
			if n := len(im.loads); p.Memsz > 0 && n > 0 && p.Vaddr < im.loads[n-1].Vaddr+im.loads[n-1].Memsz {
				return damaged("the segment at %#x overlaps the one before it", p.Vaddr)
			}
			if p.Memsz > 0 {
				im.loads = append(im.loads, p)
				mapped += p.Filesz
			}
		case elf.PT_INTERP:
			im.Interp = cString(im.File(p.Off, p.Filesz), 0)
		}
	}
	if len(im.loads) == 0 {
		return damaged("it has nothing to load")
	}
	const maxMappings = 4 // of one byte of the file; segments share a page at most
	if mapped > maxMappings*uint64(len(im.Data)) {
		return damaged("its segments load the same bytes over and over")
	}
	if im.Span().Size() > maxSpan {
		return fmt.Errorf("takes more than %d MiB of addresses, too far for its code to reach a copy", maxSpan>>20)
	}
	return nil
}

func (im *Image) readSections() {
	h := im.Header
	table := im.File(h.Shoff, uint64(h.Shnum)*SectionSize)
	if h.Shoff == 0 || table == nil || h.Shentsize != SectionSize || h.Shstrndx >= h.Shnum {
		return
	}
	headers := make([]elf.Section64, h.Shnum)
	if _, err := binary.Decode(table, le, headers); err != nil {
		return
	}
	names := im.File(headers[h.Shstrndx].Off, headers[h.Shstrndx].Size)
	for _, s := range headers {
		im.Sections = append(im.Sections, Section{s, im.name(names, uint64(s.Name))})
	}
	for i := range im.Sections {
		if s := &im.Sections[i]; s.takesAddresses() {
			im.loaded = append(im.loaded, s)
		}
	}
	slices.SortStableFunc(im.loaded, func(a, b *Section) int { return cmp.Compare(a.Addr, b.Addr) })
}

func (im *Image) findText() {
	for _, s := range im.Sections {
		isCode := s.has(elf.SHF_ALLOC|elf.SHF_EXECINSTR) && im.Executable(s.Addr)
		if isCode && s.Size > 0 && im.Bytes(s.Addr, s.Size) != nil {
			im.Text = append(im.Text, s.Range())
		}
	}
	slices.SortFunc(im.Text, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(im.Text); i++ {
		if im.Text[i].Start < im.Text[i-1].End {
			im.Text = nil
		}
	}
	if len(im.Text) > 0 {
		return
	}
	for _, p := range im.loads {
		if elf.ProgFlag(p.Flags)&elf.PF_X != 0 && p.Filesz > 0 {
			im.Text = append(im.Text, Range{p.Vaddr, p.Vaddr + p.Filesz})
		}
	}
}

func cString(table []byte, offset uint64) string {
	if offset >= uint64(len(table)) {
		return ""
	}
	text, _, _ := bytes.Cut(table[offset:min(offset+maxName, uint64(len(table)))], []byte{0})
	return string(text)
}

// name reads from a table of strings. Any number of names may share the same bytes, so their sum is bounded.
func (im *Image) name(table []byte, offset uint64) string {
	if im.hasTooManyNames() {
		return ""
	}
	name := cString(table, offset)
	im.nameBytes += len(name)
	return name
}

func (im *Image) hasTooManyNames() bool {
	const least, perFileByte = 16 << 20, 4
	return im.nameBytes > least+perFileByte*len(im.Data)
}
