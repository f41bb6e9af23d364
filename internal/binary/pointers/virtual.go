package pointers

import (
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const wordSize = 8

// virtualTable is the functions of a C++ class, from the address on that its objects hold.
type virtualTable struct {
	start, end uint64
	// foreign says that the class may come from one of another file, whose code then calls its functions too.
	foreign bool
}

// virtualTables finds them by the two words before each: a small offset, and the address of the class's type.
func virtualTables(m *program.Module) []virtualTable {
	var tables []virtualTable
	for _, slot := range m.Slots() {
		if !m.Image.Constant(slot.At) || typeKind(m.Image, slot.Addr) == "" || !isSmallOffset(m.Image, slot.At-wordSize) {
			continue
		}
		t := virtualTable{start: slot.At + wordSize, foreign: hasForeignBase(m.Image, slot.Addr, 0)}
		for t.end = t.start; ; t.end += wordSize {
			to, isOwn := m.Image.Pointer(t.end)
			isAbsent := t.end < t.start+2*wordSize && m.Image.RelocAt(t.end) == nil && isSmallOffset(m.Image, t.end) // a destructor
			if name := importAt(m.Image, t.end); (!isOwn || !m.Image.InText(to)) && name != "__cxa_pure_virtual" && !isAbsent {
				break
			}
		}
		tables = append(tables, t)
	}
	return tables
}

func importAt(im *image.Image, addr uint64) string {
	if r := im.RelocAt(addr); r != nil && !im.DynSyms[r.Sym].Defined {
		return im.DynSyms[r.Sym].Name
	}
	return ""
}

// typeKind returns the name of the runtime's class of a type's description, or "" if none lies at the address.
func typeKind(im *image.Image, addr uint64) string {
	if r := im.RelocAt(addr); r != nil {
		if kind, ok := strings.CutPrefix(im.DynSyms[r.Sym].Name, "_ZTVN10__cxxabiv1"); ok && strings.Contains(kind, "class_type_info") {
			return kind
		}
	}
	return ""
}

// hasForeignBase takes a class with several bases to have one.
func hasForeignBase(im *image.Image, typeInfo uint64, depth int) bool {
	const baseOffset, deepest = 2 * wordSize, 32
	kind := typeKind(im, typeInfo)
	if strings.Contains(kind, "__class_type_info") {
		return false
	}
	base, isOwn := im.Pointer(typeInfo + baseOffset)
	return !strings.Contains(kind, "__si_") || !isOwn || depth == deepest || hasForeignBase(im, base, depth+1)
}

func isSmallOffset(im *image.Image, addr uint64) bool {
	word := im.Bytes(addr, wordSize)
	if word == nil || im.RelocAt(addr) != nil {
		return false
	}
	return string(word) == "\x00\x00\x00\x00\x00\x00\x00\x00" || string(word[3:]) == "\xff\xff\xff\xff\xff"
}
