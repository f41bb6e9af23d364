package rewriter

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/trampolines"
)

var le = binary.LittleEndian

// segment is the contents of a new segment.
type segment struct {
	addr uint64
	data []byte
}

// add appends bytes at an aligned address and returns it.
func (s *segment) add(b []byte) uint64 {
	s.data = append(s.data, make([]byte, -len(s.data)&7)...)
	addr := s.end()
	s.data = append(s.data, b...)
	return addr
}

func (s *segment) end() uint64           { return s.addr + uint64(len(s.data)) }
func (s *segment) at(addr uint64) []byte { return s.data[addr-s.addr:] }

// layout is the four new segments, which follow the original ones in this order.
type layout struct {
	constants segment // program headers, strings and tables
	variables segment // the dynamic section if it had to move; then, all zero, the state and the runtime's variables
	code      segment // the runtime, then the copies
	unwind    segment

	unwindIndex  image.Range
	interp       image.Range
	dynamic      []elf.Dyn64
	dynamicMoved bool
	early        earlyStart
	shadows      map[*lift.Table]uint64
	jumpMaps     map[cfg.FuncID][]trampolines.JumpMap
}

const (
	newProgs  = 6 // four segments, the graph, and an unwind index if there was none
	cacheLine = 64
	cacheSize = 4 // of an entry in a module's caches

	// A campaign writes its hooks into the stub space. Pages that it never touches cost nothing.
	minStubs  = 256 << 10
	maxStubs  = 32 << 20
	stubsEach = 48 // bytes per block
)

func alignUp(n, to uint64) uint64 { return (n + to - 1) &^ (to - 1) }

// dynamicSize is the size of the new dynamic section, with its closing entry.
func (l *layout) dynamicSize() uint64 { return image.DynSize * uint64(len(l.dynamic)+1) }

func pageUp(addr uint64) uint64 { return alignUp(addr, abi.PageSize) }

func (j *job) layOut() error {
	im := j.Image
	span := im.Span()
	// A free page keeps an overrun of the program's last segment a crash.
	j.constants.addr = pageUp(max(span.End, j.addrOfOffset(uint64(len(im.Data))))) + abi.PageSize
	j.constants.add(make([]byte, (len(im.Progs)+newProgs)*image.ProgSize))

	h, stubSize := trampolines.BlankHeader()
	h.ID, h.Original = j.idOf(j.file), span.Start
	if j.options.HeapChecks {
		h.HeapChecks = 1
	}
	var names []byte // for dlopen
	for _, f := range j.set.libraries {
		names = append(append(names, j.nameOfCopy(f)...), 0)
	}
	h.Names = j.constants.add(append(names, 0))
	j.planDynamic()
	j.reserveTables()

	j.variables = segment{pageUp(j.constants.end()), make([]byte, pageUp(j.dynamicSize()+j.early.size()))}
	h.State = j.variables.end()
	callers := cacheSize * uint64(abi.CallerWays+len(j.Funcs))
	h.Caches = alignUp(h.State+trampolines.BitmapOffset+uint64(len(j.Funcs))+callers, cacheLine)
	j.meta.Caches = uint32(len(j.Funcs) + len(j.jumpSlots))
	h.Counters = pageUp(h.Caches + cacheSize*uint64(j.meta.Caches))
	h.Stubs = pageUp(h.Counters + uint64(len(j.meta.Counters)) + 1)
	h.StateEnd = h.Stubs + pageUp(min(minStubs+stubsEach*uint64(len(j.Blocks)), maxStubs))
	h.Addr = h.StateEnd + uint64(h.Variables)
	h.Copy = h.Addr + alignUp(stubSize, cacheLine)
	if p := im.Prog(elf.PT_DYNAMIC); j.dynamicMoved {
		h.Dynamic = j.variables.addr
	} else if p != nil && j.dynamic != nil {
		h.Dynamic = p.Vaddr
	}
	j.meta.Header = h
	j.placeEarlyStart()
	return nil
}

// addrOfOffset is where a file offset would be loaded if the whole file were like its first segment.
func (j *job) addrOfOffset(offset uint64) uint64 {
	first := j.Image.Loads()[0]
	return first.Vaddr - min(first.Off, first.Vaddr) + offset
}

// reserveTables makes room for a shadow of each jump table, and for the maps of functions with computed jumps.
func (j *job) reserveTables() {
	j.shadows = map[*lift.Table]uint64{}
	j.jumpMaps = map[cfg.FuncID][]trampolines.JumpMap{}
	for i := range j.Details {
		f, d := &j.Funcs[i], &j.Details[i]
		if d.Leave != "" {
			continue
		}
		for k, t := range d.Tables {
			covers := func(other *lift.Table) bool { return other.Addr == t.Addr && len(other.Targets) >= len(t.Targets) }
			if same := slices.IndexFunc(d.Tables[:k], covers); same >= 0 {
				j.shadows[t] = j.shadows[d.Tables[same]]
			} else {
				j.shadows[t] = j.constants.add(make([]byte, len(t.Targets)*entrySize(t)))
			}
		}
		if slices.ContainsFunc(j.Blocks[f.Entry:f.End], func(b cfg.Block) bool { return b.Exit == cfg.JumpComputed }) {
			for _, part := range d.Parts {
				table := j.constants.add(make([]byte, offsetSize*part.Size()))
				m := trampolines.JumpMap{Start: part.Start, Size: part.Size(), Table: table}
				j.jumpMaps[cfg.FuncID(i)] = append(j.jumpMaps[cfg.FuncID(i)], m)
			}
		}
	}
}

// The entries of a jump table or a jump map are offsets or pointers.
const (
	offsetSize  = 4
	pointerSize = 8
)

func entrySize(t *lift.Table) int {
	if t.Relative {
		return offsetSize
	}
	return pointerSize
}

// fillTables points each entry at its destination's copy, or at the original if that is no known block.
func (j *job) fillTables() {
	for i := range j.Details {
		f, d := &j.Funcs[i], &j.Details[i]
		if d.Leave != "" || len(d.Tables) == 0 && j.jumpMaps[cfg.FuncID(i)] == nil {
			continue
		}
		heads := map[uint64]uint64{}
		for id := f.Entry; id < f.End; id++ {
			heads[uint64(j.Blocks[id].Addr)] = j.head(id)
			for _, to := range j.Blocks[id].Succs {
				heads[uint64(j.Blocks[to].Addr)] = j.head(to)
			}
		}
		moved := func(addr uint64) uint64 { return max(heads[addr], addr) }
		for _, t := range d.Tables {
			counted := j.countedCases(t)
			for k, target := range t.Targets {
				entry := j.constants.at(j.shadows[t])[k*entrySize(t):]
				to := cmp.Or(counted[target], moved(target))
				if t.Relative {
					le.PutUint32(entry, uint32(to-t.Addr))
				} else {
					le.PutUint64(entry, to)
				}
			}
		}
		for _, m := range j.jumpMaps[cfg.FuncID(i)] {
			for offset := range m.Size {
				le.PutUint32(j.constants.at(m.Table+offsetSize*offset), uint32(moved(m.Start+offset)-m.Start))
			}
		}
	}
}

// countedCases returns, by a case's address, where the counter of the edge to it lies, if it has one.
func (j *job) countedCases(t *lift.Table) map[uint64]uint64 {
	if t.Jump == cfg.NoBlock {
		return nil
	}
	places := map[uint64]uint64{}
	for _, to := range j.Blocks[t.Jump].Succs {
		if offset, ok := j.caseCopies[edge{t.Jump, to}]; ok {
			places[uint64(j.Blocks[to].Addr)] = j.meta.Header.Copy + uint64(offset)
		}
	}
	return places
}
