package boot

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// A file of version 1 carries a whole runtime, and cannot load another. But before its first command, that
// runtime applies the fuzzer's patches, to any of the module's code. So it is given shared memory of its own
// layout, with patches that put a bridge into its own code and make it jump there. It then only serves as a stub.
//
// Every such file has the same runtime, so all in this file is fixed for good.
const (
	codeSizeIn1 = 36512
	codeHashIn1 = "8fe578fcbcd1a71184ac0b97d2da6262598eb44073eebc09f29173752d4879b2" // without the header

	// Offsets from the header.
	afterPatchesIn1 = 0x4d0  // the function that it calls next after applying patches
	bridgeIn1       = 0x20c0 // its emulation of files, which no longer runs

	// Offsets among its variables.
	recentsIn1  = 0x213c0
	stackTopIn1 = 0x293d8
	hookIn1     = 0x2d660
)

// controlIn1 is the start of the shared memory of version 1. Only the fields on the way to the bridge have names.
type controlIn1 struct {
	Magic, Version, Size uint64
	_                    uint64
	Doorbell             uint32
	_                    [14]uint32
	PatchVersion         uint32
	PatchCount           uint32
	_                    [5]uint32
	ModuleCount          uint32
	_                    uint32
	_                    [6]uint64
	_                    [2 * 4096]byte
	FirstModuleID        uint64
}

// patchesIn1 is the offset of the patches in that memory.
const patchesIn1 = 2987184

type patchIn1 struct {
	Place uint64
	Bytes [7]byte
	Size  uint8
}

// Piece is some bytes of a file that is otherwise zero.
type Piece struct {
	At   int64
	Data []byte
}

// Detour returns the file that a program of version 1 must get as abi.SharedFD, to be led to the door's runtime.
// The real shared file must be its abi.Version1FD.
func (im *Image) Detour(m *program.Module, door abi.Door) ([]Piece, error) {
	h := &m.Header
	code := m.Rewritten.Bytes(h.Addr, codeSizeIn1)
	if code == nil || fmt.Sprintf("%x", sha256.Sum256(code[abi.HeaderRoom:])) != codeHashIn1 {
		return nil, errors.New(m.File + " has a runtime that no release of sieverw had; rewrite the original again")
	}
	// These follow the code of the bridge, in the order that bridge.S gives.
	values := []uint64{bridgeIn1, stackTopIn1 - uint64(h.Variables), door.Image, door.ImageAddr, door.ImageSize, door.Start}
	patches := slices.Concat(
		patchesFor(h.Addr+bridgeIn1, slices.Concat(im.bridge, encode(values))),
		patchesFor(h.Addr+afterPatchesIn1, asm.Jump(afterPatchesIn1, bridgeIn1, false)),
	)
	control := controlIn1{
		Magic: abi.DoorMagic, Version: 1, Size: patchesIn1 + uint64(len(patches))*uint64(unsafe.Sizeof(patchIn1{})),
		Doorbell: 1, PatchVersion: 1, PatchCount: uint32(len(patches)), ModuleCount: 1, FirstModuleID: h.ID,
	}
	return []Piece{{0, encode(control)}, {patchesIn1, encode(patches)}}, nil
}

func patchesFor(addr uint64, code []byte) []patchIn1 {
	const inProgram = 1 << 48
	var patches []patchIn1
	for len(code) > 0 {
		patch := patchIn1{Place: inProgram | addr}
		size := copy(patch.Bytes[:], code)
		patch.Size = uint8(size)
		patches = append(patches, patch)
		addr, code = addr+uint64(size), code[size:]
	}
	return patches
}

func encode(value any) []byte {
	b, _ := binary.Append(nil, le, value) // each value here has a fixed size
	return b
}
