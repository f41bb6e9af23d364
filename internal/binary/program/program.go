// Package program opens a rewritten program with its rewritten libraries, and answers questions about their code.
package program

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// Program is a rewritten program. It is never changed, so goroutines may share it.
type Program struct {
	Modules []*Module // the program itself first
	// Guests are the other programs that it executes. In Modules each comes after the last one's libraries, and before its own.
	Guests []*Module
	// Graph has no observed edges. NewGraph gives one to add them to.
	Graph *cfg.Graph
	// Counters is the size of the coverage map: the campaign's own counters, then whole pages for each module.
	Counters uint32

	hashing sync.Once
	digest  [sha256.Size]byte
}

// Module is one rewritten file.
type Module struct {
	*stored.Module
	Index        int
	File         string       // the rewritten file's absolute path
	Rewritten    *image.Image // to read copies from
	Image        *image.Image // the original, recovered from the rewritten file
	Needed       bool         // it is loaded at the start
	FirstCounter uint32

	// These are worked out when they are first needed.
	byAddr     func() []cfg.BlockID
	mentions   func() []Mention
	slots      func() []Slot
	farImports func() []farImport
}

const maxCounters = 1 << 24

// Open reads a rewritten program.
func Open(path string) (*Program, error) {
	if _, err := os.Stat(path); err != nil && !strings.Contains(path, "/") {
		if found, err := exec.LookPath(path); err == nil {
			path = found
		}
	}
	modules, err := openWithLibraries(path)
	if err != nil {
		return nil, err
	}
	return assemble(modules, nil)
}

func openWithLibraries(path string) ([]*Module, error) {
	first, err := openModule(path)
	if err != nil {
		return nil, err
	}
	if !first.Image.IsProgram() {
		return nil, fmt.Errorf("%s is a rewritten library; name the program that it was rewritten with", path)
	}
	first.Needed = true
	libraries, failures := make([]*Module, len(first.Libraries)), make([]error, len(first.Libraries))
	parallel.Each(len(libraries), func(_ *struct{}, i int) { libraries[i], failures[i] = first.openLibrary(first.Libraries[i]) })
	return append([]*Module{first}, libraries...), cmp.Or(failures...)
}

func (m *Module) openLibrary(wanted stored.Library) (*Module, error) {
	path := filepath.Join(m.LibraryFolder(), wanted.File)
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("the rewritten library %s is missing; keep that folder beside the program, or rewrite it again", path)
	}
	library, err := openModule(path)
	if err != nil {
		return nil, err
	}
	if library.Header.ID != wanted.ID {
		return nil, fmt.Errorf("%s comes from another rewrite than %s; rewrite them together again", path, m.File)
	}
	library.Needed = wanted.Needed
	return library, nil
}

// assemble numbers the modules and their counters, and links them.
func assemble(modules, guests []*Module) (*Program, error) {
	p, path := &Program{Modules: modules, Guests: guests, Counters: abi.OwnCounters}, modules[0].File
	for i, m := range p.Modules {
		m.Index, m.FirstCounter = i, p.Counters
		p.Counters += uint32(m.Header.Stubs - m.Header.Counters)
		if p.Counters > maxCounters {
			return nil, fmt.Errorf("%s and its libraries have more than %d edges; rewrite it with fewer --lib", path, maxCounters)
		}
	}
	p.Graph = p.link()
	return p, nil
}

func openModule(path string) (*Module, error) {
	im, err := image.Open(path)
	if err != nil {
		return nil, err
	}
	m := &Module{Rewritten: im}
	m.Module, err = stored.Decode(im.Data)
	if err == nil {
		m.Image, err = image.Parse(m.Original(im.Data))
	}
	if err == nil && (m.Runtime < abi.OldestFileVersion || m.Runtime > abi.FileVersion) {
		err = errors.New("was rewritten by a newer sieverw; upgrade, or rewrite the original again")
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	m.index()
	path, err = filepath.EvalSymlinks(path)
	if err == nil {
		m.File, err = filepath.Abs(path)
	}
	return m, err
}

func (m *Module) index() {
	m.byAddr = sync.OnceValue(m.sortBlocks)
	m.mentions = sync.OnceValue(m.findMentions)
	m.slots = sync.OnceValue(m.findSlots)
	m.farImports = sync.OnceValue(m.findFarImports)
}

// Lift reads any build of a module, rewritten or not, for questions about its code. It cannot be run.
func Lift(path string) (*Module, error) {
	im, err := image.Open(path)
	if err != nil {
		return nil, err
	}
	if stored.Present(im.Data) {
		return openModule(path)
	}
	lifted, err := lift.Lift(im, cmp.Or(im.Soname, filepath.Base(path)), func(string) bool { return true })
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	m := &Module{Module: &stored.Module{Module: *lifted.Module, Path: path}, Image: im}
	m.index()
	return m, nil
}

// LibraryFolder is where a program's loader looks for the copies. Its name is fixed when the program is rewritten.
func (m *Module) LibraryFolder() string {
	first, _, _ := strings.Cut(m.Rewritten.RunPath, ":")
	return filepath.Join(filepath.Dir(m.File), filepath.Base(first))
}

// NewGraph returns a graph of the modules with no observed edges, for the caller alone.
func (p *Program) NewGraph() *cfg.Graph {
	if p.Graph == nil {
		return p.link()
	}
	return p.Graph.Clone()
}

func (p *Program) link() *cfg.Graph {
	var modules []*cfg.Module
	for _, m := range p.Modules {
		modules = append(modules, &m.Module.Module)
	}
	return cfg.Link(modules...)
}

// Digest identifies the rewritten files.
func (p *Program) Digest() [sha256.Size]byte {
	p.hashing.Do(func() {
		sum := sha256.New()
		for _, m := range p.Modules {
			sum.Write(m.Rewritten.Data)
		}
		sum.Sum(p.digest[:0])
	})
	return p.digest
}

// HeapChecks reports whether the program was rewritten with them.
func (p *Program) HeapChecks() bool { return p.Modules[0].Header.HeapChecks != 0 }

// Functions counts the functions of all modules.
func (p *Program) Functions() int {
	count := 0
	for _, m := range p.Modules {
		count += len(m.Funcs)
	}
	return count
}

// Locate returns the module and block of a node, which must be a block.
func (p *Program) Locate(n cfg.Node) (*Module, cfg.BlockID) {
	module, b := p.Graph.Locate(n)
	return p.Modules[module], b
}

// sortBlocks relies on their being nearly in order: all but the few of cold fragments come as their addresses do.
func (m *Module) sortBlocks() []cfg.BlockID {
	var inLine, strays []cfg.BlockID
	last := cfg.Addr(0)
	for _, f := range m.Funcs {
		for id := f.Entry; id < f.End; id++ {
			switch b := &m.Blocks[id]; {
			case b.Size == 0:
			case b.Addr >= last && b.Addr-f.Addr < cfg.Addr(f.Size):
				inLine, last = append(inLine, id), b.Addr
			default:
				strays = append(strays, id)
			}
		}
	}
	byAddr := func(a, b cfg.BlockID) int { return cmp.Compare(m.Blocks[a].Addr, m.Blocks[b].Addr) }
	slices.SortFunc(strays, byAddr)
	ids := make([]cfg.BlockID, 0, len(inLine)+len(strays))
	for _, stray := range strays {
		before, _ := slices.BinarySearchFunc(inLine, stray, byAddr)
		ids = append(append(ids, inLine[:before]...), stray)
		inLine = inLine[before:]
	}
	return append(ids, inLine...)
}

// BlockAt returns the block that holds an original address, or NoBlock.
func (m *Module) BlockAt(addr cfg.Addr) cfg.BlockID {
	if f, isEntry := m.functionAt(uint64(addr)); isEntry && m.Blocks[f.Entry].Addr == addr && m.Blocks[f.Entry].Size > 0 {
		return f.Entry // the usual question, which needs no index
	}
	ids := m.byAddr()
	if i := sort.Search(len(ids), func(i int) bool { return m.Blocks[ids[i]].Addr > addr }) - 1; i >= 0 {
		if b := &m.Blocks[ids[i]]; addr < b.Addr+cfg.Addr(b.Size) {
			return ids[i]
		}
	}
	return cfg.NoBlock
}

// Instruction is an instruction of the original.
type Instruction = x86.Instruction

// Instructions decodes a block, reusing the given slice.
func (m *Module) Instructions(id cfg.BlockID, reuse []Instruction) []Instruction {
	b, list := &m.Blocks[id], reuse[:0]
	for addr, code := uint64(b.Addr), m.Image.At(uint64(b.Addr)); addr < uint64(b.Addr)+uint64(b.Size); {
		list = append(list, Instruction{Addr: addr})
		in := &list[len(list)-1]
		if !in.Decode(code) {
			return list[:len(list)-1]
		}
		in.Code = code[:in.Len]
		code = code[in.Len:]
		addr = in.Next(addr)
	}
	return list
}

// Demangled returns a symbol as its source has it, without parameters.
func Demangled(symbol string) string {
	if !strings.HasPrefix(symbol, "_Z") && !strings.HasPrefix(symbol, "_R") {
		return symbol
	}
	return demangle.Filter(symbol, demangle.NoParams, demangle.MaxLength(12))
}

// FunctionName names a function by its symbol, or else as IDA does.
func (m *Module) FunctionName(f cfg.FuncID) string {
	if name := m.Funcs[f].Name; name != "" {
		return Demangled(name)
	}
	return fmt.Sprintf("sub_%x", uint64(m.Funcs[f].Addr))
}

// Qualify puts a library's name before a place in it, as a target would have it.
func (m *Module) Qualify(place string) string {
	if m.Index == 0 {
		return place
	}
	return m.Name + ":" + place
}

// Label names the function of a node.
func (p *Program) Label(n cfg.Node) string {
	if p.Graph.Block(n) == nil {
		return p.Graph.Describe(n)
	}
	m, b := p.Locate(n)
	return m.Qualify(m.FunctionName(m.Blocks[b].Func))
}
