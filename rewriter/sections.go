package rewriter

import (
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// sectionHeaders returns the section names and headers to put at an offset, and makes the ELF header name them.
// A file that had no section headers gets none.
func (j *job) sectionHeaders(header *elf.Header64, parts *newParts, offset uint64) []byte {
	const added = 3
	im := j.Image
	if len(im.Sections) == 0 || len(im.Sections)+added >= int(elf.SHN_LORESERVE) {
		header.Shoff = 0
		header.Shnum = 0
		header.Shstrndx = 0
		return nil
	}
	sections := j.movedSections(parts)
	own := im.Sections[header.Shstrndx]
	names := stringTable(slices.Clone(im.File(own.Off, own.Size)))
	add := func(name string, flags elf.SectionFlag, p elf.Prog64) {
		sections = append(sections, elf.Section64{
			Name: uint32(names.add(name)), Type: uint32(elf.SHT_PROGBITS), Flags: uint64(flags),
			Addr: p.Vaddr, Off: p.Off, Size: p.Filesz, Addralign: 1,
		})
	}
	add(".sieve.text", elf.SHF_ALLOC|elf.SHF_EXECINSTR, parts.code)
	add(".sieve.graph", 0, parts.graph)
	add(".sieve.eh_frame", elf.SHF_ALLOC, parts.unwind)
	sections[header.Shstrndx].Off = offset
	sections[header.Shstrndx].Size = uint64(len(names))

	const alignment = 8
	size := uint64(len(sections)) * image.SectionSize
	header.Shoff = alignUp(offset+uint64(len(names)), alignment)
	if padding := j.paddingAt(header.Shoff + size); padding%alignment == 0 {
		header.Shoff += padding
	}
	header.Shnum = uint16(len(sections))
	gap := make([]byte, header.Shoff-offset-uint64(len(names)))
	return slices.Concat(names, gap, encode(sections))
}

// movedSections returns the original's sections, with those that have moved in their new places.
func (j *job) movedSections(parts *newParts) []elf.Section64 {
	var sections []elf.Section64
	oldStrings, _ := j.Image.Tag(elf.DT_STRTAB)
	newStrings := j.tag(elf.DT_STRTAB)
	for _, s := range j.Image.Sections {
		switch kind := elf.SectionType(s.Type); {
		case kind == elf.SHT_DYNAMIC && j.dynamicMoved:
			s.Addr = parts.variables.Vaddr
			s.Off = parts.variables.Off
			s.Size = j.dynamicSize()
		case kind == elf.SHT_STRTAB && s.Addr == oldStrings && newStrings > oldStrings:
			s.Addr = newStrings
			s.Off = parts.constants.Off + newStrings - parts.constants.Vaddr
			s.Size = j.tag(elf.DT_STRSZ)
		}
		sections = append(sections, s.Section64)
	}
	return sections
}
