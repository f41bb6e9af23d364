package guide

import (
	"maps"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const (
	tableSize  = 256 // how far after a table's start a pointer is taken to belong to it
	maxCallers = 24  // more calls at one offset are those of many structures
	// Two pointers are neighbours within so many pointers and so many bytes of each other.
	neighbourSlots, neighbourBytes = 8, 128
	// neighbourDistance is added for a neighbour, which is a weaker guess than a taker or a caller.
	neighbourDistance = 2
)

// pointers says where the addresses of functions come from. To the sound graph every
// unresolved call is as near as any other, which says nothing of where to go. These say more.
type pointers struct {
	slots  []slot
	takers []taker
	// callers gives, for a function, the calls through a pointer at the offset at which its own is kept.
	callers map[cfg.Node][]cfg.Node
	called  []cfg.Node // its keys, in order
}

// slot is a function's address in data.
type slot struct {
	module int
	at     uint64
	entry  cfg.Node
}

// taker is a block that loads the address of a function, or of a table that holds it.
type taker struct {
	block, entry cfg.Node
	direct       bool
}

// fields says at which offsets of some structure or table functions are kept and called.
type fields struct {
	calls map[int32][]cfg.Node // by offset
	kept  map[cfg.Node][]int32 // by function
}

// coverage is what pointers need to know of a cover.Map.
type coverage interface{ Covered(cfg.Node) bool }

// pointerSearch finds a program's pointers beside the search, since it reads all of the code.
type pointerSearch struct {
	result func() *pointers
	due    time.Duration // a time, and not the moment at which it happens to be ready, so that a campaign can repeat
}

func searchPointers(prog *program.Program, now time.Duration) *pointerSearch {
	const (
		waitPerBlock = 3 * time.Microsecond // twice what it takes, or more
		notWorthIt   = 300 * time.Millisecond
	)
	wait := max(waitPerBlock*time.Duration(prog.Graph.Blocks())-notWorthIt, 0)
	return &pointerSearch{parallel.Later(func() *pointers { return findPointers(prog) }), now + wait}
}

// resultAt returns none until the search is due.
func (s *pointerSearch) resultAt(now time.Duration) *pointers {
	if now < s.due {
		return &pointers{}
	}
	return s.result()
}

func findPointers(prog *program.Program) *pointers {
	p := &pointers{callers: map[cfg.Node][]cfg.Node{}}
	f := fields{map[int32][]cfg.Node{}, map[cfg.Node][]int32{}}
	for _, m := range prog.Modules {
		users := p.readCode(prog, m, f)
		p.readData(prog, m, f, users)
	}
	for entry, offsets := range f.kept {
		slices.Sort(offsets)
		for _, offset := range slices.Compact(offsets) {
			if len(f.calls[offset]) <= maxCallers {
				p.callers[entry] = append(p.callers[entry], f.calls[offset]...)
			}
		}
	}
	p.called = slices.Sorted(maps.Keys(p.callers))
	return p
}

// readCode returns, for each address of data that a module's code mentions, the blocks that do.
func (p *pointers) readCode(prog *program.Program, m *program.Module, f fields) map[uint64][]cfg.Node {
	users := map[uint64][]cfg.Node{}
	for _, mention := range m.Mentions() {
		block := prog.Graph.Node(m.Index, mention.Block)
		if entry, ok := prog.EntryAt(m, mention.Addr); ok {
			p.takers = append(p.takers, taker{block, entry, true})
		} else {
			users[mention.Addr] = append(users[mention.Addr], block)
		}
	}
	for _, field := range m.Fields() {
		if field.Stored == 0 {
			f.calls[field.Offset] = append(f.calls[field.Offset], prog.Graph.Node(m.Index, field.Block))
		} else if entry, ok := prog.EntryAt(m, field.Stored); ok {
			f.kept[entry] = append(f.kept[entry], field.Offset)
		}
	}
	return users
}

// readData takes the last address that code mentions before a pointer for the start of its table.
func (p *pointers) readData(prog *program.Program, m *program.Module, f fields, users map[uint64][]cfg.Node) {
	starts := slices.Sorted(maps.Keys(users))
	for _, s := range m.Slots() {
		entry, ok := prog.EntryAt(m, s.Addr)
		if !ok {
			continue
		}
		p.slots = append(p.slots, slot{m.Index, s.At, entry})
		after, _ := slices.BinarySearch(starts, s.At+1)
		if after == 0 || s.At-starts[after-1] >= tableSize {
			continue
		}
		table := starts[after-1]
		f.kept[entry] = append(f.kept[entry], int32(s.At-table))
		for _, block := range users[table] {
			p.takers = append(p.takers, taker{block, entry, false})
		}
	}
}

// hints says what comes before each function that has not run: one of its takers, and once that has run, one of
// its likely callers.
func (p *pointers) hints(cover coverage) (hints map[cfg.Node][]cfg.Node, count int) {
	hints = map[cfg.Node][]cfg.Node{}
	for _, t := range p.takers {
		hints[t.entry] = append(hints[t.entry], t.block)
	}
	maps.DeleteFunc(hints, func(entry cfg.Node, takers []cfg.Node) bool {
		return cover.Covered(entry) || slices.ContainsFunc(takers, cover.Covered)
	})
	for entry, callers := range p.callers {
		if !cover.Covered(entry) && hints[entry] == nil {
			hints[entry] = callers
		}
	}
	for _, blocks := range hints {
		count += len(blocks)
	}
	return hints, count
}

// obstacles finds what has run of the way to a function that has not: a block that loads its address, a likely
// caller, or a function whose pointer lies beside its own. The inputs that get there have chosen the right
// handler, encoding or class.
func (p *pointers) obstacles(distances []int32, cover coverage) []program.Obstacle {
	var obstacles []program.Obstacle
	wanted := func(entry cfg.Node) bool { return !cover.Covered(entry) && distances[entry] < cfg.Unresolved }
	add := func(before, entry cfg.Node, further int32) {
		if wanted(entry) && cover.Covered(before) {
			obstacles = append(obstacles, program.Obstacle{Branch: before, Missed: entry, Distance: distances[entry] + further})
		}
	}
	for _, t := range p.takers {
		if t.direct {
			add(t.block, t.entry, 0)
		}
	}
	for _, entry := range p.called {
		for _, call := range p.callers[entry] {
			add(call, entry, 0)
		}
	}
	for i, own := range p.slots {
		if !wanted(own.entry) {
			continue
		}
		for _, other := range p.slots[max(i-neighbourSlots, 0):min(i+neighbourSlots+1, len(p.slots))] {
			if other.module == own.module && max(other.at, own.at)-min(other.at, own.at) <= neighbourBytes {
				add(other.entry, own.entry, neighbourDistance)
			}
		}
	}
	return obstacles
}
