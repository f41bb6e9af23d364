package image_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/elftest"
	"github.com/sieverw/sieverw/internal/binary/image"
)

const library = `
#include <stdio.h>
static void hidden(void) { puts("hidden"); }
void (*const hooks[])(void) = {hidden, hidden, 0, hidden};
__thread int counter;
__attribute__((constructor)) static void early(void) { counter = 1; }
void exported(int i) { hooks[i](); }`

func build(t testing.TB, flags string) *elftest.File {
	return elftest.Build(t, "gcc -O1 -shared -fPIC -Wl,-soname,libone.so.1,-z,noseparate-code "+flags, "one.c", library)
}

// debug/elf goes by sections, and so is an oracle for what we read as a loader does.
func TestAgainstDebugELF(t *testing.T) {
	for _, flags := range []string{"-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-Wl,-z,pack-relative-relocs"} {
		file := build(t, flags)
		im := file.Image
		oracle, err := elf.NewFile(bytes.NewReader(im.Data))
		if err != nil {
			t.Fatal(err)
		}
		needed, _ := oracle.ImportedLibraries()
		if !slices.Equal(im.Needed, needed) || im.Soname != "libone.so.1" || im.IsProgram() {
			t.Errorf("%s: %s needs %v", flags, im.Soname, im.Needed)
		}
		symbols, _ := oracle.DynamicSymbols()
		same := func(a image.Symbol, b elf.Symbol) bool { return a.Name == b.Name && a.Addr == b.Value }
		if !slices.EqualFunc(im.DynSyms[1:], symbols, same) {
			t.Errorf("%s: got %v, want %v", flags, im.DynSyms, symbols)
		}
		for _, name := range []string{".text", ".init_array", ".got"} {
			if got := im.SectionAt(oracle.Section(name).Addr); got != name {
				t.Errorf("%s: %s is taken for %q", flags, name, got)
			}
		}
		last := file.Addr("hooks") + 3*8
		if pointer, _ := im.Pointer(last); pointer != file.Addr("hidden") || !im.Constant(last) {
			t.Errorf("%s: the last hook is %#x", flags, pointer)
		}
		if !slices.Contains(im.Constructors(), file.Addr("early")) {
			t.Errorf("%s: constructors at %#x", flags, im.Constructors())
		}
	}
}

// withHeaders returns a flat program whose header and segments have been edited.
func withHeaders(content []byte, edit func(*elf.Header64, elf.Prog64) any) []byte {
	file := elftest.Flat(content)
	im, _ := image.Parse(file)
	header := im.Header
	table := edit(&header, im.Progs[0])
	_, _ = binary.Encode(file, binary.LittleEndian, header)
	file, _ = binary.Append(file, binary.LittleEndian, table)
	return file
}

func TestCountsAreBounded(t *testing.T) {
	const size = 1 << 16
	content := bytes.Repeat([]byte("x"), size)
	segments := func(count int) []byte {
		return withHeaders(content, func(h *elf.Header64, load elf.Prog64) any {
			h.Phoff = load.Off + size
			h.Phnum = uint16(count)
			loads := slices.Repeat([]elf.Prog64{load}, count)
			for i := range loads {
				loads[i].Vaddr += uint64(i) * size
			}
			return loads
		})
	}
	sharedNames := withHeaders(content, func(h *elf.Header64, load elf.Prog64) any {
		h.Shoff = load.Off + size
		h.Shentsize = image.SectionSize
		h.Shnum = 4000
		return slices.Repeat([]elf.Section64{{Off: load.Off, Size: size}}, int(h.Shnum))
	})
	for want, file := range map[string][]byte{
		"2000 program headers": segments(2000), "over and over": segments(100), "names overlap": sharedNames,
	} {
		if _, err := image.Parse(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzParse checks that whatever is accepted has its code and its symbols where its users look without checking.
func FuzzParse(f *testing.F) {
	f.Add(build(f, "-Wl,-z,pack-relative-relocs").Image.Data)
	f.Add(elftest.Flat([]byte{0xc3}))
	f.Fuzz(func(t *testing.T, data []byte) {
		im, err := image.Parse(data)
		if err != nil {
			return
		}
		for _, text := range im.Text {
			if im.Bytes(text.Start, text.Size()) == nil {
				t.Errorf("the code at %#x is not in the file", text)
			}
		}
		for _, r := range im.Relocs {
			if int(r.Sym) >= len(im.DynSyms) {
				t.Errorf("%+v has no symbol", r)
			}
		}
		im.Constructors()
		im.Destructors()
	})
}
