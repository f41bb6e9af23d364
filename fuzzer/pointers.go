package fuzzer

import (
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// pointers says where the addresses of functions come from. To the sound graph every
// unresolved call is as near as any other, which says nothing of where to go. These say more.
type pointers struct {
	slots  []pointer
	takers []taker
	// callers gives, for a function, the calls through a pointer at the offset at which its own is kept.
	callers map[cfg.Node][]cfg.Node
}

// pointer is a function's address in data.
type pointer struct {
	at    uint64
	entry cfg.Node
}

// taker is a block that loads the address of a function, or of a table that holds it.
type taker struct {
	block, entry cfg.Node
	direct       bool
}

const (
	tableSize  = 256 // how far after a table's start a pointer is taken to belong to it
	maxCallers = 24  // more calls at one offset are those of many structures
)

func (w *worker) findPointers() *pointers {
	p := &pointers{callers: map[cfg.Node][]cfg.Node{}}
	calls, offsets := map[int32][]cfg.Node{}, map[cfg.Node][]int32{}
	for _, m := range w.program.Modules {
		users, starts := map[uint64][]cfg.Node{}, []uint64(nil)
		for _, mention := range m.Mentions() {
			block := w.graph.Node(m.Index, mention.Block)
			if entry, ok := w.entryAt(m, mention.Addr); ok {
				p.takers = append(p.takers, taker{block, entry, true})
			} else if users[mention.Addr] = append(users[mention.Addr], block); len(users[mention.Addr]) == 1 {
				starts = append(starts, mention.Addr)
			}
		}
		for _, field := range m.Fields() {
			if field.Stored == 0 {
				calls[field.Offset] = append(calls[field.Offset], w.graph.Node(m.Index, field.Block))
			} else if entry, ok := w.entryAt(m, field.Stored); ok {
				offsets[entry] = append(offsets[entry], field.Offset)
			}
		}
		slices.Sort(starts)
		for _, slot := range m.Slots() {
			entry, ok := w.entryAt(m, slot.Addr)
			if !ok {
				continue
			}
			p.slots = append(p.slots, pointer{uint64(m.Index)<<48 | slot.At, entry})
			if after, _ := slices.BinarySearch(starts, slot.At+1); after > 0 && slot.At-starts[after-1] < tableSize {
				offsets[entry] = append(offsets[entry], int32(slot.At-starts[after-1]))
				for _, block := range users[starts[after-1]] {
					p.takers = append(p.takers, taker{block, entry, false})
				}
			}
		}
	}
	for entry, own := range offsets {
		for _, offset := range slices.Compact(slices.Sorted(slices.Values(own))) {
			if len(calls[offset]) <= maxCallers {
				p.callers[entry] = append(p.callers[entry], calls[offset]...)
			}
		}
	}
	return p
}

// hints says what comes before each function that has not run: one of its takers, and once that has run, one of its likely callers.
func (w *worker) hints() (hints map[cfg.Node][]cfg.Node, size int) {
	awaited := map[cfg.Node][]cfg.Node{}
	for _, t := range w.pointers.takers {
		awaited[t.entry] = append(awaited[t.entry], t.block)
	}
	for entry, blocks := range awaited {
		if w.covered[entry] || slices.ContainsFunc(blocks, func(n cfg.Node) bool { return w.covered[n] }) {
			delete(awaited, entry)
		}
	}
	for entry, callers := range w.pointers.callers {
		if !w.covered[entry] && awaited[entry] == nil {
			awaited[entry] = callers
		}
	}
	for _, blocks := range awaited {
		size += len(blocks)
	}
	return awaited, size
}

// pointerObstacles finds what has run of the way to a function that has not: a block that loads its address, a likely caller, or a function
// whose pointer lies beside its own. The inputs that get there have chosen the right handler, encoding or class.
func (w *worker) pointerObstacles(distances []int32) []program.Obstacle {
	const reach, span = 8, 128
	var obstacles []program.Obstacle
	wanted := func(entry cfg.Node) bool {
		return !w.covered[entry] && distances[entry] < cfg.Unresolved
	}
	for _, t := range w.pointers.takers {
		if t.direct && w.covered[t.block] && wanted(t.entry) {
			obstacles = append(obstacles, program.Obstacle{Branch: t.block, Missed: t.entry, Distance: distances[t.entry]})
		}
	}
	for _, entry := range slices.Sorted(maps.Keys(w.pointers.callers)) {
		for _, call := range w.pointers.callers[entry] {
			if w.covered[call] && wanted(entry) {
				obstacles = append(obstacles, program.Obstacle{Branch: call, Missed: entry, Distance: distances[entry]})
			}
		}
	}
	slots := w.pointers.slots
	for i, missed := range slots {
		if !wanted(missed.entry) {
			continue
		}
		for _, other := range slots[max(i-reach, 0):min(i+reach+1, len(slots))] {
			if apart := max(other.at, missed.at) - min(other.at, missed.at); apart <= span && w.covered[other.entry] {
				obstacles = append(obstacles, program.Obstacle{Branch: other.entry, Missed: missed.entry, Distance: distances[missed.entry] + 2})
			}
		}
	}
	return obstacles
}
