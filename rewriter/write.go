package rewriter

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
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

// newParts says where the new parts lie in the file, after the original and in this order.
// Section headers follow, and then once more any data that was appended to the original.
// So the end of the ELF image is where that data starts, whether a program goes by its segments or by its sections.
type newParts struct{ constants, variables, code, graph, unwind elf.Prog64 }

// write puts out the original file with its few changes, and the new parts.
func (j *job) write() error {
	im := j.Image
	j.writeDynamic()
	j.overwrite(0, encode(im.Header)) // as yet only to keep the original's bytes
	graph := j.meta.Encode()
	parts := j.placeParts(uint64(len(graph)))

	header := im.Header
	if j.file == j.set.program {
		header.Entry = j.meta.Header.Addr + uint64(j.meta.Header.Start)
	}
	end := parts.unwind.Off + parts.unwind.Filesz
	sections := j.sectionHeaders(&header, &parts, end)
	if sections == nil {
		// The last segment takes in the padding.
		sections = make([]byte, j.paddingAt(end))
		parts.unwind.Filesz += uint64(len(sections))
		parts.unwind.Memsz = parts.unwind.Filesz
	}
	progs := j.programHeaders(&parts)
	copy(j.constants.data, encode(progs))
	header.Phoff = parts.constants.Off
	header.Phnum = uint16(len(progs))

	pieces := []stored.Bytes{
		{Data: im.Data},
		{At: parts.constants.Off, Data: j.constants.data},
		{At: parts.variables.Off, Data: j.variables.data},
		{At: parts.code.Off, Data: j.code.data},
		{At: parts.graph.Off, Data: graph},
		{At: parts.unwind.Off, Data: j.unwind.data},
		{At: end, Data: sections},
		{At: end + uint64(len(sections)), Data: im.Appended()},
	}
	// The image is not needed again, so it is changed in place.
	for _, change := range j.changes {
		copy(im.Data[change.At:], change.Data)
	}
	copy(im.Data, encode(header))
	return j.writePieces(pieces)
}

func (j *job) writePieces(pieces []stored.Bytes) error {
	last := pieces[len(pieces)-1]
	if last.At+uint64(len(last.Data)) > image.MaxRewrittenSize {
		return fmt.Errorf("the copy of %s would be larger than the limit of %d MiB; if it holds debug data, strip it first",
			j.file.path, image.MaxRewrittenSize>>20)
	}
	return atomicfile.Fill(j.out.pathOf(j.file), 0o755, func(f *os.File) error {
		for _, piece := range pieces {
			if _, err := f.WriteAt(piece.Data, int64(piece.At)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) placeParts(graphSize uint64) newParts {
	originalSize := uint64(len(j.Image.Data))
	offset := j.constants.addr - j.addrOfOffset(0)
	if offset-originalSize > maxHole || offset%abi.PageSize != 0 {
		offset = pageUp(originalSize)
	}
	load := func(s segment, flags elf.ProgFlag) elf.Prog64 {
		size := uint64(len(s.data))
		p := elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(flags), Align: abi.PageSize,
			Off: offset, Vaddr: s.addr, Paddr: s.addr, Filesz: size, Memsz: size,
		}
		offset += pageUp(size)
		return p
	}
	var parts newParts
	parts.constants = load(j.constants, elf.PF_R)
	parts.variables = load(j.variables, elf.PF_R|elf.PF_W)
	parts.variables.Memsz = j.meta.Header.Addr - j.variables.addr
	parts.code = load(j.code, elf.PF_R|elf.PF_X)
	parts.graph = elf.Prog64{Type: uint32(image.ProgGraph), Off: offset, Filesz: graphSize, Align: 1}
	offset += pageUp(graphSize)
	parts.unwind = load(j.unwind, elf.PF_R)
	return parts
}

// paddingAt returns how far appended data must move on from an offset to lie in its page as it did.
// A program may map it.
func (j *job) paddingAt(offset uint64) uint64 {
	size := len(j.Image.Appended())
	if size == 0 {
		return 0
	}
	return (uint64(len(j.Image.Data)-size) - offset) % abi.PageSize
}

func (j *job) programHeaders(parts *newParts) []elf.Prog64 {
	progs := slices.Clone(j.Image.Progs)
	if j.Image.Prog(elf.PT_GNU_EH_FRAME) == nil {
		progs = append(progs, elf.Prog64{Type: uint32(elf.PT_GNU_EH_FRAME), Flags: uint32(elf.PF_R), Align: 4})
	}
	afterLoads := 0
	for i, p := range progs {
		if elf.ProgType(p.Type) == elf.PT_LOAD {
			afterLoads = i + 1
		}
	}
	progs = slices.Insert(progs, afterLoads, parts.constants, parts.variables, parts.code, parts.unwind)
	progs = append(progs, parts.graph)
	for i := range progs {
		p := &progs[i]
		switch kind := elf.ProgType(p.Type); {
		case kind == elf.PT_PHDR:
			point(p, parts.constants, j.constants.addr, uint64(len(progs))*image.ProgSize)
		case kind == elf.PT_GNU_EH_FRAME:
			point(p, parts.unwind, j.unwindIndex.Start, j.unwindIndex.Size())
		case kind == elf.PT_INTERP && j.interp.Size() > 0:
			point(p, parts.constants, j.interp.Start, j.interp.Size())
		case kind == elf.PT_DYNAMIC && j.dynamicMoved:
			point(p, parts.variables, j.variables.addr, j.dynamicSize())
			p.Flags = uint32(elf.PF_R | elf.PF_W)
		}
	}
	return progs
}

// point makes a program header describe a part of a new segment.
func point(p *elf.Prog64, load elf.Prog64, addr, size uint64) {
	p.Off = load.Off + addr - load.Vaddr
	p.Vaddr, p.Paddr = addr, addr
	p.Filesz, p.Memsz = size, size
}

func (j *job) writeDynamic() {
	if j.dynamic == nil {
		return
	}
	if j.file != j.set.program {
		j.setTag(abi.HeaderTag, j.meta.Header.Addr)
	}
	table := encode(append(j.dynamic, elf.Dyn64{}))
	if j.dynamicMoved {
		copy(j.variables.data, table)
		return
	}
	offset, _ := j.Image.Offset(j.Image.Prog(elf.PT_DYNAMIC).Vaddr)
	j.overwrite(offset, table)
}
