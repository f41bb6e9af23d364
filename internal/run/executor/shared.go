package executor

import (
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/trampolines"
)

// batchBytes keeps a batch's inputs in the processor's cache.
const batchBytes = 128 << 10

// shared is the memory that the fuzzer shares with the program. The program can
// write all over it, so whatever is read back from it is checked before it is used as an index.
type shared struct {
	file    *os.File
	memory  []byte
	control *abi.Control

	inputs, counters []byte
	// Virgin has, for each counter, the buckets that are still news.
	Virgin        []byte
	traces        []uint32
	states, stubs [][]byte // by module
}

func newShared(c Config) (*shared, error) {
	p := c.Program
	size := uint64(0)
	area := func(bytes uint64) uint64 {
		start := size
		size += (bytes + abi.PageSize - 1) &^ (abi.PageSize - 1)
		return start
	}
	area(uint64(unsafe.Sizeof(abi.Control{})))
	edgeSet, traceLimit := uint64(1)<<bits.Len(uint(16*p.Functions()+2048)), 2*uint64(p.Counters)+1<<20
	inputs, traces, virgin := area(uint64(batchBytes+2*c.MaxLen)), area(4*traceLimit), area(uint64(p.Counters))
	counters, edges := area(uint64(p.Counters)), area(8*edgeSet)
	var slots []abi.Slot
	for _, m := range p.Modules {
		h := &m.Header
		slots = append(slots, abi.Slot{ID: h.ID, State: area(h.Counters - h.State), Stubs: area(h.StateEnd - h.Stubs), FirstCounter: uint64(m.FirstCounter)})
	}
	s, err := mapShared(size)
	if err != nil {
		return nil, fmt.Errorf("cannot make %d MiB of shared memory: %w; check ulimit -v and -f, or lower --max-len", size>>20, err)
	}
	control := s.control
	control.Magic, control.Version, control.Size = abi.ControlMagic, abi.Version, size
	control.Inputs, control.Traces, control.Virgin, control.Counters, control.EdgeSet = inputs, traces, virgin, counters, edges
	control.EdgeSetMask, control.TraceLimit = uint32(edgeSet-1), uint32(traceLimit)
	control.ModuleCount, control.CounterCount = uint32(copy(control.Modules[:], slots)), p.Counters
	w := c.Workspace
	copy(control.InputPath[:abi.MaxPath-1], w.Input)
	copy(control.Folder[:abi.MaxPath-1], w.Scratch)
	control.UsesStdin, control.FixedClock, control.Scratch = flag(w.UsesStdin), flag(c.FixedClock), 1

	s.inputs, s.counters, s.Virgin = s.memory[inputs:traces], s.memory[counters:][:p.Counters], s.memory[virgin:][:p.Counters]
	s.traces = unsafe.Slice((*uint32)(unsafe.Pointer(&s.memory[traces])), traceLimit)
	for i, slot := range slots {
		h := &p.Modules[i].Header
		s.states, s.stubs = append(s.states, s.memory[slot.State:slot.Stubs]), append(s.stubs, s.memory[slot.Stubs:][:h.StateEnd-h.Stubs])
	}
	for i := range s.Virgin {
		s.Virgin[i] = 0xff
	}
	return s, nil
}

func flag(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func mapShared(size uint64) (*shared, error) {
	fd, err := unix.MemfdCreate("sieverw", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	s := &shared{file: os.NewFile(uintptr(fd), "shared memory")}
	if err = s.file.Truncate(int64(size)); err == nil {
		s.memory, err = unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		_ = s.file.Close()
		return nil, err
	}
	s.control = (*abi.Control)(unsafe.Pointer(&s.memory[0]))
	return s, nil
}

func (s *shared) release() {
	_ = unix.Munmap(s.memory) // it is a mapping of ours
	_ = s.file.Close()
}

// Trace returns a run's trace, which is valid until the next batch runs.
func (s *shared) Trace(run *abi.Run) abi.Trace {
	start := min(int(run.TraceStart), len(s.traces))
	return s.traces[start:min(start+int(run.TraceSize), len(s.traces))]
}

// CopyTrace returns a trace to keep, whose every counter exists.
func (s *shared) CopyTrace(run *abi.Run) abi.Trace {
	if run.Facts&abi.FactTraced == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Trace(run)), func(hit uint32) bool { return int(abi.Hit(hit).Counter()) >= len(s.counters) })
}

// Bitmap returns a module's activation bitmap: for each function, the abi.Arm bits under which its entry trips.
func (e *Executor) Bitmap(m *program.Module) []byte {
	return e.states[m.Index][trampolines.BitmapOffset:][:len(m.Funcs)]
}

// ResetCompares empties the log of comparisons.
func (s *shared) ResetCompares() {
	s.control.CompareCount = 0
	clear(s.control.CompareHits[:])
	clear(s.control.CompareSeen[:])
}

// Compares returns the comparisons logged since then.
func (s *shared) Compares() []abi.Compare {
	return s.control.Compares[:min(s.control.CompareCount, abi.MaxCompares)]
}

// Edges returns the indirect edges that runs have logged since the last call.
func (e *Executor) Edges() []cfg.Edge {
	var edges []cfg.Edge
	for _, logged := range e.control.Edges[:min(atomic.SwapUint32(&e.control.EdgeCount, 0), abi.MaxEdges)] {
		if edge, ok := e.translate(logged); ok {
			edges = append(edges, edge)
		}
	}
	return edges
}

// Place splits a place into its module, or nil, and the rest.
func (e *Executor) Place(place uint64) (*program.Module, uint64) {
	rest := place & (1<<abi.PlaceShift - 1)
	if i := place>>abi.PlaceShift - 1; i < uint64(len(e.Program.Modules)) {
		return e.Program.Modules[i], rest
	}
	return nil, rest
}

func (e *Executor) translate(logged abi.Edge) (cfg.Edge, bool) {
	from, site := e.Place(logged.From)
	to, callee := e.Place(logged.To)
	siteBlock, calleeBlock := cfg.NoBlock, cfg.NoBlock
	switch {
	case to == nil:
	case logged.Kind == abi.EdgeJump:
		if from != nil && site < uint64(len(from.Blocks)) {
			siteBlock, calleeBlock = cfg.BlockID(site), to.BlockAt(cfg.Addr(callee))
		}
	case callee >= uint64(len(to.Funcs)):
	case logged.Kind == abi.EdgeUnordered:
		return cfg.Edge{Site: cfg.NoNode, Callee: e.Program.Graph.Node(to.Index, to.Funcs[callee].Entry), Kind: cfg.Unordered}, true
	case from != nil:
		siteBlock, calleeBlock = from.BlockOfCopy(site-1), to.Funcs[callee].Entry
	}
	if siteBlock == cfg.NoBlock || calleeBlock == cfg.NoBlock {
		return cfg.Edge{}, false
	}
	edge := cfg.Edge{Site: e.Program.Graph.Node(from.Index, siteBlock), Callee: e.Program.Graph.Node(to.Index, calleeBlock)}
	if logged.Kind == abi.EdgeCallback {
		edge.Kind = cfg.Callback
	}
	return edge, true
}
