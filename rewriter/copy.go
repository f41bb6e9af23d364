package rewriter

import (
	"bytes"
	"fmt"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/trampolines"
)

// copied says where the copies are. Offsets count from Header.Copy.
type copied struct {
	heads      []uint32        // by block: where jumps to it go; 0 if it has no copy
	foreign    []uint32        // by function: where its original entry leads
	gateCopies []uint32        // by function: where its module's calls of it through the PLT go
	caseCopies map[edge]uint32 // where the counters of switches' edges are
	stretches  []stretch
}

// stretch is the copy of a part, or the slow paths that belong to one.
type stretch struct {
	function    cfg.FuncID
	part        *lift.Part
	slow        bool
	start, end  uint32
	first, last int // its anchors
}

// chunk is the copies of some functions that follow one another, with offsets from its own start.
type chunk struct {
	from, to  cfg.FuncID
	code      asm.Code
	anchors   []stored.Anchor
	stretches []stretch
	cases     []caseCopy
}

type caseCopy struct {
	edge
	offset uint32
}

const (
	// chunkBlocks is large enough that a chunk outweighs its goroutine, and small enough to keep all cores busy.
	chunkBlocks = 8192
	// alignment is that of a chunk: a cache line.
	alignment = 64
	// functionAlignment is what compilers give to a function's entry.
	functionAlignment = 16
	// maxDistance is how far a 32-bit displacement reaches, less 128 MiB for the unwind tables after the copies.
	maxDistance = 1<<31 - 1<<27
	// trap is int3.
	trap = 0xcc
	// blockSymbol marks a symbol that stands for a block of another function.
	blockSymbol asm.Symbol = 1 << 62
	// gateSymbol marks one that stands for a function's gate.
	gateSymbol asm.Symbol = 3 << 61
	// symbolKind is the bits that tell such symbols from an address, which may be negative.
	symbolKind asm.Symbol = 7 << 61
)

func (j *job) copyFunctions() error {
	j.heads = make([]uint32, len(j.Blocks))
	j.meta.Copies = make([]uint32, len(j.Blocks))
	j.foreign = make([]uint32, len(j.Funcs))
	j.gateCopies = make([]uint32, len(j.Funcs))
	j.caseCopies = make(map[edge]uint32, len(j.cases))
	chunks := j.divide()
	parallel.Each(len(chunks), func(e *emitter, i int) { e.emitChunk(j, &chunks[i]) })

	h := &j.meta.Header
	bases := make([]uint64, len(chunks))
	size, anchors := uint64(0), 0
	for i := range chunks {
		bases[i] = size
		size += uint64(len(chunks[i].code.Bytes))
		anchors += len(chunks[i].anchors)
	}
	h.End = h.Copy + size
	if h.End-h.Original >= maxDistance {
		return fmt.Errorf("%s is too large: its copy would lie more than 2 GiB from its code", j.file.path)
	}
	j.meta.Anchors = make([]stored.Anchor, 0, anchors)
	for i := range chunks {
		j.place(&chunks[i], uint32(bases[i]))
	}
	h.Entry = j.Image.Header.Entry
	if j.Entry != cfg.NoBlock {
		h.Entry = j.head(j.Entry)
	}
	j.code = segment{h.Addr, make([]byte, h.End-h.Addr)}
	copy(j.code.data, trampolines.Runtime(*h))
	parallel.Each(len(chunks), func(_ *struct{}, i int) {
		chunks[i].code.Link(h.Copy+bases[i], j.address)
		copy(j.code.at(h.Copy+bases[i]), chunks[i].code.Bytes)
		chunks[i] = chunk{}
	})
	j.fillTables()
	return nil
}

// divide deals the functions out to chunks.
func (j *job) divide() []chunk {
	var chunks []chunk
	for f := range cfg.FuncID(len(j.Funcs)) {
		if n := len(chunks); n == 0 || j.Funcs[f].Entry-j.Funcs[chunks[n-1].from].Entry > chunkBlocks {
			chunks = append(chunks, chunk{from: f})
		}
		chunks[len(chunks)-1].to = f + 1
	}
	return chunks
}

// place moves a chunk's offsets to where the chunk goes.
func (j *job) place(c *chunk, base uint32) {
	for f := c.from; f < c.to; f++ {
		if !j.isCopied(f) {
			continue
		}
		j.foreign[f] += base
		j.gateCopies[f] += base
		for id := j.Funcs[f].Entry; id < j.Funcs[f].End; id++ {
			j.heads[id] += base
			j.meta.Copies[id] += base
		}
	}
	for _, s := range c.stretches {
		s.start += base
		s.end += base
		s.first += len(j.meta.Anchors)
		s.last += len(j.meta.Anchors)
		j.stretches = append(j.stretches, s)
	}
	for _, counted := range c.cases {
		j.caseCopies[counted.edge] = counted.offset + base
	}
	for _, a := range c.anchors {
		j.meta.Anchors = append(j.meta.Anchors, stored.Anchor{Copy: a.Copy + base, Original: a.Original})
	}
}

// head returns where a jump to a block goes.
func (j *job) head(id cfg.BlockID) uint64 {
	if j.heads[id] == 0 {
		return uint64(j.Blocks[id].Addr)
	}
	return j.meta.Header.Copy + uint64(j.heads[id])
}

func (j *job) address(s asm.Symbol) uint64 {
	switch s & symbolKind {
	case blockSymbol:
		return j.head(cfg.BlockID(s &^ symbolKind))
	case gateSymbol:
		return j.meta.Header.Copy + uint64(j.gateCopies[s&^symbolKind])
	}
	return uint64(s)
}

// pad fills the chunk with traps until it is short of an alignment by so many bytes.
func (c *chunk) pad(align, short int) {
	missing := -(len(c.code.Bytes) + short) & (align - 1)
	c.code.Bytes = append(c.code.Bytes, bytes.Repeat([]byte{trap}, missing)...)
}
