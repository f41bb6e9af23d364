package rewriter

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/trampolines"
)

// emitter copies one function at a time. Its buffers are reused.
//
// A campaign patches a jump over the start of any block, so the copy of each has at least
// five bytes, and nothing that returns to it or that cannot be moved starts among them.
type emitter struct {
	*job
	assembler asm.Assembler
	p         trampolines.Probes
	pad       asm.Padding
	id        cfg.FuncID
	f         *cfg.Function
	d         *lift.Detail

	anchors    []anchor
	slow       []slowPath
	stretches  []openStretch
	insts      []instruction // of the block in hand
	routes     routes
	caseLabels []caseLabel
	gate       asm.Label
	preamble   int  // the size of what comes before the function's usual entry
	fenced     bool // a fence is open
	fenceEnd   asm.Label
	tables     map[uint64]*lift.Table // by the instruction that reads it
	framed     bool                   // rbp points into the stack
}

type anchor struct {
	label asm.Label
	addr  uint64
	// loose is set where there may be padding. If there is none, the anchor is left out.
	loose bool
}

type caseLabel struct {
	edge
	label asm.Label
}

type slowPath struct {
	addr  uint64 // the instruction that it serves
	write trampolines.SlowPath
}

type openStretch struct {
	stretch
	from, to asm.Label
}

type instruction struct {
	x86.Inst
	addr uint64
	code []byte
	live x86.Flags // just before it
}

// A function's first labels are the heads of its blocks; the one after them is the body of its entry.
func (e *emitter) label(id cfg.BlockID) asm.Label { return asm.Label(id - e.f.Entry) }

func (e *emitter) body(id cfg.BlockID) asm.Label {
	if id == e.f.Entry {
		return e.label(e.f.End)
	}
	return e.label(id)
}

func (e *emitter) emitChunk(j *job, c *chunk) {
	e.job = j
	e.p = trampolines.Probes{Assembler: &e.assembler, Header: &j.meta.Header}
	e.pad = asm.Padding{Of: &e.assembler}
	c.code.Bytes = append(c.code.Bytes, trap) // no copy has the offset zero
	for id := c.from; id < c.to; id++ {
		e.id = id
		e.f = &j.Funcs[id]
		e.d = &j.Details[id]
		if j.isCopied(id) {
			e.emitFunction()
			c.pad(functionAlignment, e.preamble)
			e.finishFunction(c)
		}
	}
	c.pad(alignment, 0)
}

func (e *emitter) emitFunction() {
	e.p.Reset(int(e.f.End-e.f.Entry) + 1)
	e.anchors = e.anchors[:0]
	e.stretches = e.stretches[:0]
	e.caseLabels = e.caseLabels[:0]
	e.framed = false
	e.planRoutes()
	e.tables = map[uint64]*lift.Table{}
	for _, t := range slices.Backward(e.d.Tables) {
		e.tables[t.Load] = t
	}
	id := e.f.Entry
	for i := range e.d.Parts {
		part := &e.d.Parts[i]
		end := id
		for end < e.f.End && e.Blocks[end].Size > 0 && part.Contains(uint64(e.Blocks[end].Addr)) {
			end++
		}
		e.emitStretch(part, false, func() {
			for ; id < end; id++ {
				// The last anchor parts the copy from the slow paths, which name the same addresses.
				e.emitBlock(id, end)
				if id == end-1 {
					e.anchor(uint64(e.Blocks[id].Addr) + uint64(e.Blocks[id].Size))
				}
			}
		})
		e.emitStretch(part, true, func() {
			for _, s := range e.slow {
				e.anchor(s.addr)
				s.write()
				e.anchor(s.addr)
			}
			e.slow = e.slow[:0]
		})
	}
	for ; id < e.f.End; id++ { // the blocks that stand for places outside the known code
		e.p.Bind(e.label(id))
		e.count(e.counters[id].own, e.LiveIn[id])
		e.p.BranchOut(asm.Always, asm.Symbol(e.Blocks[id].Addr))
	}
}

func (e *emitter) emitStretch(part *lift.Part, slow bool, write func()) {
	s := openStretch{stretch: stretch{function: e.id, part: part, slow: slow, first: len(e.anchors)}, from: e.p.Here()}
	write()
	s.to = e.p.Here()
	s.last = len(e.anchors)
	if s.last > s.first {
		e.stretches = append(e.stretches, s)
	}
}

func (e *emitter) finishFunction(c *chunk) {
	e.foreign[e.id] = uint32(len(c.code.Bytes))
	e.p.Finish(&c.code)
	e.gateCopies[e.id] = uint32(e.p.Offset(e.gate))
	for _, counted := range e.caseLabels {
		c.cases = append(c.cases, caseCopy{counted.edge, uint32(e.p.Offset(counted.label))})
	}
	for id := e.f.Entry; id < e.f.End; id++ {
		e.heads[id] = uint32(e.p.Offset(e.label(id)))
		e.meta.Copies[id] = uint32(e.p.Offset(e.body(id)))
	}
	for _, s := range e.stretches {
		s.start = uint32(e.p.Offset(s.from))
		s.end = uint32(e.p.Offset(s.to))
		anchors := e.anchors[s.first:s.last]
		s.first = len(c.anchors)
		c.anchors = e.appendAnchors(c.anchors, anchors)
		s.last = len(c.anchors)
		c.stretches = append(c.stretches, s.stretch)
	}
}

// appendAnchors adds the anchors of a stretch that say something.
func (e *emitter) appendAnchors(list []stored.Anchor, anchors []anchor) []stored.Anchor {
	placed := func(i int) stored.Anchor {
		a := anchors[i]
		return stored.Anchor{Copy: uint32(e.p.Offset(a.label)), Original: uint32(a.addr - e.meta.Header.Original)}
	}
	list = append(list, placed(0))
	for i := 1; i < len(anchors); i++ {
		this, last := placed(i), list[len(list)-1]
		implied := this.Copy-last.Copy == this.Original-last.Original
		padded := i+1 < len(anchors) && anchors[i+1].addr == anchors[i].addr && placed(i+1) != this
		if this != last && (!anchors[i].loose || !implied || padded) {
			list = append(list, this)
		}
	}
	return list
}

// anchor ties the next byte of the copy to an original address.
func (e *emitter) anchor(addr uint64) { e.anchors = append(e.anchors, anchor{e.p.Here(), addr, false}) }

func (e *emitter) looseAnchor(addr uint64) {
	e.anchors = append(e.anchors, anchor{e.p.Here(), addr, true})
}

// insert writes something that the original lacks, before the instruction at addr.
func (e *emitter) insert(addr uint64, write func()) {
	e.anchor(addr)
	write()
	e.anchor(addr)
}

func (e *emitter) later(addr uint64, slow trampolines.SlowPath) {
	if slow != nil {
		e.slow = append(e.slow, slowPath{addr, slow})
	}
}

func (e *emitter) count(counter int32, live x86.Flags) {
	if counter != none {
		e.p.Count(counter, live)
	}
}

// emitBlock copies a block. end is the first block that will not follow in this stretch.
func (e *emitter) emitBlock(id, end cfg.BlockID) {
	addr := uint64(e.Blocks[id].Addr)
	e.anchor(addr)
	if id == e.f.Entry {
		e.emitEntry()
	} else {
		e.emitApproach(id)
	}
	e.anchor(addr)
	e.p.Bind(e.body(id))
	e.decode(id)
	countAt := 0
	for countAt < len(e.insts) && e.insts[countAt].live&x86.Others != 0 {
		countAt++
	}
	last := len(e.insts) - 1
	for i := range e.insts {
		in := &e.insts[i]
		if own := e.counters[id].own; own != none && i == countAt%len(e.insts) {
			e.insert(in.addr, func() { e.p.Count(own, in.live) })
		}
		if e.options.HeapChecks {
			e.checkHeap(in, e.insts[:i])
		}
		switch {
		case i == last:
			e.emitExit(id, end, in)
		case i == last-1 && in.fusesWith(&e.insts[last]):
			e.emitCondition(in)
		default:
			e.emitPlain(id, in)
		}
	}
	e.p.Nop(asm.JumpSize - e.p.Since(e.body(id)))
}

// emitEntry writes the ways into a function: from its original address, through its gate, and from a direct call.
func (e *emitter) emitEntry() {
	id, start := e.f.Entry, e.p.Here()
	addr := uint64(e.f.Addr)
	if e.d.Conforms && e.LiveIn[id] == 0 && (e.f.Taken || e.exported[e.id]) {
		e.later(addr, e.p.BusyEntry(uint32(e.id)))
	} else {
		e.later(addr, e.p.ForeignEntry(uint32(e.id), e.LiveIn[id], e.d.Conforms))
	}
	slot, hasGate := e.gates[e.id]
	if hasGate {
		e.p.Branch(asm.Always, e.label(id), false)
	}
	e.preamble = e.p.Since(start)
	e.gate = e.p.Here()
	if hasGate {
		e.emitGate(slot)
	}
	e.p.Bind(e.label(id))
	e.later(addr, e.p.Entry(uint32(e.id), e.LiveIn[id]))
}

func (e *emitter) decode(id cfg.BlockID) {
	b := &e.Blocks[id]
	e.insts = e.insts[:0]
	code := e.Image.At(uint64(b.Addr))
	for at := uint32(0); at < b.Size; at += uint32(e.insts[len(e.insts)-1].Len) {
		e.insts = append(e.insts, instruction{addr: uint64(b.Addr) + uint64(at), code: code[at:]})
		e.insts[len(e.insts)-1].Decode(code[at:]) // the lifter has decoded it before
	}
	live := e.LiveOut[id]
	for i := len(e.insts) - 1; i >= 0; i-- {
		reads, kills := e.insts[i].FlagEffects()
		live = live&^kills | reads
		e.insts[i].live = live
	}
}

// move copies an instruction that is not a direct transfer. One that reads a jump table reads its shadow instead.
func (e *emitter) move(in *instruction) {
	if t := e.tables[in.addr]; t != nil {
		e.p.MoveWithDisplacement(&in.Inst, in.code, in.Disp+int32(e.shadows[t]-t.Addr))
		e.anchor(in.Next(in.addr))
		return
	}
	e.p.Move(&in.Inst, in.code, in.addr)
}
