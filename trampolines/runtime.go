// Package trampolines owns the code that is placed in a program: the probes, and the stub that they call.
// It also has the source of the runtime, which the stub loads in a campaign.
package trampolines

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
)

// "make runtime" builds these from stub, heap, call and host.
var (
	//go:embed stub.bin
	stubCode []byte
	//go:embed heap.bin
	heapLibrary []byte
	//go:embed call.bin
	callLibrary []byte
	//go:embed host.bin
	hostProgram []byte
)

// HeapLibraryName is the soname of the checking allocator.
const HeapLibraryName = "libsieverw-heap.so"

// HeapLibrary returns the checking allocator, a shared library.
func HeapLibrary() []byte { return heapLibrary }

// CallLibraryName is the soname of the library that makes the calls of --call.
const CallLibraryName = "libsieverw-call.so"

// CallLibrary returns that library.
func CallLibrary() []byte { return callLibrary }

// MaxHostName is the longest name of a library or a loader that Host takes.
const MaxHostName = 255

// Host returns a program that only loads a library. It differs from that of any other library by the hash.
func Host(loader, library string, digest [sha256.Size]byte) []byte {
	host, room := slices.Clone(hostProgram), strings.Repeat("0", MaxHostName)
	for mark, name := range map[string]string{"L" + room: loader, "N" + room: library} {
		place := host[bytes.Index(host, []byte(mark)):][:len(mark)]
		clear(place)
		copy(place, name)
	}
	hex.Encode(host[bytes.Index(host, []byte(abi.HostMark))+len(abi.HostMark):], digest[:])
	return host
}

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
