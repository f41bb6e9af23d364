package diff

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sieverw/sieverw/cfg"
)

// This file compares the data that two functions with the same code use.

const (
	// maxObject is how much of a table is compared, and maxDepth how many pointers are followed from it.
	maxObject, maxDepth = 256 << 10, 2
	wordSize            = 8
)

// addresses are those of one object in the old build and in the new.
type addresses [2]uint64

type dataComparison struct {
	pairing
	objects [2]objects
	votes   map[uint64]map[uint64]int // for where each variable of the old build lies in the new
	known   map[probe]*addresses
}

type probe struct {
	addresses
	depth int
}

// objects divides a build's data. An object ends where code or data points at the next.
type objects struct {
	*build
	starts   []uint64
	pointers map[uint64]uint64 // by where they lie
}

func objectsOf(b *build) objects {
	o := objects{build: b, pointers: map[uint64]uint64{}}
	for _, mention := range b.Mentions() {
		o.starts = append(o.starts, mention.Addr)
	}
	for _, slot := range b.Slots() {
		o.starts, o.pointers[slot.At] = append(o.starts, slot.Addr), slot.Addr
	}
	for _, symbol := range b.Image.DynSyms {
		o.starts = append(o.starts, symbol.Addr)
	}
	for _, section := range b.Image.Sections {
		o.starts = append(o.starts, section.Range().End)
	}
	for _, prog := range b.Image.Progs {
		if kind := elf.ProgType(prog.Type); kind == elf.PT_GNU_EH_FRAME || kind == elf.PT_DYNAMIC {
			o.starts = append(o.starts, prog.Vaddr)
		}
	}
	slices.Sort(o.starts)
	return o
}

func (o objects) at(addr uint64) []byte {
	if o.Image.InText(addr) || len(o.Image.Sections) > 0 && !isDataSection(o.Image.SectionAt(addr)) {
		return nil
	}
	data := o.Image.At(addr)
	size := min(uint64(len(data)), maxObject)
	if i, _ := slices.BinarySearch(o.starts, addr+1); i < len(o.starts) {
		size = min(size, o.starts[i]-addr)
	}
	return data[:size]
}

func isDataSection(name string) bool {
	return slices.Contains([]string{".rodata", ".data", ".data.rel.ro", ".lrodata", ".ldata"}, name)
}

// isRelative reports whether a table holds distances to code or to strings, which change whenever those move.
func (o objects) isRelative(addr uint64, data []byte) bool {
	if len(data) < wordSize {
		return false
	}
	to := addr + uint64(int32(binary.LittleEndian.Uint32(data)))
	if id := o.BlockAt(cfg.Addr(to)); id != cfg.NoBlock {
		return o.Blocks[id].Addr == cfg.Addr(to)
	}
	_, isText := o.TextAt(to)
	return isText && to-addr >= uint64(len(data))
}

func newDataComparison(p pairing) *dataComparison {
	d := &dataComparison{p, [2]objects{objectsOf(p.before), objectsOf(p.after)}, map[uint64]map[uint64]int{}, map[probe]*addresses{}}
	for f, old := range p.after.partner {
		if old == unpaired {
			continue
		}
		for _, u := range d.usesOf(old, cfg.FuncID(f)) {
			if !u.isAccess {
				continue
			}
			if d.votes[u.addresses[0]] == nil {
				d.votes[u.addresses[0]] = map[uint64]int{}
			}
			d.votes[u.addresses[0]][u.addresses[1]]++
		}
	}
	return d
}

// dataUse is where a block of the new build uses an object, and which the old build uses there.
type dataUse struct {
	addresses
	block    cfg.BlockID
	isAccess bool
}

// usesOf matches blocks by their place if the functions have one shape, and else those that are the only ones of their print.
func (d *dataComparison) usesOf(old, current cfg.FuncID) (uses []dataUse) {
	keyOf := loose
	if d.before.shapes[old] == d.after.shapes[current] {
		keyOf = func(b *build, id cfg.BlockID) uint64 { return uint64(b.prints[id].ordinal) }
	}
	byKey := map[uint64][]cfg.BlockID{}
	for _, id := range d.before.blocksOf(old) {
		byKey[keyOf(d.before, id)] = append(byKey[keyOf(d.before, id)], id)
	}
	for _, id := range d.after.blocksOf(current) {
		others, used := byKey[keyOf(d.after, id)], d.after.prints[id].data
		if len(others) != 1 || len(d.before.prints[others[0]].data) != len(used) {
			continue
		}
		for i, was := range d.before.prints[others[0]].data {
			uses = append(uses, dataUse{addresses{was.addr, used[i].addr}, id, was.isAccessed})
		}
	}
	return uses
}

// changesIn returns the blocks of a function that use other data than before, and the first bytes that differ.
func (d *dataComparison) changesIn(old, current cfg.FuncID) (blocks []cfg.BlockID, detail Detail) {
	for _, u := range d.usesOf(old, current) {
		sign, at := ChangedTable, d.difference(u.addresses, maxDepth)
		if u.isAccess && d.isOtherVariable(u.addresses) {
			sign, at = OtherVariable, &u.addresses
		}
		if at != nil && len(blocks) == 0 {
			detail = Detail{[]Sign{sign}, []Line{d.objects[0].show(at[0])}, []Line{d.objects[1].show(at[1])}}
		}
		if at != nil {
			blocks = append(blocks, u.block)
		}
	}
	return slices.Compact(blocks), detail
}

// isOtherVariable reports whether most uses of an old variable have become uses of another new one than this.
func (d *dataComparison) isOtherVariable(a addresses) bool {
	votes := d.votes[a[0]]
	for _, count := range votes {
		if count > votes[a[1]] && !d.before.Image.Constant(a[0]) {
			return true
		}
	}
	return false
}

// difference returns the first place at which two objects differ, or nil. Padding varies, so the shorter says how far to look.
func (d *dataComparison) difference(a addresses, depth int) *addresses {
	at, isKnown := d.known[probe{a, depth}]
	if !isKnown {
		at = d.findDifference(a, depth)
		d.known[probe{a, depth}] = at
	}
	return at
}

func (d *dataComparison) findDifference(a addresses, depth int) *addresses {
	was, is := d.objects[0].at(a[0]), d.objects[1].at(a[1])
	if d.objects[0].isRelative(a[0], was) || d.objects[1].isRelative(a[1], is) {
		return nil
	}
	for i := uint64(0); i < uint64(min(len(was), len(is))); i++ {
		here := addresses{a[0] + i, a[1] + i}
		if here[0]%wordSize == 0 && (d.objects[0].isPointer(here[0]) || d.objects[1].isPointer(here[1])) {
			if at := d.pointerDifference(here, depth); at != nil {
				return at
			}
			i += wordSize - 1
		} else if was[i] != is[i] {
			return &here
		}
	}
	return nil
}

func (o objects) isPointer(at uint64) bool { return o.pointers[at] != 0 || o.Image.RelocAt(at) != nil }

func (d *dataComparison) pointerDifference(at addresses, depth int) *addresses {
	var prints [2]uint64
	var targets addresses
	for side, o := range d.objects {
		var named print
		targets[side] = o.pointers[at[side]]
		if targets[side] == 0 {
			prints[side] = o.printAddress(at[side], &named) + 1 // an import, or nothing
		} else {
			prints[side] = o.printAddress(targets[side], &named)
		}
		for _, f := range named.callees {
			prints[side] = d.identity(o.build, f)
		}
	}
	switch {
	case prints[0] != prints[1]:
		return &at
	case prints[0] == 0 && depth > 0:
		return d.difference(targets, depth-1)
	}
	return nil
}

func (o objects) show(addr uint64) Line {
	const shown = 16
	if to := o.pointers[addr]; to != 0 {
		return Line{cfg.Addr(addr), fmt.Sprintf("pointer to %#x", to), o.noteOn(to), true}
	}
	data := o.at(addr)
	return Line{cfg.Addr(addr), fmt.Sprintf("data % x", data[:min(len(data), shown)]), "", true}
}
