package rewriter

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// file is the program or one of its libraries.
type file struct {
	path     string // absolute
	name     string // the soname, or else the base name
	loadName string // the name that the loader will look for
	image    *image.Image
	digest   [32]byte
	needed   bool
}

// fileSet is everything that the program loads.
type fileSet struct {
	program   *file
	closure   []*file // the needed libraries that were found, in the loader's order
	libraries []*file // those to rewrite, which may include some that dlopen loads
	interp    string  // the loader in the sysroot
	sysroot   string
	pointedAt map[string]bool
}

func (s *fileSet) rewritten() []*file { return append([]*file{s.program}, s.libraries...) }

func (s *fileSet) mayBePointedAt(symbol string) bool {
	return s.pointedAt == nil || s.pointedAt[symbol]
}

func openFile(path string) (*file, error) {
	im, err := image.Open(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	f := &file{path: absolute, name: im.Soname, loadName: filepath.Base(path), image: im}
	if f.name == "" {
		f.name = f.loadName
	}
	return f, err
}

// gather opens the program and finds its libraries.
func gather(o Options) (*fileSet, error) {
	program, err := openFile(o.Program)
	if err != nil {
		return nil, err
	}
	if err := refuse(o.Program, program.image); err != nil {
		return nil, err
	}
	if !program.image.IsProgram() {
		return nil, fmt.Errorf(`%s is a library, not a program; rewrite a program that uses it, with "--lib %s"`, o.Program, o.Program)
	}
	program.name = program.loadName
	s := &fileSet{program: program}
	if program.image.Interp == "" && (len(o.Libraries) > 0 || o.HeapChecks) {
		return nil, fmt.Errorf("%s is a static program, so it has no libraries to rewrite and no allocator to replace; leave out --lib and --heap-checks", o.Program)
	}
	if err := s.findClosure(o); err != nil {
		return nil, err
	}
	for _, name := range o.Libraries {
		if err := s.choose(name, o.HeapChecks); err != nil {
			return nil, err
		}
	}
	if len(s.libraries) >= abi.MaxModules {
		return nil, fmt.Errorf("%d libraries are more than the limit of %d; name fewer with --lib", len(s.libraries), abi.MaxModules-1)
	}
	order := func(f *file) uint { return uint(slices.Index(s.closure, f)) }
	slices.SortStableFunc(s.libraries, func(a, b *file) int { return int(min(order(a), 1<<20)) - int(min(order(b), 1<<20)) })
	for _, f := range s.rewritten() {
		f.digest = sha256.Sum256(f.image.Data)
	}
	s.findPointedAt()
	return s, nil
}

// refuse says why a well-formed ELF file cannot be rewritten.
func refuse(path string, im *image.Image) error {
	has := func(prefix string) bool {
		return slices.ContainsFunc(slices.Concat(im.DynSyms, im.Symbols), func(s image.Symbol) bool { return s.Defined && strings.HasPrefix(s.Name, prefix) })
	}
	head := im.Data[:min(len(im.Data), 8192)]
	_, textRelocs := im.Tag(elf.DT_TEXTREL)
	flags, _ := im.Tag(elf.DT_FLAGS)
	reason := ""
	switch {
	case stored.Present(im.Data):
		reason = "was already rewritten; fuzz it as it is, or name the original"
	case im.Section(".gopclntab") != nil || im.Section(".go.buildinfo") != nil || bytes.Contains(head, []byte("\x04\x00\x00\x00Go\x00\x00")):
		reason = `is a Go program, whose runtime knows its code by address and cannot run a copy; use "go test -fuzz" on its source`
	case has("caml_frametable") || has("stg_returnToStackTop"):
		reason = "is an OCaml or Haskell program, whose collector knows its code by address and cannot run a copy"
	case bytes.Contains(head[:min(len(head), 1024)], []byte("UPX!")):
		reason = `is packed with UPX, so its code cannot be seen; unpack it with "upx -d"`
	case isPacked(im):
		reason = "looks packed: its only code is writable and is mostly not in the file; unpack it first"
	case textRelocs || elf.DynFlag(flags)&elf.DF_TEXTREL != 0:
		reason = "has relocations in its code, which a copy would miss; use a build made with -fPIC"
	default:
		return nil
	}
	return fmt.Errorf("%s %s", path, reason)
}

func isPacked(im *image.Image) bool {
	return len(im.Sections) == 0 && im.Prog(elf.PT_DYNAMIC) == nil && slices.ContainsFunc(im.Loads(), func(p elf.Prog64) bool {
		return elf.ProgFlag(p.Flags)&(elf.PF_W|elf.PF_X) == elf.PF_W|elf.PF_X && p.Memsz > 2*p.Filesz
	})
}

// choose adds the libraries that one --lib names.
func (s *fileSet) choose(name string, heapChecks bool) error {
	chosen, err := s.match(name)
	if err != nil {
		return err
	}
	for _, f := range chosen {
		if err := refuse(f.path, f.image); err != nil {
			return err
		}
		if strings.HasPrefix(f.name, "ld-") || f.name == "libc.so" || heapChecks && strings.HasPrefix(f.name, "libc.so") {
			return fmt.Errorf("%s is the loader, or the C library that heap checks stand in for; leave out --lib %s", f.name, name)
		}
		if !slices.ContainsFunc(s.libraries, func(other *file) bool { return other.loadName == f.loadName }) {
			s.libraries = append(s.libraries, f)
		}
	}
	return nil
}

func (s *fileSet) match(name string) ([]*file, error) {
	var whole, partial []*file
	var names []string
	for _, f := range s.closure {
		// "libc" means libc.so.6, not libcrypto too.
		if rest, ok := strings.CutPrefix(f.loadName, name); ok && (rest == "" || strings.HasPrefix(rest, ".")) {
			whole = append(whole, f)
		} else if ok && name != "" {
			partial = append(partial, f)
		}
		names = append(names, f.loadName)
	}
	if len(whole) > 0 {
		return whole, nil
	}
	if len(partial) > 0 {
		return partial, nil
	}
	if _, err := os.Stat(name); err != nil && !strings.Contains(name, "/") {
		return nil, fmt.Errorf("%s needs no library %q that could be found; name one of %s, or give a path", s.program.name, name, strings.Join(names, ", "))
	}
	f, err := openFile(name)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(s.closure, func(other *file) bool { return other.name == f.name }); i >= 0 {
		f.loadName = s.closure[i].loadName
		f.needed = true
		s.closure[i] = f
	} else if slices.Contains(s.program.image.Needed, f.name) {
		f.loadName, f.needed = f.name, true
	}
	return []*file{f}, nil
}

// findPointedAt lists the exported functions that may be called other than from rewritten code's own imports.
func (s *fileSet) findPointedAt() {
	names := map[string]bool{}
	for _, f := range slices.Concat(s.rewritten(), s.closure) {
		opaque := !slices.Contains(s.rewritten(), f)
		for _, symbol := range f.image.DynSyms {
			if !symbol.Defined && (opaque || symbol.Addr != 0) {
				names[symbol.Name] = true
			}
			if !symbol.Defined && !opaque && (symbol.Name == "dlsym" || symbol.Name == "dlopen") {
				return
			}
		}
		for _, r := range f.image.Relocs {
			if r.Sym != 0 && (opaque || r.Type != elf.R_X86_64_JMP_SLOT) {
				names[f.image.DynSyms[r.Sym].Name] = true
			}
		}
	}
	s.pointedAt = names
}
