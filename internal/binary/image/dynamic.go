package image

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
)

// Symbol is an entry of .dynsym or .symtab.
type Symbol struct {
	Name       string
	Addr, Size uint64
	Type       elf.SymType
	Defined    bool
	Local      bool
	Weak       bool
}

// Reloc is a dynamic relocation. Sym is always a valid index of DynSyms.
type Reloc struct {
	Addr   uint64
	Addend int64
	Type   elf.R_X86_64
	Sym    uint32
}

// Dynamic is what the dynamic section leads to.
type Dynamic struct {
	Tags    []elf.Dyn64 // without the closing DT_NULL
	Strings []byte
	Needed  []string
	Soname  string
	RunPath string // DT_RUNPATH, or else DT_RPATH
	DynSyms []Symbol
	Relocs  []Reloc // in order of address
}

const (
	tagRelrSize elf.DynTag = 35
	tagRelr     elf.DynTag = 36
)

// maxTags bounds the libraries that a file needs, too. The largest programs name a few hundred.
const maxTags = 4096

// relocTables are the tags of each table's address and size.
var relocTables = [][2]elf.DynTag{{elf.DT_RELA, elf.DT_RELASZ}, {elf.DT_JMPREL, elf.DT_PLTRELSZ}, {tagRelr, tagRelrSize}}

// Tag returns the value of a dynamic tag.
func (d *Dynamic) Tag(tag elf.DynTag) (uint64, bool) {
	for _, entry := range d.Tags {
		if elf.DynTag(entry.Tag) == tag {
			return entry.Val, true
		}
	}
	return 0, false
}

// RelocAt returns the relocation of the word at addr, or nil.
func (d *Dynamic) RelocAt(addr uint64) *Reloc {
	i := sort.Search(len(d.Relocs), func(i int) bool { return d.Relocs[i].Addr >= addr })
	if i < len(d.Relocs) && d.Relocs[i].Addr == addr {
		return &d.Relocs[i]
	}
	return nil
}

func (im *Image) table(addrTag, sizeTag elf.DynTag) ([]byte, error) {
	addr, present := im.Tag(addrTag)
	size, _ := im.Tag(sizeTag)
	table := im.Bytes(addr, size)
	if !present {
		return nil, nil
	}
	if size > 0 && table == nil {
		return nil, damaged("its %v table lies outside the file", addrTag)
	}
	return table, nil
}

func (im *Image) readDynamic() error {
	im.DynSyms = []Symbol{{}}
	p := im.Prog(elf.PT_DYNAMIC)
	if p == nil {
		return im.readStaticRelocs()
	}
	for b := im.Bytes(p.Vaddr, p.Filesz); len(b) >= DynSize && le.Uint64(b) != 0; b = b[DynSize:] {
		im.Tags = append(im.Tags, elf.Dyn64{Tag: int64(le.Uint64(b)), Val: le.Uint64(b[8:])})
	}
	if len(im.Tags) > maxTags {
		return damaged("its dynamic section has more than %d entries", maxTags)
	}
	var err error
	im.Strings, err = im.table(elf.DT_STRTAB, elf.DT_STRSZ)
	if err != nil {
		return err
	}
	for _, entry := range im.Tags {
		switch tag := elf.DynTag(entry.Tag); {
		case tag == elf.DT_NEEDED:
			im.Needed = append(im.Needed, cString(im.Strings, entry.Val))
		case tag == elf.DT_SONAME:
			im.Soname = cString(im.Strings, entry.Val)
		case tag == elf.DT_RUNPATH, tag == elf.DT_RPATH && im.RunPath == "":
			im.RunPath = cString(im.Strings, entry.Val)
		}
	}
	for _, tags := range relocTables {
		table, err := im.table(tags[0], tags[1])
		if err != nil {
			return err
		}
		if tags[0] == tagRelr {
			im.readRelr(table)
		} else {
			im.readRela(table)
		}
	}
	return im.readDynSyms()
}

// readStaticRelocs reads the ifunc relocations that a static program applies to itself.
func (im *Image) readStaticRelocs() error {
	for _, s := range im.Sections {
		if elf.SectionType(s.Type) == elf.SHT_RELA && elf.SectionFlag(s.Flags)&elf.SHF_ALLOC != 0 {
			im.readRela(im.File(s.Off, s.Size))
			break
		}
	}
	return im.readDynSyms()
}

func (im *Image) readRela(table []byte) {
	im.Relocs = slices.Grow(im.Relocs, len(table)/relaSize)
	for ; len(table) >= relaSize; table = table[relaSize:] {
		im.Relocs = append(im.Relocs, Reloc{
			Addr: le.Uint64(table), Type: elf.R_X86_64(le.Uint32(table[8:])),
			Sym: le.Uint32(table[12:]), Addend: int64(le.Uint64(table[16:])),
		})
	}
}

// readRelr unpacks relative relocations: an even word is an address, an odd one a bitmap of the words after it.
func (im *Image) readRelr(table []byte) {
	add := func(addr uint64) {
		if word := im.Bytes(addr, 8); word != nil && len(im.Relocs) < len(im.Data)/8 {
			im.Relocs = append(im.Relocs, Reloc{Addr: addr, Type: elf.R_X86_64_RELATIVE, Addend: int64(le.Uint64(word))})
		}
	}
	for next := uint64(0); len(table) >= 8; table = table[8:] {
		word := le.Uint64(table)
		if word&1 == 0 {
			add(word)
			next = word + 8
			continue
		}
		for bit := range uint64(63) {
			if word>>(bit+1)&1 != 0 {
				add(next + 8*bit)
			}
		}
		next += 63 * 8
	}
}

func (im *Image) readDynSyms() error {
	slices.SortStableFunc(im.Relocs, func(a, b Reloc) int { return cmp.Compare(a.Addr, b.Addr) })
	count := im.hashedSymbols()
	for _, r := range im.Relocs {
		count = max(count, uint64(r.Sym)+1)
	}
	if count <= 1 {
		return nil
	}
	addr, _ := im.Tag(elf.DT_SYMTAB)
	table := im.Bytes(addr, count*symbolSize)
	if table == nil {
		return damaged("its dynamic symbols lie outside the file")
	}
	im.DynSyms = im.readSymbols(table, im.Strings)
	return nil
}

// hashedSymbols counts the dynamic symbols from a hash table, as nothing else states their number.
func (im *Image) hashedSymbols() uint64 {
	if addr, ok := im.Tag(elf.DT_HASH); ok && len(im.At(addr)) >= 8 {
		return uint64(le.Uint32(im.At(addr)[4:]))
	}
	addr, ok := im.Tag(elf.DT_GNU_HASH)
	head := im.Bytes(addr, 16)
	if !ok || head == nil {
		return 0
	}
	buckets := uint64(le.Uint32(head))
	first := uint64(le.Uint32(head[4:]))
	addr += 16 + 8*uint64(le.Uint32(head[8:]))
	last := uint64(0)
	for b := im.Bytes(addr, 4*buckets); len(b) > 0; b = b[4:] {
		last = max(last, uint64(le.Uint32(b)))
	}
	if last < first {
		return first
	}
	for chain := im.At(addr + 4*(buckets+last-first)); len(chain) >= 4 && chain[0]&1 == 0; chain = chain[4:] {
		last++
	}
	return last + 1
}

func (im *Image) readSymtab() {
	for _, s := range im.Sections {
		if elf.SectionType(s.Type) == elf.SHT_SYMTAB && int(s.Link) < len(im.Sections) {
			names := im.Sections[s.Link]
			im.Symbols = im.readSymbols(im.File(s.Off, s.Size), im.File(names.Off, names.Size))
			return
		}
	}
}

func (im *Image) readSymbols(table, names []byte) []Symbol {
	symbols := make([]Symbol, 0, len(table)/symbolSize)
	for ; len(table) >= symbolSize; table = table[symbolSize:] {
		symbols = append(symbols, Symbol{
			Name: im.name(names, uint64(le.Uint32(table))),
			Type: elf.ST_TYPE(table[4]), Local: elf.ST_BIND(table[4]) == elf.STB_LOCAL, Weak: elf.ST_BIND(table[4]) == elf.STB_WEAK,
			Defined: le.Uint16(table[6:]) != 0, Addr: le.Uint64(table[8:]), Size: le.Uint64(table[16:]),
		})
	}
	return symbols
}

// Constructors returns the functions that run before main, apart from ifunc resolvers.
func (im *Image) Constructors() []uint64 {
	return slices.Concat(
		im.functionArray(elf.DT_PREINIT_ARRAY, elf.DT_PREINIT_ARRAYSZ, ".preinit_array"),
		im.hook(elf.DT_INIT, ".init"),
		im.functionArray(elf.DT_INIT_ARRAY, elf.DT_INIT_ARRAYSZ, ".init_array"),
		im.functionArray(-1, -1, ".ctors"))
}

// Destructors returns the functions that run at exit without being registered.
func (im *Image) Destructors() []uint64 {
	return slices.Concat(
		im.functionArray(elf.DT_FINI_ARRAY, elf.DT_FINI_ARRAYSZ, ".fini_array"),
		im.functionArray(-1, -1, ".dtors"),
		im.hook(elf.DT_FINI, ".fini"))
}

func (im *Image) hook(tag elf.DynTag, section string) []uint64 {
	if addr, ok := im.Tag(tag); ok {
		return []uint64{addr}
	}
	if s := im.Section(section); s != nil && s.Size > 0 {
		return []uint64{s.Addr}
	}
	return nil
}

func (im *Image) functionArray(addrTag, sizeTag elf.DynTag, section string) []uint64 {
	addr, ok := im.Tag(addrTag)
	size, _ := im.Tag(sizeTag)
	if s := im.Section(section); !ok && s != nil {
		addr, size = s.Addr, s.Size
	}
	var functions []uint64
	for i := range uint64(len(im.Bytes(addr, size)) / 8) {
		if f, ok := im.Pointer(addr + 8*i); ok && im.InText(f) {
			functions = append(functions, f)
		}
	}
	return functions
}
