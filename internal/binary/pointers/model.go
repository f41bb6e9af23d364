package pointers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// maxSites is the most calls that a function's homes may suggest. More at one offset are those of many structures.
const maxSites = 32

// fewSites is so few calls through the field in which code stores a function, that they are as good as its own.
const fewSites = 8

// leastParent is the least offset that tells one structure from another.
const leastParent = 4 * wordSize

// home is a kind of place in which pointers to functions are kept. Those that share one are called from the same sites.
type home struct {
	kind      homeKind
	key, part int64
}

type homeKind uint8

const (
	called   homeKind = iota // key is a site that calls it at once
	global                   // key is a module, and part an address
	argument                 // key is the entry of a function that is given it, and part says in which place
	column                   // key is the node of a table's first function, and part an offset in its records
	kin                      // key is the entry of a function that stores it, and part the offset of the field
	field                    // key is an offset in any structure. It is the weakest guess.
)

// Function is what is known of where one's address goes.
type Function struct {
	Entry cfg.Node
	// Takers are the blocks that load its address, or that of a table which holds it.
	Takers []cfg.Node
	InCode bool // code names the function itself, which is surer than a table's start
	// Kin are the functions that share a small structure with it, as those of one codec or class do.
	Kin []cfg.Node

	homes []home
	// offsets are those at which the last function that takes it loads or stores any pointer. One leads to its structure.
	offsets map[int32]bool
}

func (f *Function) isInField() bool {
	return slices.ContainsFunc(f.homes, func(h home) bool { return h.kind == kin })
}

func (f *Function) isStoredAt(offset int64) bool {
	return slices.ContainsFunc(f.homes, func(h home) bool { return h.kind == kin && h.part == offset })
}

// Model guesses, for each function whose address is taken, what must run before it is called. Goroutines may share it.
type Model struct {
	Functions []*Function // in order

	byEntry map[cfg.Node]*Function
	sites   map[home][]cfg.Node
	fields  map[cfg.Node]int64 // by site: the offset of the field that it calls
	parents map[cfg.Node]int32 // by site: the offset at which it loads the structure whose field it calls
}

// Model reads all of the program's code.
func (all *Sites) Model() *Model {
	p := all.program
	model := &Model{byEntry: map[cfg.Node]*Function{}, sites: map[home][]cfg.Node{}, fields: map[cfg.Node]int64{}, parents: map[cfg.Node]int32{}}
	for _, m := range p.Modules {
		users, sites := model.readCode(p, m), all.byModule[m.Index]
		for _, s := range sites { // a fixed program names a table in the call itself
			if from := s.to.from; m.Image.Fixed() && from != nil && from.isAddress && !from.isExact() && users[from.low] == nil {
				users[from.low] = []cfg.Node{p.Graph.Node(m.Index, s.block)}
			}
		}
		tables := tablesOf(p, m, users)
		for _, t := range tables {
			model.addTable(p, m, t)
		}
		for _, s := range sites {
			model.addSite(p, m, s, tables)
		}
	}
	for _, entry := range slices.Sorted(maps.Keys(model.byEntry)) {
		f := model.byEntry[entry]
		slices.Sort(f.Takers)
		f.Takers = slices.Compact(f.Takers)
		model.Functions = append(model.Functions, f)
	}
	return model
}

// Of returns nil for a function whose address is not known to be taken.
func (model *Model) Of(entry cfg.Node) *Function { return model.byEntry[entry] }

func (model *Model) add(entry cfg.Node, takers []cfg.Node, homes ...home) *Function {
	f := model.byEntry[entry]
	if f == nil {
		f = &Function{Entry: entry}
		model.byEntry[entry] = f
	}
	f.Takers = append(f.Takers, takers...)
	for _, h := range homes {
		if !slices.Contains(f.homes, h) {
			f.homes = append(f.homes, h)
		}
	}
	return f
}

// readCode returns, for each address of data that a module's code names, the blocks that do.
func (model *Model) readCode(p *program.Program, m *program.Module) map[uint64][]cfg.Node {
	users := map[uint64][]cfg.Node{}
	var offsets map[int32]bool // of the function in hand
	inHand := cfg.FuncID(-1)
	for _, mention := range m.Mentions() {
		block := p.Graph.Node(m.Index, mention.Block)
		if entry, ok := p.EntryAt(m, mention.Addr); ok {
			if own := m.Blocks[mention.Block].Func; own != inHand {
				inHand, offsets = own, offsetsIn(m, m.Funcs[own])
			}
			f := model.add(entry, []cfg.Node{block}, homesOf(p, m, mention, mention.Addr)...)
			f.InCode, f.offsets = true, offsets
			continue
		}
		users[mention.Addr] = append(users[mention.Addr], block)
		for i := range uint64(2) {
			to, _ := m.Image.Pointer(mention.Addr + i*wordSize)
			if entry, ok := p.EntryAt(m, to); ok && !isLea(m, mention) {
				model.add(entry, nil, homesOf(p, m, mention, to)...)
			}
		}
	}
	return users
}

func offsetsIn(m *program.Module, f cfg.Function) map[int32]bool {
	offsets := map[int32]bool{}
	var code []program.Instruction
	for id := f.Entry; id < f.End; id++ {
		code = m.Instructions(id, code)
		for i := range code {
			if in := &code[i]; (in.IsLoad() || in.IsStore()) && in.Wide() && in.HasMem() && in.Mem().Base != x86.RSP {
				offsets[in.Disp] = true
			}
		}
	}
	return offsets
}

func isLea(m *program.Module, mention program.Mention) bool {
	var in program.Instruction
	return in.Decode(m.Image.At(mention.At)) && in.IsLea()
}

func firstIn(p *program.Program, m *program.Module, t table) int64 {
	entry, _ := p.EntryAt(m, t.slots[0].Addr)
	return int64(entry)
}

func (model *Model) addTable(p *program.Program, m *program.Module, t table) {
	var members []cfg.Node
	stride := t.stride()
	for _, slot := range t.slots {
		entry, _ := p.EntryAt(m, slot.Addr)
		offset := int64(slot.At - t.start)
		f := model.add(entry, t.users, home{global, int64(m.Index), int64(slot.At)})
		if offset < maxStructure {
			model.add(entry, nil, home{kind: field, key: offset})
		}
		if stride > 0 && (stride > wordSize || len(t.slots) > maxKin) { // a few in a row may be the fields of one structure
			inRecord := offset % int64(stride)
			model.add(entry, nil, home{column, firstIn(p, m, t), inRecord}, home{kind: field, key: inRecord})
		}
		members = append(members, f.Entry)
	}
	for i, entry := range members {
		switch f := model.byEntry[entry]; {
		case len(f.Kin) > 0:
		case len(members) <= maxKin:
			f.Kin = members
		default:
			f.Kin = members[max(i-tableKin, 0):min(i+tableKin+1, len(members))]
		}
	}
}

func (model *Model) addSite(p *program.Program, m *program.Module, s site, tables []table) {
	from, n := s.to.from, p.Graph.Node(m.Index, s.block)
	add := func(h home) { model.sites[h] = append(model.sites[h], n) }
	switch {
	case from == nil || from.onStack && from.from == nil && int64(from.low) < 0: // a local variable
	case !from.isAddress:
		add(home{kind: field, key: int64(from.low)})
		model.fields[n] = int64(from.low)
		if parent := from.from; parent != nil && !parent.isAddress && int32(parent.low) >= leastParent {
			model.parents[n] = int32(parent.low)
		}
	case from.isExact():
		add(home{global, int64(m.Index), int64(from.low)})
	default:
		after, _ := slices.BinarySearchFunc(tables, from.low+1, func(t table, addr uint64) int { return cmp.Compare(t.start, addr) })
		if after > 0 {
			for _, slot := range tables[after-1].slots {
				add(home{global, int64(m.Index), int64(slot.At)})
			}
		}
	}
}

// Callers guesses the sites that would call functions, given the edges that runs have made.
type Callers struct {
	model *Model
	seen  map[home][]cfg.Node // the sites that have called a function which is kept there
}

// Callers returns a guess for some observed edges.
func (model *Model) Callers(observed []cfg.Edge) Callers {
	c := Callers{model, map[home][]cfg.Node{}}
	for _, edge := range observed {
		if f := model.byEntry[edge.Callee]; f != nil && edge.Site != cfg.NoNode {
			for _, h := range f.homes {
				if len(c.seen[h]) <= maxSites && !slices.Contains(c.seen[h], edge.Site) {
					c.seen[h] = append(c.seen[h], edge.Site)
				}
			}
		}
	}
	return c
}

// Of returns the sites for one function: those of its own homes, and only if it has none, all that call its field.
func (c Callers) Of(f *Function) []cfg.Node {
	var sure, weak []cfg.Node
	sharesParent := func(site cfg.Node) bool {
		offset, has := c.model.parents[site]
		return has && f.offsets[offset]
	}
	// The members of a large structure in data look like the rows of a table, but each has its own callers.
	callsOtherField := func(site cfg.Node) bool {
		offset, has := c.model.fields[site]
		return has && f.isInField() && !slices.Contains(f.homes, home{kind: field, key: offset})
	}
	for _, h := range f.homes {
		switch static := c.model.sites[h]; {
		case h.kind == called:
			sure = append(sure, cfg.Node(h.key))
		case h.kind != field:
			sure = append(append(sure, static...), slices.DeleteFunc(slices.Clone(c.seen[h]), callsOtherField)...)
		case slices.ContainsFunc(static, sharesParent):
			sure = append(sure, slices.DeleteFunc(slices.Clone(static), func(n cfg.Node) bool { return !sharesParent(n) })...)
		case len(static) <= fewSites && f.isStoredAt(h.key):
			sure = append(sure, static...)
		case len(static) <= maxSites:
			weak = append(weak, static...)
		case len(c.seen[h]) <= maxSites:
			weak = append(weak, c.seen[h]...)
		}
	}
	if len(sure) == 0 {
		sure = weak
	}
	slices.Sort(sure)
	return slices.Compact(sure)
}
