package trace

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// Frame is a place on the stack, at its address in the original file. All but the first are return addresses.
type Frame struct {
	Module   string   `json:"module"`
	Addr     cfg.Addr `json:"addr"`
	Function string   `json:"function"` // its symbol, or sub_ and its address, or "" if neither is known
}

func (f Frame) String() string {
	if f.Module == "" {
		return f.Addr.String()
	}
	return strings.TrimSpace(fmt.Sprintf("%s+%v %s", f.Module, f.Addr, f.Function))
}

// frame is a Frame with what grouping needs.
type frame struct {
	Frame
	file     *file   // nil if the address is in none
	function *eh.FDE // of the original code; nil if there is none
	sp       uint64
	guessed  bool // it, or one before it, was found by searching the stack
}

func shown(frames []frame) []Frame {
	stack := []Frame{}
	for _, f := range frames[:min(len(frames), shownFrames)] {
		stack = append(stack, f.Frame)
	}
	return stack
}

// file is a mapped ELF file.
type file struct {
	name      string
	image     *image.Image
	original  *image.Image // the same, unless the file was rewritten
	rewritten *stored.Module
	frames    []eh.FDE
	symbols   map[uint64]string
	sanitizer map[uint64]bool // the functions of a sanitizer's runtime that was linked in
}

// files remembers the files that a program's stacks have passed through.
type files struct {
	modules []*program.Module
	byPath  map[string]*file
}

func newFiles(p *program.Program) *files { return &files{p.Modules, map[string]*file{}} }

func (s *files) forget() { clear(s.byPath) }

// open returns nil for a file that cannot be read.
func (s *files) open(path string) *file {
	f, ok := s.byPath[path]
	if !ok {
		f = s.load(path)
		s.byPath[path] = f
	}
	return f
}

func (s *files) load(path string) *file {
	im, err := image.Open(path)
	if err != nil {
		return nil
	}
	f := &file{name: cmp.Or(im.Soname, filepath.Base(path)), image: im, original: im}
	// A module has one name and one set of addresses, whichever of its files runs.
	for _, m := range s.modules {
		switch {
		case bytes.Equal(im.Data, m.Image.Data):
			f.name, f.image, f.original = m.Name, m.Image, m.Image
		case bytes.Equal(im.Data, m.Rewritten.Data):
			f.name, f.image, f.original, f.rewritten = m.Name, m.Rewritten, m.Image, m.Module
		}
	}
	if f.image == im {
		if other, err := stored.Decode(im.Data); err == nil {
			f.name, f.rewritten = other.Name, other
		}
	}
	f.frames, _ = eh.Frames(f.image) // without them the stack is searched
	slices.SortFunc(f.frames, func(a, b eh.FDE) int { return cmp.Compare(a.Start, b.Start) })
	f.readSymbols()
	return f
}

func (f *file) readSymbols() {
	f.symbols, f.sanitizer = map[uint64]string{}, map[uint64]bool{}
	for _, s := range slices.Concat(f.image.DynSyms, f.image.Symbols) {
		if !s.Defined || s.Name == "" {
			continue
		}
		if old := f.symbols[s.Addr]; old == "" || len(s.Name) < len(old) {
			f.symbols[s.Addr] = s.Name
		}
		if s.Type == elf.STT_FUNC && sanitizerSymbol.MatchString(s.Name) {
			f.sanitizer[s.Addr] = true
		}
	}
}

func (f *file) fde(addr uint64) *eh.FDE {
	i := sort.Search(len(f.frames), func(i int) bool { return f.frames[i].Start > addr }) - 1
	if i < 0 || !f.frames[i].Contains(addr) {
		return nil
	}
	return &f.frames[i]
}

// Describe makes a frame of a link-time address in the file at path. back is 1 for a return address.
func (s *files) Describe(path string, addr, back uint64) Frame {
	return s.frameAt(path, addr, back).Frame
}

func (s *files) frameAt(path string, addr, back uint64) frame {
	f := s.open(path)
	if f == nil {
		return frame{Frame: Frame{Module: filepath.Base(path), Addr: cfg.Addr(addr)}}
	}
	return f.frameAt(addr, back)
}

func (f *file) frameAt(addr, back uint64) frame {
	if f.rewritten != nil {
		addr = f.rewritten.OriginalAddr(addr)
	}
	at := frame{Frame: Frame{Module: f.name, Addr: cfg.Addr(addr)}, file: f, function: f.fde(addr - back)}
	if at.function != nil {
		at.Function = f.nameOf(at.function)
	}
	return at
}

func (f *file) nameOf(function *eh.FDE) string {
	return cmp.Or(program.Demangled(f.symbols[function.Start]), fmt.Sprintf("sub_%x", function.Start))
}
