// Package trampolines owns the code that is placed in a program: the probes, and the stub that they call.
// It also has the source of the runtime, which the stub loads in a campaign.
package trampolines

import (
	_ "embed"
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
)

// "make runtime" builds these from stub and heap.
var (
	//go:embed stub.bin
	stubCode []byte
	//go:embed heap.bin
	heapLibrary []byte
)

// HeapLibraryName is the soname of the checking allocator.
const HeapLibraryName = "libsieverw-heap.so"

// HeapLibrary returns the checking allocator, a shared library.
func HeapLibrary() []byte { return heapLibrary }

// BlankHeader returns the stub's header with only the stub's own offsets set, and the stub's size.
func BlankHeader() (abi.Header, uint64) {
	var h abi.Header
	_, _ = binary.Decode(stubCode, binary.LittleEndian, &h) // the stub is far longer than its header
	return h, uint64(len(stubCode))
}

// Runtime returns the part of the runtime that a module carries: the stub.
func Runtime(h abi.Header) []byte {
	code := slices.Clone(stubCode)
	_, _ = binary.Encode(code, binary.LittleEndian, h)
	return code
}
