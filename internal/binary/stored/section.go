package stored

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// The section is a body and then a trailer. In format 1 it ends the file.
// In format 2 a program header says where it is, so that the file can end as its original did.
type trailer struct {
	Version  uint32
	Checksum uint32 // of the body
	Size     uint64 // of the body
	Magic    [8]byte
}

const trailerSize = 24

var magic = [8]byte([]byte("sieverw\x00"))

// Errors of Decode. Each continues a sentence that starts with the file's name.
var (
	ErrAbsent  = errors.New(`was not rewritten; run "sieverw rewrite" on it first, and use the result`)
	errDamaged = errors.New("has a damaged graph section; rewrite the original again")
)

var le = binary.LittleEndian

// findTrailer returns the trailer, and the offset at which the body ends.
func findTrailer(file io.ReaderAt, size uint64) (t trailer, at uint64, err error) {
	end, missing := size, ErrAbsent
	if p, ok := image.FindGraph(file); ok {
		end, missing = p.Off+p.Filesz, errDamaged
	}
	if end < trailerSize || end > size {
		return t, 0, missing
	}
	at = end - trailerSize
	if binary.Read(io.NewSectionReader(file, int64(at), trailerSize), le, &t) != nil || t.Magic != magic {
		return t, 0, missing
	}
	return t, at, nil
}

// Present reports whether a file has a graph section, whole or not.
func Present(file []byte) bool { return present(bytes.NewReader(file), int64(len(file))) }

// PresentAt is Present for the file at path, of which it reads only a little.
func PresentAt(path string) bool {
	file, err := image.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && present(file, info.Size())
}

func present(file io.ReaderAt, size int64) bool {
	_, _, err := findTrailer(file, uint64(size))
	return !errors.Is(err, ErrAbsent)
}

// Encode returns the section.
func (m *Module) Encode() []byte {
	c := codec{version: Version}
	m.code(&c)
	return seal(c.data, Version)
}

func seal(body []byte, version uint32) []byte {
	t := trailer{version, crc32.ChecksumIEEE(body), uint64(len(body)), magic}
	section, _ := binary.Append(body, le, t) // it has a fixed size
	return section
}

// Decode reads the section of a file.
func Decode(file []byte) (*Module, error) {
	t, end, err := findTrailer(bytes.NewReader(file), uint64(len(file)))
	if err != nil {
		return nil, err
	}
	if t.Version > Version {
		return nil, fmt.Errorf("was rewritten by a newer sieverw (format %d, not %d); "+
			"upgrade, or rewrite the original again", t.Version, Version)
	}
	if t.Size > end || crc32.ChecksumIEEE(file[end-t.Size:end]) != t.Checksum {
		return nil, errDamaged
	}
	m := &Module{Version: t.Version}
	c := codec{version: t.Version, reading: true, data: file[end-t.Size : end]}
	m.code(&c)
	if c.bad || !m.valid(uint64(len(file))) {
		return nil, errDamaged
	}
	return m, nil
}
