package image

import (
	"debug/elf"
	"iter"
	"sort"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Span is the addresses that the loaded file takes.
func (im *Image) Span() Range {
	last := im.loads[len(im.loads)-1]
	return Range{im.loads[0].Vaddr &^ (pageSize - 1), last.Vaddr + last.Memsz}
}

// Loads returns the non-empty loadable segments, in order.
func (im *Image) Loads() []elf.Prog64 { return im.loads }

// Fixed reports whether the file loads at its link-time addresses, so that plain numbers may be pointers.
func (im *Image) Fixed() bool { return elf.Type(im.Header.Type) == elf.ET_EXEC }

// IsProgram reports whether the kernel can start the file.
func (im *Image) IsProgram() bool {
	flags, _ := im.Tag(elf.DT_FLAGS_1)
	return im.Fixed() || im.Interp != "" && im.Soname == "" || flags&uint64(elf.DF_1_PIE) != 0
}

func (im *Image) segment(addr uint64) *elf.Prog64 {
	i := sort.Search(len(im.loads), func(i int) bool { return im.loads[i].Vaddr > addr }) - 1
	if i >= 0 && addr-im.loads[i].Vaddr < im.loads[i].Memsz {
		return &im.loads[i]
	}
	return nil
}

// Offset returns the file offset that addr is loaded from.
func (im *Image) Offset(addr uint64) (uint64, bool) {
	if p := im.segment(addr); p != nil && addr-p.Vaddr < p.Filesz {
		return p.Off + addr - p.Vaddr, true
	}
	return 0, false
}

// At returns the file's bytes from addr to the end of its segment.
func (im *Image) At(addr uint64) []byte {
	if p := im.segment(addr); p != nil && addr-p.Vaddr < p.Filesz {
		return im.Data[p.Off+addr-p.Vaddr : p.Off+p.Filesz]
	}
	return nil
}

// Bytes returns size bytes at addr, or nil if the file does not hold them all.
func (im *Image) Bytes(addr, size uint64) []byte {
	if b := im.At(addr); uint64(len(b)) >= size {
		return b[:size]
	}
	return nil
}

// Words yields the address and the value of each aligned word that the file holds for a segment.
func (im *Image) Words(load elf.Prog64) iter.Seq2[uint64, uint64] {
	const size = 8
	return func(yield func(uint64, uint64) bool) {
		at := (load.Vaddr + size - 1) &^ (size - 1)
		for data := im.At(at); len(data) >= size && yield(at, le.Uint64(data)); data = data[size:] {
			at += size
		}
	}
}

// String returns the C string at addr.
func (im *Image) String(addr uint64) string { return cString(im.At(addr), 0) }

// Executable reports whether addr is in an executable segment.
func (im *Image) Executable(addr uint64) bool {
	p := im.segment(addr)
	return p != nil && elf.ProgFlag(p.Flags)&elf.PF_X != 0
}

// Constant reports whether the program cannot change addr once it is loaded and relocated.
func (im *Image) Constant(addr uint64) bool {
	if p := im.segment(addr); p == nil || elf.ProgFlag(p.Flags)&elf.PF_W == 0 {
		return p != nil
	}
	relro := im.Prog(elf.PT_GNU_RELRO)
	return relro != nil && addr-relro.Vaddr < relro.Memsz
}

// TextRange returns the range of Text that holds addr.
func (im *Image) TextRange(addr uint64) (Range, bool) { return FindRange(im.Text, addr) }

// FindRange returns the one that holds addr, of ranges that are in order and do not overlap.
func FindRange(ranges []Range, addr uint64) (Range, bool) {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].Start > addr }) - 1
	if i >= 0 && ranges[i].Contains(addr) {
		return ranges[i], true
	}
	return Range{}, false
}

// InText reports whether code may be at addr.
func (im *Image) InText(addr uint64) bool {
	_, ok := im.TextRange(addr)
	return ok
}

// Prog returns the first program header of a type, or nil.
func (im *Image) Prog(kind elf.ProgType) *elf.Prog64 {
	for i := range im.Progs {
		if elf.ProgType(im.Progs[i].Type) == kind {
			return &im.Progs[i]
		}
	}
	return nil
}

// Section returns the section with this name, or nil.
func (im *Image) Section(title string) *Section {
	for i := range im.Sections {
		if im.Sections[i].Title == title {
			return &im.Sections[i]
		}
	}
	return nil
}

// SectionAt returns the name of the section that holds addr, or "".
func (im *Image) SectionAt(addr uint64) string {
	i := sort.Search(len(im.loaded), func(i int) bool { return im.loaded[i].Addr > addr }) - 1
	if i >= 0 && im.loaded[i].Range().Contains(addr) {
		return im.loaded[i].Title
	}
	return ""
}

// Pointer returns the link-time address that the word at addr holds once the file is relocated.
func (im *Image) Pointer(addr uint64) (uint64, bool) {
	if r := im.RelocAt(addr); r != nil {
		switch {
		case r.Type == elf.R_X86_64_RELATIVE:
			return uint64(r.Addend), true
		case r.Type == elf.R_X86_64_64 && im.DynSyms[r.Sym].Defined:
			return im.DynSyms[r.Sym].Addr + uint64(r.Addend), true
		}
		return 0, false
	}
	if word := im.Bytes(addr, 8); word != nil && im.Fixed() {
		return le.Uint64(word), true
	}
	return 0, false
}

// Named returns the address that an instruction other than a branch holds.
func (im *Image) Named(addr uint64, in *x86.Inst) (uint64, bool) {
	switch {
	case im.Fixed() && in.ImmLen >= 4 && in.Flow() == x86.Next && im.Span().Contains(uint64(in.Imm)):
		return uint64(in.Imm), true
	case in.RIPRelative():
		return in.RIPTarget(addr), !im.FindsGOT(addr, in)
	case im.Fixed() && in.DispLen == 4 && im.Span().Contains(uint64(in.Disp)):
		return uint64(in.Disp), true
	}
	return im.FromGOT(addr, in)
}

// Appended returns what follows all that the headers describe: the data that installers and bundlers add to a program.
func (im *Image) Appended() []byte {
	h := &im.Header
	end := uint64(HeaderSize)
	include := func(offset, size uint64) {
		if size > 0 && im.File(offset, size) != nil {
			end = max(end, offset+size)
		}
	}
	include(h.Phoff, uint64(h.Phnum)*ProgSize)
	include(h.Shoff, uint64(len(im.Sections))*SectionSize)
	for _, p := range im.Progs {
		include(p.Off, p.Filesz)
	}
	for _, s := range im.Sections {
		if elf.SectionType(s.Type) != elf.SHT_NOBITS {
			include(s.Off, s.Size)
		}
	}
	return im.Data[end:]
}
