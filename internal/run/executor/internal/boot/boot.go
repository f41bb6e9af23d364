// Package boot owns the compiled runtime, and the ways by which a rewritten file of each version gets to it.
package boot

import (
	"bytes"
	"debug/elf"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/sieverw/sieverw/internal/abi"
)

// "make runtime" builds this from trampolines/rt. It is a position-independent ELF file that needs no library.
//
//go:embed runtime.bin
var compiled []byte

var le = binary.LittleEndian

// Image is the runtime as it lies in memory.
type Image struct {
	Bytes []byte // the rest, up to Size, is zero
	Addr  uint64
	Size  uint64
	Start uint64

	bridge []byte
}

// Load lays the runtime out and relocates it for an address.
func Load(addr uint64) (*Image, error) {
	im, err := load(compiled, addr)
	if err != nil {
		return nil, fmt.Errorf(`this build's runtime is damaged (%w); run "make runtime" and build again`, err)
	}
	return im, nil
}

func load(file []byte, addr uint64) (*Image, error) {
	f, err := elf.NewFile(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	im := &Image{Addr: addr, Start: addr + f.Entry}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD { // they are in order of address
			im.Bytes = append(im.Bytes, make([]byte, p.Vaddr-uint64(len(im.Bytes)))...)
			im.Bytes = append(im.Bytes, file[p.Off:][:p.Filesz]...)
			im.Size = (p.Vaddr + p.Memsz + abi.PageSize - 1) &^ (abi.PageSize - 1)
		}
	}
	relocs, bridge := f.Section(".rela.dyn"), f.Section(".bridge")
	if relocs == nil || bridge == nil {
		return nil, errors.New("a section is missing")
	}
	im.bridge = file[bridge.Offset:][:bridge.Size]
	return im, im.relocate(relocs)
}

func (im *Image) relocate(section *elf.Section) error {
	relocs := make([]elf.Rela64, section.Size/section.Entsize)
	if err := binary.Read(section.Open(), le, relocs); err != nil {
		return err
	}
	for _, r := range relocs {
		if kind := elf.R_X86_64(elf.R_TYPE64(r.Info)); kind != elf.R_X86_64_RELATIVE {
			return fmt.Errorf("it has a relocation of type %v", kind)
		}
		le.PutUint64(im.Bytes[r.Off:], im.Addr+uint64(r.Addend))
	}
	return nil
}

// Door returns the door to the image, which lies at an offset of the shared file.
func (im *Image) Door(offset uint64) abi.Door {
	return abi.Door{Magic: abi.DoorMagic, Image: offset, ImageAddr: im.Addr, ImageSize: im.Size, Start: im.Start}
}

// StubVariables returns the link-time addresses of the two variables of a module's stub that the runtime sets.
func StubVariables(version uint32, h *abi.Header) (hook, recents uint64) {
	variables := h.Addr - uint64(h.Variables)
	if version == 1 {
		return variables + hookIn1, variables + recentsIn1
	}
	var stub abi.Stub
	return variables + uint64(unsafe.Offsetof(stub.Hook)), variables + uint64(unsafe.Offsetof(stub.Recents))
}
