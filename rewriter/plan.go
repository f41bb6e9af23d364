package rewriter

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// plan says which probes go where.
type plan struct {
	counters  []blockCounters
	cases     map[edge]int32 // the counters of switches' edges
	leaky     []bool         // by function: a call of it may end in code that was not rewritten
	exported  map[cfg.FuncID]bool
	jumpSlots map[cfg.BlockID]int
	gates     map[cfg.FuncID]uint64 // the slots through which the module calls its own functions
}

type edge struct{ from, to cfg.BlockID }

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
// choice needs no counter, because no run stops inside it unless it crashes, so its edges tell its count.
func (j *job) planCounters() error {
	arrivals := j.countArrivals()
	chooses := j.findChoices()
	forced := j.findOtherArrivals(chooses)
	wanted := slices.Clone(forced)
	j.counters = slices.Repeat([]blockCounters{{none, [2]int32{none, none}}}, len(j.Blocks))
	sole := func(from *cfg.Block, to cfg.BlockID) bool {
		return arrivals[to] == 1 && !forced[to] && j.Blocks[to].Func == from.Func
	}
	for i := range j.Blocks {
		if b := &j.Blocks[i]; chooses[i] {
			for _, to := range b.Succs {
				wanted[to] = wanted[to] || sole(b, to)
			}
		}
	}
	j.cases = map[edge]int32{}
	j.jumpSlots = map[cfg.BlockID]int{}
	for i := range j.Blocks {
		id, b := cfg.BlockID(i), &j.Blocks[i]
		switch {
		case !j.isCopied(b.Func):
			continue
		case chooses[i]:
			for k, to := range b.Succs {
				if !sole(b, to) {
					j.countEdge(id, k)
				}
			}
		case wanted[i]:
			j.counters[i].own = j.addCounter(cfg.NoBlock, id)
		}
		if b.Exit == cfg.JumpIndirect || b.Exit == cfg.JumpComputed {
			j.jumpSlots[id] = len(j.Funcs) + len(j.jumpSlots)
		}
	}
	j.exported = map[cfg.FuncID]bool{}
	for _, id := range j.Exports {
		j.exported[j.Blocks[id].Func] = true
	}
	j.findLeaky()
	j.findGates()
	return nil
}

func (j *job) addCounter(from, to cfg.BlockID) int32 {
	j.meta.Counters = append(j.meta.Counters, stored.Counter{From: from, To: to})
	return int32(len(j.meta.Counters) - 1)
}

// countEdge gives a counter to the k-th edge out of a block.
func (j *job) countEdge(from cfg.BlockID, k int) {
	to := j.Blocks[from].Succs[k]
	if j.Blocks[from].Exit == cfg.Switch {
		j.cases[edge{from, to}] = j.addCounter(from, to)
	} else {
		j.counters[from].edges[k] = j.addCounter(from, to)
	}
}

func (j *job) countArrivals() []int32 {
	arrivals := make([]int32, len(j.Blocks))
	for i := range j.Blocks {
		for _, to := range j.Blocks[i].Succs {
			arrivals[to]++
		}
	}
	return arrivals
}

// findChoices marks the blocks whose edges are each counted: branches, and most switches.
func (j *job) findChoices() []bool {
	chooses := make([]bool, len(j.Blocks))
	for i := range j.Blocks {
		chooses[i] = j.Blocks[i].Exit == cfg.Branch
	}
	for f := range j.Details {
		for _, t := range j.ownTables(cfg.FuncID(f)) {
			if t.Jump != cfg.NoBlock {
				chooses[t.Jump] = j.isCopied(cfg.FuncID(f)) && j.staysInFunction(t.Jump)
			}
		}
	}
	return chooses
}

func (j *job) staysInFunction(id cfg.BlockID) bool {
	b := &j.Blocks[id]
	leaves := func(to cfg.BlockID) bool { return j.Blocks[to].Func != b.Func }
	return len(b.Succs) > 0 && !slices.ContainsFunc(b.Succs, leaves)
}

// ownTables returns the tables that only one jump reads. The others, as a threaded interpreter
// has them, would need a counter for each pair of cases, so their cases are counted as blocks.
func (j *job) ownTables(f cfg.FuncID) []*lift.Table {
	tables := j.Details[f].Tables
	if len(tables) < 2 {
		return tables
	}
	readers := map[uint64]int{}
	for _, t := range tables {
		readers[t.Addr]++
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t *lift.Table) bool { return readers[t.Addr] > 1 })
}

// findOtherArrivals marks the blocks that control reaches other than by a counted choice or a jump.
func (j *job) findOtherArrivals(chooses []bool) []bool {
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
			forced[to] = forced[to] || b.Exit == cfg.Switch && !chooses[i]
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
