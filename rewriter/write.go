package rewriter

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// maxHole is the most zeros that are spent to keep the program headers at a file offset that equals their address.
// Linux before 5.18, and programs that follow their own ELF header, find them only there.
const maxHole = 64 << 20

func encode(value any) []byte {
	b, _ := binary.Append(nil, le, value) // every ELF structure has a fixed size
	return b
}

// write puts out the original file with its few changes, the new segments, section headers, and the graph section.
func (j *job) write() error {
	im, h := j.Image, &j.meta.Header
	offset := j.constants.addr - j.addrOfOffset(0)
	if offset-uint64(len(im.Data)) > maxHole || offset%abi.PageSize != 0 {
		offset = pageUp(uint64(len(im.Data)))
	}
	var loads []elf.Prog64
	segments := []*segment{&j.constants, &j.variables, &j.code, &j.unwind}
	for i, flags := range []elf.ProgFlag{elf.PF_R, elf.PF_R | elf.PF_W, elf.PF_R | elf.PF_X, elf.PF_R} {
		addr := segments[i].addr
		size := uint64(len(segments[i].data))
		loads = append(loads, elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(flags), Off: offset, Vaddr: addr, Paddr: addr, Filesz: size, Memsz: size, Align: abi.PageSize})
		offset += pageUp(size)
	}
	loads[1].Memsz = h.Addr - j.variables.addr
	progs := j.programHeaders(loads)
	copy(j.constants.data, encode(progs))
	j.writeDynamic()

	header := im.Header
	header.Phoff = loads[0].Off
	header.Phnum = uint16(len(progs))
	if j.file == j.set.program {
		header.Entry = h.Addr + uint64(h.Start)
	}
	j.overwrite(0, encode(header)) // as yet only to keep the original's bytes
	sections := j.sectionHeaders(&header, loads, offset)
	graph := j.meta.Encode()
	if sections != nil {
		le.PutUint64(sections[len(sections)-64+32:], uint64(len(graph)))
	}
	pieces := []stored.Bytes{{At: offset, Data: sections}, {At: offset + uint64(len(sections)), Data: graph}}
	for i, s := range segments {
		pieces = append(pieces, stored.Bytes{At: loads[i].Off, Data: s.data})
	}
	// The image is not needed again, so it is changed in place.
	for _, change := range j.changes {
		copy(im.Data[change.At:], change.Data)
	}
	copy(im.Data, encode(header))
	return atomicfile.Fill(j.out.pathOf(j.file), 0o755, func(f *os.File) error {
		for _, piece := range append(pieces, stored.Bytes{Data: im.Data}) {
			if _, err := f.WriteAt(piece.Data, int64(piece.At)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) programHeaders(loads []elf.Prog64) []elf.Prog64 {
	progs := slices.Clone(j.Image.Progs)
	if j.Image.Prog(elf.PT_GNU_EH_FRAME) == nil {
		progs = append(progs, elf.Prog64{Type: uint32(elf.PT_GNU_EH_FRAME), Flags: uint32(elf.PF_R), Align: 4})
	}
	point := func(p *elf.Prog64, load elf.Prog64, r image.Range) {
		p.Off = load.Off + r.Start - load.Vaddr
		p.Vaddr = r.Start
		p.Paddr = r.Start
		p.Filesz = r.Size()
		p.Memsz = r.Size()
	}
	lastLoad := 0
	for i := range progs {
		switch p := &progs[i]; elf.ProgType(p.Type) {
		case elf.PT_LOAD:
			lastLoad = i
		case elf.PT_PHDR:
			point(p, loads[0], image.Range{Start: loads[0].Vaddr, End: loads[0].Vaddr + uint64(len(progs)+len(loads))*progSize})
		case elf.PT_GNU_EH_FRAME:
			point(p, loads[3], j.unwindIndex)
		case elf.PT_INTERP:
			if j.interp.Size() > 0 {
				point(p, loads[0], j.interp)
			}
		case elf.PT_DYNAMIC:
			if j.dynamicMoved {
				point(p, loads[1], image.Range{Start: j.variables.addr, End: j.variables.addr + 16*uint64(len(j.dynamic)+1)})
				p.Flags = uint32(elf.PF_R | elf.PF_W)
			}
		}
	}
	return slices.Insert(progs, lastLoad+1, loads...)
}

func (j *job) writeDynamic() {
	if j.dynamic == nil {
		return
	}
	if j.file != j.set.program {
		j.setTag(abi.HeaderTag, j.meta.Header.Addr)
	}
	table := encode(append(j.dynamic, elf.Dyn64{}))
	if offset, _ := j.Image.Offset(j.Image.Prog(elf.PT_DYNAMIC).Vaddr); j.dynamicMoved {
		copy(j.variables.data, table)
	} else {
		j.overwrite(offset, table)
	}
}

// sectionHeaders returns new section names and headers for the given offset, the last of them the graph
// section's, whose size is left to fill in. A file that had no section headers gets none.
func (j *job) sectionHeaders(header *elf.Header64, loads []elf.Prog64, offset uint64) []byte {
	im := j.Image
	if len(im.Sections) == 0 || len(im.Sections) > int(elf.SHN_LORESERVE)-16 {
		header.Shoff = 0
		header.Shnum = 0
		header.Shstrndx = 0
		return nil
	}
	var sections []elf.Section64
	stringsAddr, _ := im.Tag(elf.DT_STRTAB)
	for _, s := range im.Sections {
		if kind := elf.SectionType(s.Type); kind == elf.SHT_DYNAMIC && j.dynamicMoved {
			s.Addr = loads[1].Vaddr
			s.Off = loads[1].Off
			s.Size = 16 * uint64(len(j.dynamic)+1)
		} else if kind == elf.SHT_STRTAB && s.Addr == stringsAddr && j.tag(elf.DT_STRTAB) > stringsAddr {
			s.Addr = j.tag(elf.DT_STRTAB)
			s.Size = j.tag(elf.DT_STRSZ)
			s.Off = loads[0].Off + s.Addr - loads[0].Vaddr
		}
		sections = append(sections, s.Section64)
	}
	names := slices.Clone(im.File(sections[header.Shstrndx].Off, sections[header.Shstrndx].Size))
	add := func(name string, flags elf.SectionFlag, p elf.Prog64) {
		sections = append(sections, elf.Section64{Name: uint32(len(names)), Type: uint32(elf.SHT_PROGBITS), Flags: uint64(flags), Addr: p.Vaddr, Off: p.Off, Size: p.Filesz, Addralign: 1})
		names = append(append(names, name...), 0)
	}
	add(".sieve.text", elf.SHF_ALLOC|elf.SHF_EXECINSTR, loads[2])
	add(".sieve.eh_frame", elf.SHF_ALLOC, loads[3])
	add(".sieve.graph", 0, elf.Prog64{})
	names = append(names, make([]byte, -len(names)&7)...)
	sections[header.Shstrndx].Off = offset
	sections[header.Shstrndx].Size = uint64(len(names))
	header.Shoff = offset + uint64(len(names))
	header.Shnum = uint16(len(sections))
	sections[len(sections)-1].Off = header.Shoff + 64*uint64(len(sections))
	return append(names, encode(sections)...)
}
