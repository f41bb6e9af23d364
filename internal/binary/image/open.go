package image

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// The largest files that are read.
const (
	MaxSize          = 1 << 30 // of a program or a library; libLLVM is a tenth of it
	MaxRewrittenSize = 4 << 30 // it holds its original, a copy of its code, and appended data twice
	MaxDebugSize     = 4 << 30
)

// ErrNotRegular continues a sentence that starts with the name of a device, a pipe or a folder.
var ErrNotRegular = errors.New("is not a regular file; name an ELF program")

// OpenRegular opens a file, and never waits on a pipe or wakes a device. Its errors begin with the path.
func OpenRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; check the path", path)
	case err != nil:
		return nil, fmt.Errorf("%w; check the path and its permissions", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s %w", path, ErrNotRegular)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check its permissions", err)
	}
	return file, nil
}

// Open reads and parses a file. Its errors begin with the path.
func Open(path string) (*Image, error) {
	data, err := read(path, MaxSize, "if it holds debug data, strip it first")
	if err != nil {
		return nil, err
	}
	im, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return im, nil
}

// OpenDebug reads only the sections and symbols of a file, which may be one that holds debug data and nothing to load.
func OpenDebug(path string) (*Image, error) {
	data, err := read(path, MaxDebugSize, "aim at addresses instead")
	if err != nil {
		return nil, err
	}
	im := &Image{Data: data}
	_, err = binary.Decode(data, le, &im.Header)
	im.readSections()
	im.readSymtab()
	return im, err
}

// read looks at a file's size and header before it reads the rest. It stops at that size, since
// a file in /proc may have no end.
func read(path string, limit int64, advice string) ([]byte, error) {
	file, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	if size > limit {
		if _, isRewritten := FindGraph(file); isRewritten {
			limit = MaxRewrittenSize
		}
	}
	if size > limit {
		return nil, fmt.Errorf("%s has %d MiB, above the limit of %d MiB; %s", path, size>>20, limit>>20, advice)
	}
	head := make([]byte, min(size, pageSize))
	n, _ := file.ReadAt(head, 0) // what cannot be read is not an ELF file
	if err := identify(head[:n]); err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; copy it again", path, err)
	}
	return data, nil
}

func readHeader(file io.ReaderAt) (h elf.Header64, isELF bool) {
	err := binary.Read(io.NewSectionReader(file, 0, HeaderSize), le, &h)
	return h, err == nil && string(h.Ident[:len(elf.ELFMAG)]) == elf.ELFMAG
}

// IsForeign reports whether a file is an ELF file of another class or for another machine.
func IsForeign(file io.ReaderAt) bool {
	h, isELF := readHeader(file)
	return isELF && (elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Machine(h.Machine) != elf.EM_X86_64)
}

// ProgGraph is the type of the program header that says where a rewritten file has its graph section.
// It lies in the range that ELF leaves to operating systems, and loaders pass over it.
const ProgGraph = elf.PT_LOOS + 0x736965

// FindGraph returns that header. It reads no more than the file's headers.
func FindGraph(file io.ReaderAt) (elf.Prog64, bool) {
	h, isELF := readHeader(file)
	progs := make([]elf.Prog64, min(h.Phnum, maxProgs))
	table := io.NewSectionReader(file, int64(min(h.Phoff, MaxRewrittenSize)), maxProgs*ProgSize)
	if isELF && binary.Read(table, le, progs) == nil {
		for _, p := range progs {
			if elf.ProgType(p.Type) == ProgGraph {
				return p, true
			}
		}
	}
	return elf.Prog64{}, false
}
