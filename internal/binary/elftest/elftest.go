// Package elftest makes small ELF files for tests.
package elftest

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// File is a stripped file, and the symbols that it had.
type File struct {
	Path  string
	Image *image.Image

	t       testing.TB
	symbols map[string]uint64
}

// Addr returns the address of a symbol.
func (f *File) Addr(symbol string) uint64 {
	f.t.Helper()
	addr, ok := f.symbols[symbol]
	if !ok {
		f.t.Fatalf("no symbol %s", symbol)
	}
	return addr
}

// Run runs a tool and returns what it prints. It skips the test if the tool is missing, except in CI.
func Run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is not installed", tool)
	}
	var complaints strings.Builder
	command := exec.Command(tool, args...)
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, &complaints)
	}
	return string(out)
}

// Build compiles and strips one source file. The command is a compiler and its flags, and the name picks the language.
func Build(t testing.TB, command, name, source string) *File {
	t.Helper()
	folder := t.TempDir()
	f := &File{Path: filepath.Join(folder, "program"), t: t, symbols: map[string]uint64{}}
	name = filepath.Join(folder, name)
	must(t, os.WriteFile(name, []byte(source+"\n"), 0o644))
	words := strings.Fields(command)
	Run(t, words[0], append([]string{name, "-w", "-o", f.Path}, words[1:]...)...)

	whole, err := elf.Open(f.Path)
	must(t, err)
	symbols, err := whole.Symbols()
	must(t, err)
	must(t, whole.Close())
	for _, s := range symbols {
		f.symbols[s.Name] = s.Value
	}
	Run(t, "strip", f.Path)
	f.Image, err = image.Open(f.Path)
	must(t, err)
	return f
}

// Assemble makes a program that holds nothing but the given assembly, which must define _start.
func Assemble(t testing.TB, source string) *File {
	t.Helper()
	return Build(t, "gcc -nostdlib -static -Wl,--eh-frame-hdr", "program.s", ".globl _start\n"+source)
}

// FlatStart is the address of the code in a Flat program.
const FlatStart = 0x401000

// Flat returns a program with no sections and one segment, which holds the code.
func Flat(code []byte) []byte {
	const offset = 0x1000
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Entry: FlatStart,
		Phoff: image.HeaderSize, Phentsize: image.ProgSize, Phnum: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	size := uint64(len(code))
	load := elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X),
		Off: offset, Vaddr: FlatStart, Filesz: size, Memsz: size,
	}
	file := make([]byte, offset)
	_, _ = binary.Encode(file, binary.LittleEndian, header) // both fit
	_, _ = binary.Encode(file[image.HeaderSize:], binary.LittleEndian, load)
	return append(file, code...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
