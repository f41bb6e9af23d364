package rewriter

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// earlyStart is a new DT_PREINIT_ARRAY, by which glibc's loader calls the stub before any constructor.
// In other programs the entry point comes before the constructors anyway.
type earlyStart struct {
	functions []uint64    // the stub's, then the program's own
	relocs    image.Range // where the relocations of the array go, if it needs any
}

var (
	pointerBytes = uint64(binary.Size(uint64(0)))
	relaBytes    = uint64(binary.Size(elf.Rela64{}))
)

func (e *earlyStart) size() uint64 { return pointerBytes * uint64(len(e.functions)) }

// planEarlyStart adds the tags. A program whose own array cannot be read starts at its entry point only.
func (j *job) planEarlyStart() {
	own, ok := j.ownEarlyFunctions()
	if !ok {
		return
	}
	j.early.functions = append([]uint64{0}, own...)
	j.setTag(elf.DT_PREINIT_ARRAY, 0) // its value is known once the layout is
	j.setTag(elf.DT_PREINIT_ARRAYSZ, j.early.size())
	if j.Image.Fixed() {
		return
	}
	old := j.ownRelocations()
	table := slices.Concat(old, make([]byte, relaBytes*uint64(len(j.early.functions))))
	addr := j.constants.add(table)
	j.early.relocs = image.Range{Start: addr + uint64(len(old)), End: addr + uint64(len(table))}
	j.setTag(elf.DT_RELA, addr)
	j.setTag(elf.DT_RELASZ, uint64(len(table)))
	j.setTag(elf.DT_RELAENT, relaBytes)
}

func (j *job) ownEarlyFunctions() (functions []uint64, ok bool) {
	addr, present := j.Image.Tag(elf.DT_PREINIT_ARRAY)
	size, _ := j.Image.Tag(elf.DT_PREINIT_ARRAYSZ)
	if !present {
		return nil, true
	}
	if size > 0 && j.Image.Bytes(addr, size) == nil {
		return nil, false
	}
	for i := range size / pointerBytes {
		function, ok := j.Image.Pointer(addr + pointerBytes*i)
		if !ok || !j.Image.Executable(function) {
			return nil, false
		}
		functions = append(functions, function)
	}
	return functions, true
}

// ownRelocations returns the table of DT_RELA, without those of the PLT, which some linkers count in at its end.
func (j *job) ownRelocations() []byte {
	addr, present := j.Image.Tag(elf.DT_RELA)
	size, _ := j.Image.Tag(elf.DT_RELASZ)
	if !present {
		return nil
	}
	plt, _ := j.Image.Tag(elf.DT_JMPREL)
	pltSize, _ := j.Image.Tag(elf.DT_PLTRELSZ)
	if plt >= addr && plt+pltSize == addr+size {
		size = min(size, plt-addr)
	}
	return j.Image.Bytes(addr, size-size%relaBytes)
}

// placeEarlyStart writes the array behind the dynamic section's room, where the loader may relocate it.
func (j *job) placeEarlyStart() {
	if j.early.functions == nil {
		return
	}
	h := &j.meta.Header
	j.early.functions[0] = h.Addr + uint64(h.Early)
	addr := j.variables.addr + j.dynamicSize()
	j.setTag(elf.DT_PREINIT_ARRAY, addr)
	copy(j.variables.at(addr), encode(j.early.functions))
	if j.early.relocs.Size() == 0 {
		return
	}
	var relocs []elf.Rela64
	for i, function := range j.early.functions {
		slot := addr + pointerBytes*uint64(i)
		relocs = append(relocs, elf.Rela64{Off: slot, Info: uint64(elf.R_X86_64_RELATIVE), Addend: int64(function)})
	}
	copy(j.constants.at(j.early.relocs.Start), encode(relocs))
}
