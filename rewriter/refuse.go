package rewriter

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

func refuseProgram(o Options, im *image.Image) error {
	if err := refuse(o.Program, im); err != nil {
		return err
	}
	if im.Interp == "" && (len(o.Libraries) > 0 || o.HeapChecks) {
		return fmt.Errorf("%s is a static program, so it has no libraries to rewrite and no allocator to replace; "+
			"leave out --lib and --heap-checks", o.Program)
	}
	return nil
}

func refuseLibrary(o Options, f *file, flag string) error {
	isLoader := strings.HasPrefix(f.name, "ld-") || f.name == "libc.so" // musl's is its C library
	if isLoader || o.HeapChecks && strings.HasPrefix(f.name, "libc.so") {
		return fmt.Errorf("%s is the loader, or the C library that heap checks stand in for; leave out --lib %s",
			f.name, flag)
	}
	return refuse(f.path, f.image)
}

// refuse says why a well-formed ELF file cannot be rewritten.
func refuse(path string, im *image.Image) error {
	var reason string
	switch {
	case stored.Present(im.Data):
		reason = "was already rewritten; fuzz it as it is, or name the original"
	case isGo(im):
		reason = "is a Go program, whose runtime knows its code by address and cannot run a copy; " +
			`use "go test -fuzz" on its source`
	case definesPrefix(im, "caml_frametable") || definesPrefix(im, "stg_returnToStackTop"):
		reason = "is an OCaml or Haskell program, whose collector knows its code by address and cannot run a copy"
	case isUPX(im):
		reason = `is packed with UPX, so its code cannot be seen; unpack it with "upx -d"`
	case isPacked(im):
		reason = "looks packed: its only code is writable and is mostly not in the file; unpack it first"
	case relocatesCode(im):
		reason = "has relocations in its code, which a copy would miss; use a build made with -fPIC"
	default:
		return nil
	}
	return fmt.Errorf("%s %s", path, reason)
}

func definesPrefix(im *image.Image, prefix string) bool {
	matches := func(s image.Symbol) bool { return s.Defined && strings.HasPrefix(s.Name, prefix) }
	return slices.ContainsFunc(im.DynSyms, matches) || slices.ContainsFunc(im.Symbols, matches)
}

func startsWithin(im *image.Image, size int, mark string) bool {
	return bytes.Contains(im.Data[:min(len(im.Data), size)], []byte(mark))
}

func isGo(im *image.Image) bool {
	const notes, buildID = 8192, "\x04\x00\x00\x00Go\x00\x00" // notes lie in the first two pages
	return im.Section(".gopclntab") != nil || im.Section(".go.buildinfo") != nil || startsWithin(im, notes, buildID)
}

func isUPX(im *image.Image) bool {
	const headers = 1024 // its mark follows the program headers
	return startsWithin(im, headers, "UPX!")
}

func isPacked(im *image.Image) bool {
	isFilledLater := func(p elf.Prog64) bool {
		return elf.ProgFlag(p.Flags)&(elf.PF_W|elf.PF_X) == elf.PF_W|elf.PF_X && p.Memsz > 2*p.Filesz
	}
	return len(im.Sections) == 0 && im.Prog(elf.PT_DYNAMIC) == nil && slices.ContainsFunc(im.Loads(), isFilledLater)
}

func relocatesCode(im *image.Image) bool {
	_, tagged := im.Tag(elf.DT_TEXTREL)
	flags, _ := im.Tag(elf.DT_FLAGS)
	return tagged || elf.DynFlag(flags)&elf.DF_TEXTREL != 0
}
