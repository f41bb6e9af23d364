// Package eh reads and writes the tables that exceptions and backtraces use:
// .eh_frame, its index, and language-specific data areas (LSDAs).
package eh

import (
	"encoding/binary"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// Pointer encodings.
const (
	encAbsolute = 0x00
	encULEB     = 0x01
	encU32      = 0x03
	encSLEB     = 0x09
	encS32      = 0x0b
	encPCRel    = 0x10
	encDataRel  = 0x30
	encIndirect = 0x80
	encOmit     = 0xff
	encRelative = encPCRel | encS32 // what this package writes: it needs no relocation
)

// The parts of an encoding.
const (
	encSigned = 0x08
	encFormat = 0x0f
	encBase   = 0x70
)

var le = binary.LittleEndian

// reader reads from a loaded file. After any error, bad is set and reads give zero.
type reader struct {
	im   *image.Image
	data []byte
	addr uint64 // of data[0]
	bad  bool
}

func readerAt(im *image.Image, addr uint64) reader {
	return reader{im: im, data: im.At(addr), addr: addr}
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.bad = true
		r.data = nil
		return nil
	}
	b := r.data[:n]
	r.data = r.data[n:]
	r.addr += n
	return b
}

// keep drops all but the next n bytes.
func (r *reader) keep(n uint64) { r.data = r.data[:min(n, uint64(len(r.data)))] }

// part splits off a reader for the next n bytes.
func (r *reader) part(n uint64) reader {
	part := reader{im: r.im, addr: r.addr}
	part.data = r.take(n)
	part.bad = r.bad
	return part
}

func (r *reader) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], r.take(size))
	return le.Uint64(word[:])
}

func (r *reader) u8() byte { return byte(r.fixed(1)) }

func (r *reader) leb() (value uint64, bits uint) {
	const maxBytes = 16 // ten hold 64 bits, and assemblers may pad
	for range maxBytes {
		b := r.u8()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	r.bad = true
	return 0, bits
}

func (r *reader) uleb() uint64 {
	value, _ := r.leb()
	return value
}

func (r *reader) sleb() int64 {
	value, bits := r.leb()
	if bits >= 64 {
		return int64(value)
	}
	return int64(value<<(64-bits)) >> (64 - bits)
}

// fixedSize is the size of an encoded value, or 0 if it varies.
func fixedSize(enc byte) uint64 { return [8]uint64{0: 8, 2: 2, 3: 4, 4: 8}[enc&7] }

func (r *reader) number(enc byte) uint64 {
	size := fixedSize(enc)
	switch {
	case enc&encFormat == encULEB:
		return r.uleb()
	case enc&encFormat == encSLEB:
		return uint64(r.sleb())
	case size == 0:
		r.bad = true
		return 0
	case enc&encSigned != 0:
		return uint64(int64(r.fixed(size)<<(64-8*size)) >> (64 - 8*size))
	}
	return r.fixed(size)
}

// pointer reads an address. The indirect bit is left for the unwinder to follow.
func (r *reader) pointer(enc byte) uint64 {
	at := r.addr
	value := r.number(enc)
	switch {
	case enc&encBase == encPCRel && value != 0:
		return at + value
	case enc&encBase > encPCRel:
		r.bad = true
	case enc&^encIndirect == encAbsolute && r.im.RelocAt(at) != nil:
		relocated, ok := r.im.Pointer(at)
		r.bad = r.bad || !ok
		return relocated
	}
	return value
}

// writer appends to a table that will be loaded at base.
type writer struct {
	data []byte
	base uint64
}

func (w *writer) here() uint64      { return w.base + uint64(len(w.data)) }
func (w *writer) bytes(b ...byte)   { w.data = append(w.data, b...) }
func (w *writer) u32(v uint32)      { w.data = le.AppendUint32(w.data, v) }
func (w *writer) uleb(v uint64)     { w.data = binary.AppendUvarint(w.data, v) }
func (w *writer) set(at int, v int) { le.PutUint32(w.data[at:], uint32(v)) }

func (w *writer) sleb(v int64) {
	for ; v < -64 || v > 63; v >>= 7 {
		w.bytes(byte(v) | 0x80)
	}
	w.bytes(byte(v) & 0x7f)
}

// pointer writes addr as encRelative, in which zero stays zero.
func (w *writer) pointer(addr uint64) {
	if addr != 0 {
		addr -= w.here()
	}
	w.u32(uint32(addr))
}
