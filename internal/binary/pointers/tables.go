package pointers

import (
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const (
	// maxStructure is how far after a structure's start a pointer is taken for one of its fields.
	maxStructure = 1024
	// maxKin is the most functions that a structure of one handler has. More make a table of many.
	maxKin = 24
	// In such a table, the tableKin functions on either side of one are of its record, or of the most similar.
	tableKin = 2
)

// table is the pointers to functions that follow an address which code or data names.
type table struct {
	start   uint64
	slots   []program.Slot
	users   []cfg.Node // the blocks that name it, or a table that does
	virtual bool
}

// tablesOf takes the last address that is named before a pointer for the start of its table.
// users has the blocks that name each address.
func tablesOf(p *program.Program, m *program.Module, users map[uint64][]cfg.Node) []table {
	byCode := slices.Sorted(maps.Keys(users))
	starts := maps.Clone(users)
	for _, slot := range m.Slots() {
		if !m.Image.InText(slot.Addr) {
			starts[slot.Addr] = slices.Concat(starts[slot.Addr], firstOf(users[lastUpTo(byCode, slot.At)]))
		}
	}
	virtual := map[uint64]bool{}
	for _, t := range virtualTables(m) { // a library names the table's symbol, which lies two words before
		starts[t.start], virtual[t.start] = slices.Concat(users[t.start], users[t.start-2*wordSize]), true
	}
	all := slices.Sorted(maps.Keys(starts))
	var tables []table
	for _, slot := range m.Slots() {
		if _, ok := p.EntryAt(m, slot.Addr); !ok {
			continue
		}
		if start := lastUpTo(all, slot.At); len(tables) == 0 || tables[len(tables)-1].start != start {
			tables = append(tables, table{start: start, users: starts[start], virtual: virtual[start]})
		}
		last := &tables[len(tables)-1]
		last.slots = append(last.slots, slot)
	}
	return tables
}

// firstOf keeps a table that many others point to from gathering all of their users.
func firstOf(users []cfg.Node) []cfg.Node { return users[:min(len(users), 4)] }

// lastUpTo returns the last of some sorted addresses that is not above one, or 0.
func lastUpTo(sorted []uint64, addr uint64) uint64 {
	after, _ := slices.BinarySearch(sorted, addr+1)
	if after == 0 {
		return 0
	}
	return sorted[after-1]
}

// stride returns the size of the table's records, or 0 if it does not look like an array.
func (t table) stride() uint64 {
	const leastRecords, largest = 3, 256
	has := map[uint64]bool{}
	for _, slot := range t.slots {
		has[slot.At] = true
	}
	last := t.slots[len(t.slots)-1].At
	for size := uint64(wordSize); !t.virtual && size <= largest && t.slots[0].At+(leastRecords-1)*size <= last; size += wordSize {
		repeated := 0
		for _, slot := range t.slots {
			if has[slot.At+size] || slot.At+size > last {
				repeated++
			}
		}
		if 4*repeated >= 3*len(t.slots) {
			return size
		}
	}
	return 0
}
