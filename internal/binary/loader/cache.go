package loader

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
)

// MaxCache is the largest ld.so.cache that is read. A desktop's has a few hundred KiB.
const MaxCache = 64 << 20

// cache is the x86-64 libraries of an ld.so.cache, by name, in the file's order.
type cache map[string][]cached

type cached struct {
	path         string
	capabilities uint64 // what the processor must have
}

func readCache(r root, d dialect) (cache, error) {
	if d.musl {
		return nil, nil
	}
	data, err := readOptional(r.find(d.cacheFile), MaxCache)
	return parseCache(data), err
}

var le = binary.LittleEndian

// parseCache gives nothing for a damaged file, which the loader ignores too.
func parseCache(data []byte) cache {
	const (
		magic      = "glibc-ld.so.cache1.1"
		headerSize = 48
		entrySize  = 24
		forX8664   = 0x0303  // an entry's flags
		maxEntries = 1 << 16 // a desktop has a few thousand
	)
	data = skipOldFormat(data)
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return nil
	}
	count := int(le.Uint32(data[len(magic):]))
	if count > min((len(data)-headerSize)/entrySize, maxEntries) {
		return nil
	}
	text := func(offset uint32) string {
		const maxPath = 4096
		rest := data[min(int(offset), len(data)):]
		rest, _, _ = bytes.Cut(rest[:min(len(rest), maxPath)], []byte{0})
		return string(rest)
	}
	c := cache{}
	for entry := range slices.Chunk(data[headerSize:][:count*entrySize], entrySize) {
		if le.Uint32(entry) == forX8664 {
			name := text(le.Uint32(entry[4:]))
			c[name] = append(c[name], cached{text(le.Uint32(entry[8:])), le.Uint64(entry[16:])})
		}
	}
	return c
}

// skipOldFormat passes the table for libc 5 that ldconfig wrote first, until glibc 2.32.
func skipOldFormat(data []byte) []byte {
	const magic, headerSize, entrySize, alignment = "ld.so-1.7.0\x00", 16, 12, 8
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return data
	}
	size := headerSize + entrySize*int(le.Uint32(data[len(magic):]))
	size += -size & (alignment - 1)
	return data[min(size, len(data)):]
}

// inHwcaps marks an entry that lies in a subfolder of glibc-hwcaps.
const inHwcaps = 1 << 62

// legacyBits mark an entry that lies in one of the older subfolders.
var legacyBits = map[string]uint64{
	"x86_64": 1 << 1, "avx512_1": 1 << 2, "haswell": 1 << 50, "xeon_phi": 1 << 51, "tls": 1 << 63,
}

// lookUp returns the best build of a library that the processor can run, or "".
func (c cache) lookUp(name string, d dialect) string {
	for _, level := range d.levels {
		for _, entry := range c[name] {
			if entry.capabilities&inHwcaps != 0 && filepath.Base(filepath.Dir(entry.path)) == level {
				return entry.path
			}
		}
	}
	have := uint64(0)
	for _, capability := range d.legacy {
		have |= legacyBits[capability]
	}
	for _, entry := range c[name] {
		if entry.capabilities&^have == 0 {
			return entry.path
		}
	}
	return ""
}
