package rewriter

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// checker holds a job to what each pass promises to those after it. Tests run it after every pass.
type checker struct {
	*job
	broken error // the first invariant that does not hold
}

// check returns the first promise that a pass has broken.
func (p pass) check(j *job) error {
	c := checker{job: j}
	p.invariants(&c)
	if c.broken != nil {
		return fmt.Errorf("%s, after %s: %w", j.file.name, p.name, c.broken)
	}
	return nil
}

// require reports whether every invariant so far holds, so that later ones may rely on earlier ones.
func (c *checker) require(holds bool, addr uint64, broken string) bool {
	if !holds && c.broken == nil {
		c.broken = fmt.Errorf("%s at %#x", broken, addr)
	}
	return c.broken == nil
}

// checkGraph: the functions share out the blocks, and each block is straight code with edges to other blocks.
func (c *checker) checkGraph() {
	next := cfg.BlockID(0)
	for i, f := range c.Funcs {
		addr := uint64(f.Addr)
		if !c.require(f.Entry == next && f.End > f.Entry, addr, "a function's blocks do not follow the last one's") {
			return
		}
		c.require(c.Blocks[f.Entry].Addr == f.Addr, addr, "a function does not start with its entry")
		c.require(i == 0 || c.Funcs[i-1].Addr < f.Addr, addr, "functions are out of order")
		for id := f.Entry; id < f.End; id++ {
			c.require(c.Blocks[id].Func == cfg.FuncID(i), uint64(c.Blocks[id].Addr), "a block names another function")
			c.checkEdges(id)
			c.checkStraight(&c.Blocks[id])
		}
		next = f.End
	}
	c.require(int(next) == len(c.Blocks), 0, "a block belongs to no function")
}

func (c *checker) checkEdges(id cfg.BlockID) {
	b := &c.Blocks[id]
	addr := uint64(b.Addr)
	c.require(b.Exit != cfg.Branch || len(b.Succs) == 2, addr, "a branch does not have two edges")
	for _, to := range b.Succs {
		if c.require(uint(to) < uint(len(c.Blocks)), addr, "an edge leads to no block") && !b.Exit.IsCall() {
			c.require(c.LiveIn[to]&^c.LiveOut[id] == 0, addr, "a flag is dead before an edge and live after it")
		}
	}
}

func (c *checker) checkStraight(b *cfg.Block) {
	addr := uint64(b.Addr)
	code := c.Image.Bytes(addr, uint64(b.Size))
	var in x86.Inst
	for len(code) > 0 && c.require(in.Decode(code), addr, "a block ends inside an instruction") {
		code = code[in.Len:]
		c.require(len(code) == 0 || in.Flow() == x86.Next, addr, "control leaves in the middle of a block")
	}
}

// checkCounters: each counter has one place, and each way out of a branch or a switch can be told from the counts.
func (c *checker) checkCounters() {
	arrivals, chooses := c.countArrivals(), c.findChoices()
	placed := 0
	isCounted := func(counter int32, from, to cfg.BlockID) bool {
		if counter == none {
			return false
		}
		placed++
		matches := c.meta.Counters[counter] == stored.Counter{From: from, To: to}
		return c.require(matches, uint64(c.Blocks[to].Addr), "a counter is recorded for another place")
	}
	for id := range cfg.BlockID(len(c.Blocks)) {
		b := &c.Blocks[id]
		isCounted(c.counters[id].own, cfg.NoBlock, id)
		if b.Exit != cfg.Branch && b.Exit != cfg.Switch || !c.isCopied(b.Func) {
			continue
		}
		for k, to := range b.Succs {
			counter, isCase := c.cases[edge{id, to}]
			switch {
			case b.Exit == cfg.Branch:
				counter = c.counters[id].edges[k]
			case !isCase:
				counter = none
			}
			// The cases of a table that several jumps share are counted as blocks.
			alone := arrivals[to] == 1 || b.Exit == cfg.Switch && !chooses[id]
			implied := alone && (c.counters[to].own != none || chooses[to] || !c.isCopied(c.Blocks[to].Func))
			c.require(isCounted(counter, id, to) || implied, uint64(b.Addr), "an edge is not counted")
		}
	}
	c.require(placed == len(c.meta.Counters), 0, "a counter has no place")
}

// checkLayout: the new segments lie past the original ones and apart, and the state has room for all that it holds.
func (c *checker) checkLayout() {
	h := &c.meta.Header
	order := []uint64{
		c.Image.Span().End, c.constants.addr, c.constants.end(), c.variables.addr,
		h.State, h.Caches, h.Counters, h.Stubs, h.StateEnd, h.Addr, h.Copy,
	}
	c.require(slices.IsSorted(order), c.constants.addr, "segments overlap")
	c.require(h.Counters-h.Caches >= cacheSize*uint64(c.meta.Caches), h.Caches, "the caches do not fit")
	c.require(h.Stubs-h.Counters >= uint64(len(c.meta.Counters)), h.Counters, "the counters do not fit")
	for t, shadow := range c.shadows {
		end := shadow + uint64(len(t.Targets)*entrySize(t))
		c.require(shadow >= c.constants.addr && end <= c.constants.end(), t.Addr, "a table's shadow does not fit")
	}
}

// checkCopies: each block's copy has room for a hook and maps back to it, no branch lands inside an instruction,
// and each counter is counted.
func (c *checker) checkCopies() {
	starts, branches, probes := c.sweepCopies()
	h := &c.meta.Header
	for _, b := range branches {
		c.require(!c.meta.InCopy(b.to) || starts[b.to-h.Copy], b.from, "a branch lands inside an instruction")
	}
	byCopy := func(a, b stored.Anchor) int { return cmp.Compare(a.Copy, b.Copy) }
	c.require(slices.IsSortedFunc(c.meta.Anchors, byCopy), h.Copy, "anchors are out of order")
	free := uint32(0) // the first offset that no hook can cover
	for id, b := range c.Blocks {
		addr := uint64(b.Addr)
		head, body := c.heads[id], c.meta.Copies[id]
		c.require((body != 0) == c.isCopied(b.Func), addr, "only a part of a function is copied")
		if body == 0 || !c.require(head >= free && body >= head, addr, "a copy leaves no room for a hook") {
			continue
		}
		free = body + asm.JumpSize
		c.require(starts[head] && starts[body], addr, "a copy starts inside an instruction")
		c.require(b.Size == 0 || c.meta.OriginalAddr(h.Copy+uint64(body)) == addr, addr, "a copy maps to another address")
	}
	for counter, k := range c.meta.Counters {
		c.require(probes[counter] == 1, uint64(c.Blocks[k.To].Addr), "a counter does not have one probe")
	}
	for t := range c.shadows {
		c.checkCases(t)
	}
}

// checkCases: a shadow table leads to the counter of each edge that has one.
func (c *checker) checkCases(t *lift.Table) {
	if t.Jump == cfg.NoBlock {
		return
	}
	for _, to := range c.Blocks[t.Jump].Succs {
		counter, counted := c.cases[edge{t.Jump, to}]
		if !counted || c.LiveIn[to]&x86.Others != 0 {
			continue
		}
		entry := c.constants.at(c.shadows[t])[slices.Index(t.Targets, uint64(c.Blocks[to].Addr))*entrySize(t):]
		addr := t.Addr + uint64(int32(le.Uint32(entry)))
		if !t.Relative {
			addr = le.Uint64(entry)
		}
		var in x86.Inst
		counts := c.meta.InCopy(addr) && in.Decode(c.code.at(addr)) && c.counterOf(&in, addr) == counter
		c.require(counts, t.Addr, "a table passes a counter by")
	}
}

// counterOf returns the counter that an instruction of a copy writes, or none.
func (c *checker) counterOf(in *x86.Inst, addr uint64) int32 {
	const opStoreByte, opIncrementByte = 0x88, 0xfe
	writes := in.RIPRelative() && (in.Is(opStoreByte) || in.Is(opIncrementByte))
	if counter := in.RIPTarget(addr) - c.meta.Header.Counters; writes && counter < uint64(len(c.meta.Counters)) {
		return int32(counter)
	}
	return none
}

type directBranch struct{ from, to uint64 }

// sweepCopies marks, by offset, where the instructions of the copies start, and counts the probes of each counter.
func (c *checker) sweepCopies() (starts []bool, branches []directBranch, probes []int) {
	probes = make([]int, len(c.meta.Counters))
	h := &c.meta.Header
	starts = make([]bool, h.End-h.Copy)
	var in x86.Inst
	for addr := h.Copy; addr < h.End; addr = in.Next(addr) {
		if !c.require(in.Decode(c.code.at(addr)), addr, "a copy holds no instruction") {
			break
		}
		starts[addr-h.Copy] = true
		if counter := c.counterOf(&in, addr); counter != none {
			probes[counter]++
		}
		if flow := in.Flow(); flow == x86.Jump || flow == x86.Branch || flow == x86.Call {
			branches = append(branches, directBranch{addr, in.Target(addr)})
		}
	}
	return starts, branches, probes
}

// checkEntries: patches do not overlap, and each entry that has one leads to its own function's copy.
func (c *checker) checkEntries() {
	patches := map[uint64][]byte{} // by offset
	end := uint64(0)
	byPlace := func(a, b stored.Bytes) int { return cmp.Compare(a.At, b.At) }
	for _, change := range slices.SortedFunc(slices.Values(c.changes), byPlace) {
		c.require(change.At >= end, change.At, "patches overlap in the file")
		end = change.At + uint64(len(change.Data))
		patches[change.At] = change.Data
	}
	follow := func(addr uint64) uint64 {
		var in x86.Inst
		offset, _ := c.Image.Offset(addr)
		if in.Decode(patches[offset]) {
			return in.Target(addr)
		}
		return addr
	}
	for i, f := range c.Funcs {
		entry := uint64(f.Addr)
		offset, _ := c.Image.Offset(entry)
		if patch, ok := patches[offset]; ok {
			c.require(uint64(len(patch)) <= c.Details[i].Room, entry, "a patch covers bytes that are in use")
			c.require(follow(follow(entry)) == c.meta.Header.Copy+uint64(c.foreign[i]), entry, "an entry misses its copy")
		}
	}
}

// checkUnwindIndex: the index, which unwinders search by halves, is in order and keeps the original entries.
func (c *checker) checkUnwindIndex() {
	const headerSize, pairSize = 12, 8
	c.require(c.unwind.addr >= c.code.end(), c.unwind.addr, "the unwind tables overlap the code")
	var starts []int32
	for pairs := c.unwind.at(c.unwindIndex.Start + headerSize); len(pairs) >= pairSize; pairs = pairs[pairSize:] {
		starts = append(starts, int32(le.Uint32(pairs)))
	}
	c.require(slices.IsSorted(starts), c.unwindIndex.Start, "the unwind index is out of order")
	for _, f := range c.Frames {
		_, found := slices.BinarySearch(starts, int32(f.Start-c.unwindIndex.Start))
		c.require(found, f.Start, "the unwind index lacks an original function")
	}
}

// checkFile: the file opens, gives back the original, and unwinds from each copy as the original did.
func (c *checker) checkFile() {
	im, err := image.Open(c.out.pathOf(c.file))
	if !c.require(err == nil, 0, fmt.Sprint("the file does not open: ", err)) {
		return
	}
	m, err := stored.Decode(im.Data)
	if !c.require(err == nil, 0, fmt.Sprint("the graph does not open: ", err)) {
		return
	}
	c.require(sha256.Sum256(m.Original(im.Data)) == c.file.digest, 0, "the original cannot be recovered")
	frames, err := eh.Frames(im)
	c.require(err == nil, c.unwind.addr, "the unwind tables do not open")
	slices.SortFunc(frames, func(a, b eh.FDE) int { return cmp.Compare(a.Start, b.Start) })
	for id, b := range c.Blocks {
		addr := uint64(b.Addr)
		copied, isCopied := m.CopyAddr(cfg.BlockID(id))
		part := c.Details[b.Func].Parts[0]
		if !isCopied || b.Size == 0 || part.FDE == nil || !part.Contains(addr) {
			continue
		}
		i, _ := slices.BinarySearchFunc(frames, copied+1, func(f eh.FDE, at uint64) int { return cmp.Compare(f.Start, at) })
		if !c.require(i > 0 && frames[i-1].Contains(copied), addr, "a copy has no unwind data") {
			return
		}
		want, got := part.FDE.Row(addr), frames[i-1].Row(copied)
		c.require(got.CFARegister == want.CFARegister && got.CFAOffset == want.CFAOffset, addr, "a copy unwinds otherwise")
	}
}
