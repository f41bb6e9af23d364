package executor

import (
	"fmt"
	"math/bits"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor/internal/boot"
)

// shared is the memory that the fuzzer shares with the program. The program can write all over it,
// so whatever is read back from it is checked, and nothing is read back that the fuzzer could remember.
type shared struct {
	file    *os.File // the memory, and behind it the runtime
	memory  []byte
	control *abi.Control
	setup   abi.Setup
	runtime *boot.Image

	inputs, counters, outputs []byte
	// Virgin has, for each counter, the buckets that are still news.
	Virgin []byte
	// Accepted is the same for the runs that exit with status 0. See abi.Setup.
	Accepted      []byte
	traces        []uint32
	states, stubs [][]byte // by module
}

func newShared(c Config) (*shared, error) {
	runtime, err := boot.Load(abi.RuntimeAddr)
	if err != nil {
		return nil, err
	}
	s := &shared{setup: layOut(c), runtime: runtime}
	describe(&s.setup, c)
	if err := s.create(); err != nil {
		return nil, fmt.Errorf("cannot make %d MiB of shared memory: %w; check ulimit -v and -f, or lower --max-len",
			s.setup.Size>>20, err)
	}
	s.divide(c.Program)
	for i := range s.Virgin {
		s.Virgin[i], s.Accepted[i] = 0xff, 0xff
	}
	return s, nil
}

// layOut gives each area its offset.
func layOut(c Config) abi.Setup {
	const (
		edgesPerFunction, spareEdges = 16, 2048 // so that the set of logged edges stays sparse
		spareHits                    = 1 << 20  // for a batch's traces, beside two that hit every counter
	)
	p := c.Program
	setup := abi.Setup{ModuleCount: uint32(len(p.Modules)), CounterCount: p.Counters, TraceLimit: 2*p.Counters + spareHits}
	area := func(bytes uint64) uint64 {
		start := setup.Size
		setup.Size += (bytes + abi.PageSize - 1) &^ (abi.PageSize - 1)
		return start
	}
	edges := uint64(1) << bits.Len(uint(edgesPerFunction*p.Functions()+spareEdges))
	area(uint64(unsafe.Sizeof(abi.Control{})))
	setup.Inputs = area(uint64(batchBytes + 2*c.MaxLen))
	setup.Traces = area(uint64(setup.TraceLimit) * uint64(unsafe.Sizeof(abi.Hit(0))))
	setup.Virgin = area(uint64(p.Counters))
	setup.Accepted = area(uint64(p.Counters))
	setup.Counters = area(uint64(p.Counters))
	setup.EdgeSet, setup.EdgeSetMask = area(edges*uint64(unsafe.Sizeof(edges))), uint32(edges-1)
	if c.KeepsOutput {
		setup.OutputSize = 2 * abi.MaxOutput // a batch ends when half of it is used
	}
	setup.Outputs = area(uint64(setup.OutputSize))
	for i, m := range p.Modules {
		h, slot := &m.Header, &setup.Modules[i]
		slot.ID, slot.FirstCounter = h.ID, uint64(m.FirstCounter)
		slot.State = area(h.Counters - h.State)
		slot.Stubs = area(h.StateEnd - h.Stubs)
		slot.Hook, slot.Recents = boot.StubVariables(m.Runtime, h)
	}
	return setup
}

// describe tells the runtime how the program is run.
func describe(setup *abi.Setup, c Config) {
	w := c.Workspace
	setup.InputPath, setup.Folder, setup.Temporary = pathField(w.Input), pathField(w.Scratch), pathField(w.Temporary)
	setup.NoKeys = flag(c.NoKeys)
	setup.PipedStdin = flag(w.UsesStdin && w.Pipe)
	setup.UsesStdin, setup.FixedClock, setup.ServeEarly = flag(w.UsesStdin), flag(c.FixedClock), flag(c.ServeEarly)
	describeChannel(&setup.Channel, w)
	if w.Channel.HasSocket() || w.Channel.Words() > 0 { // a constructor may open the socket, or read a variable
		setup.ServeEarly = 1
	}
}

func describeChannel(c *abi.Channel, w *Workspace) {
	given := w.Channel
	*c = abi.Channel{
		WordCount: uint32(given.Words()), FileCount: uint32(len(w.Extras)), HasMain: flag(w.HasMain()),
		Socket: given.Socket.Kind, Port: uint32(given.Socket.Port),
	}
	for n, index := range given.Args {
		c.Words[n].Argument = uint32(index)
	}
	for n, name := range given.Variables {
		copy(c.Words[len(given.Args)+n].Name[:], name)
	}
	for n, extra := range w.Extras {
		c.Files[n] = pathField(extra.Path)
	}
	copy(c.Path[:], given.Socket.Path)
	c.Links.Size, c.Addresses.Size = uint32(copy(c.Links.Bytes[:], channel.Links())), uint32(copy(c.Addresses.Bytes[:], channel.Addresses()))
}

// pathField ends a path with a zero.
func pathField(path string) (field [abi.MaxPath]uint8) {
	copy(field[:abi.MaxPath-1], path)
	return field
}

func flag(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

// memoryFile returns a file of zeros and some pieces, which only descriptors lead to.
func memoryFile(size uint64, pieces ...boot.Piece) (*os.File, error) {
	fd, err := unix.MemfdCreate("sieverw", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	err = file.Truncate(int64(size))
	for _, piece := range pieces {
		if err == nil {
			_, err = file.WriteAt(piece.Data, piece.At)
		}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (s *shared) create() (err error) {
	size := s.setup.Size
	s.file, err = memoryFile(size+s.runtime.Size, boot.Piece{At: int64(size), Data: s.runtime.Bytes})
	if err != nil {
		return err
	}
	s.memory, err = unix.Mmap(int(s.file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = s.file.Close()
	}
	return err
}

func (s *shared) divide(p *program.Program) {
	setup := &s.setup
	s.control = (*abi.Control)(unsafe.Pointer(&s.memory[0]))
	s.inputs = s.memory[setup.Inputs:setup.Traces]
	s.traces = unsafe.Slice((*uint32)(unsafe.Pointer(&s.memory[setup.Traces])), setup.TraceLimit)
	s.counters = s.memory[setup.Counters:][:p.Counters]
	s.outputs = s.memory[setup.Outputs:][:setup.OutputSize]
	s.Virgin, s.Accepted = s.memory[setup.Virgin:][:p.Counters], s.memory[setup.Accepted:][:p.Counters]
	for i, m := range p.Modules {
		slot := setup.Modules[i]
		s.states = append(s.states, s.memory[slot.State:slot.Stubs])
		s.stubs = append(s.stubs, s.memory[slot.Stubs:][:m.Header.StateEnd-m.Header.Stubs])
	}
}

// welcome writes what a program reads as it starts, and returns the files that it must get from abi.SharedFD on.
// The caller closes those but s.file.
func (s *shared) welcome(m *program.Module) ([]*os.File, error) {
	c := s.control
	c.Door, c.Setup = s.runtime.Door(s.setup.Size), s.setup
	clear(c.Doorbell[:])
	clear(c.Loaded[:])
	if m.Runtime > 1 {
		return []*os.File{s.file}, nil
	}
	pieces, err := s.runtime.Detour(m, c.Door)
	if err != nil {
		return nil, err
	}
	detour, err := memoryFile(0, pieces...)
	return []*os.File{detour, s.file}, err
}

func (s *shared) release() {
	_ = unix.Munmap(s.memory) // it is a mapping of ours
	_ = s.file.Close()
}

// Trace returns a run's trace, which is valid until the next batch runs. Its every counter exists.
func (s *shared) Trace(run *abi.Run) abi.Trace {
	start := min(int(run.TraceStart), len(s.traces))
	trace := s.traces[start:min(start+int(run.TraceSize), len(s.traces))]
	highest := uint32(0)
	for _, hit := range trace {
		highest = max(highest, hit)
	}
	if s.isStray(highest) {
		return slices.DeleteFunc(slices.Clone(trace), s.isStray)
	}
	return trace
}

func (s *shared) isStray(hit uint32) bool { return int(abi.Hit(hit).Counter()) >= len(s.counters) }

// CopyTrace returns a trace to keep, or nil if the run was not traced.
func (s *shared) CopyTrace(run *abi.Run) abi.Trace {
	if run.Facts&abi.FactTraced == 0 {
		return nil
	}
	return slices.Clone(s.Trace(run))
}

// Compares returns the comparisons that a run logged, which are valid until the next batch runs.
// Their sizes make sense; their sites are for the caller to check.
func (s *shared) Compares(run *abi.Run) []abi.Compare {
	log := s.control.Compares[min(run.CompareStart, abi.CompareRoom):]
	log = log[:min(int(run.CompareCount), abi.MaxCompares, len(log))]
	if slices.ContainsFunc(log, isStrayCompare) {
		return slices.DeleteFunc(slices.Clone(log), isStrayCompare)
	}
	return log
}

func isStrayCompare(c abi.Compare) bool {
	const widest = 8
	if c.Size == 0 {
		return c.Length > abi.OperandSize
	}
	return c.Size > widest || bits.OnesCount8(c.Size) != 1
}
