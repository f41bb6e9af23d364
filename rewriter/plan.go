package rewriter

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// plan says which probes go where.
type plan struct {
	counters  []blockCounters
	leaky     []bool // by function: a call of it may end in code that was not rewritten
	jumpSlots map[cfg.BlockID]int
}

// blockCounters are the counters of a block and of a branch's two edges, or none.
type blockCounters struct {
	own   int32
	edges [2]int32
}

const none = -1

func (j *job) isCopied(f cfg.FuncID) bool { return j.Details[f].Leave == "" }

// planCounters gives every choice that a run makes a counter of its own.
//
// An edge is counted in its destination if nothing else leads there. A block that ends in a
// branch needs no counter, because no run stops inside it unless it crashes, so its edges tell its count.
func (j *job) planCounters() error {
	arrivals := make([]int32, len(j.Blocks))
	forced := j.findOtherArrivals()
	for i := range j.Blocks {
		for _, to := range j.Blocks[i].Succs {
			arrivals[to]++
		}
	}
	wanted := slices.Clone(forced)
	j.counters = slices.Repeat([]blockCounters{{none, [2]int32{none, none}}}, len(j.Blocks))
	sole := func(from *cfg.Block, to cfg.BlockID) bool {
		return arrivals[to] == 1 && !forced[to] && j.Blocks[to].Func == from.Func
	}
	for i := range j.Blocks {
		if b := &j.Blocks[i]; b.Exit == cfg.Branch {
			for _, to := range b.Succs {
				wanted[to] = wanted[to] || sole(b, to)
			}
		}
	}
	add := func(from, to cfg.BlockID) int32 {
		j.meta.Counters = append(j.meta.Counters, stored.Counter{From: from, To: to})
		return int32(len(j.meta.Counters) - 1)
	}
	j.jumpSlots = map[cfg.BlockID]int{}
	for i := range j.Blocks {
		id, b := cfg.BlockID(i), &j.Blocks[i]
		switch {
		case !j.isCopied(b.Func):
			continue
		case b.Exit == cfg.Branch:
			for k, to := range b.Succs {
				if !sole(b, to) {
					j.counters[i].edges[k] = add(id, to)
				}
			}
		case wanted[i]:
			j.counters[i].own = add(cfg.NoBlock, id)
		}
		if b.Exit == cfg.JumpIndirect || b.Exit == cfg.JumpComputed {
			j.jumpSlots[id] = len(j.Funcs) + len(j.jumpSlots)
		}
	}
	j.findLeaky()
	return nil
}

// findOtherArrivals marks the blocks that control reaches other than by a branch or a jump.
func (j *job) findOtherArrivals() []bool {
	forced := make([]bool, len(j.Blocks))
	for i := range j.Blocks {
		b := &j.Blocks[i]
		_, isLabel := slices.BinarySearch(j.Details[b.Func].Labels, uint64(b.Addr))
		if isLabel || j.Funcs[b.Func].Entry == cfg.BlockID(i) {
			forced[i] = true
		}
		if b.Pad != cfg.NoBlock {
			forced[b.Pad] = true
		}
		if b.Exit == cfg.Call {
			forced[b.Callee] = true
		}
		for _, to := range b.Succs {
			forced[to] = forced[to] || b.Exit == cfg.Switch
		}
	}
	return forced
}

// findLeaky finds the functions that may leave rewritten code by a tail call.
func (j *job) findLeaky() {
	j.leaky = make([]bool, len(j.Funcs))
	jumpers := map[cfg.FuncID][]cfg.FuncID{}
	var work []cfg.FuncID
	for i := range j.Blocks {
		b := &j.Blocks[i]
		if b.Exit > cfg.JumpImport || b.Exit == cfg.JumpImport && j.mayCallBack(b) || !j.isCopied(b.Func) {
			work = append(work, b.Func)
		}
		for _, to := range b.Succs {
			if other := j.Blocks[to].Func; other != b.Func {
				jumpers[other] = append(jumpers[other], b.Func)
			}
		}
	}
	for len(work) > 0 {
		f := work[len(work)-1]
		work = work[:len(work)-1]
		if !j.leaky[f] {
			j.leaky[f] = true
			work = append(work, jumpers[f]...)
		}
	}
}

func (j *job) mayCallBack(b *cfg.Block) bool { return j.Imports[b.Callee].Role != cfg.NoCallBack }

// isOpaque reports whether code that was not rewritten may run while b's call is the innermost of rewritten code.
func (j *job) isOpaque(b *cfg.Block) bool {
	switch b.Exit {
	case cfg.Call:
		return j.leaky[j.Blocks[b.Callee].Func]
	case cfg.CallImport:
		return j.mayCallBack(b)
	}
	return true
}
