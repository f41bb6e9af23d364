package diff

import (
	"hash/maphash"

	"github.com/sieverw/sieverw/cfg"
)

// This file prints a function by what it computes, whichever registers hold that, and in whichever order its blocks lie.
// Where it cannot tell, as with a register that may or may not be an argument, two functions come out different.

// origins is the set of places at which a register may have got its value, as a Bloom filter. Unions need no order.
type origins [4]uint64

func originOf(print uint64) (o origins) {
	for i := range o {
		o[i] = 1 << (print >> (8 * i) % 64)
	}
	return o
}

// arrival is what is known of a register at the start of a block.
type arrival struct {
	origins
	use
}

func (a *arrival) add(other arrival) (grew bool) {
	before := *a
	for i := range a.origins {
		a.origins[i] |= other.origins[i]
	}
	a.use |= other.use
	return *a != before
}

type arrivals [registerCount]arrival

// meaning returns that print. It reports false for a function with an instruction that it does not know.
func (p pairing) meaning(b *build, f cfg.FuncID) (uint64, bool) {
	first, end := b.Funcs[f].Entry, b.Funcs[f].End
	machines := make([]machine, end-first)
	for i := range machines {
		machines[i] = machine{pairing: p, build: b}
		if !machines[i].run(first+cfg.BlockID(i), nil) {
			return 0, false
		}
	}
	starts := b.flow(f, machines)
	prints := make([]uint64, len(machines))
	for i := range machines {
		if starts[i] != nil {
			machines[i].run(first+cfg.BlockID(i), starts[i])
		}
		prints[i] = machines[i].effects
	}
	return b.printGraph(f, prints, machines), true
}

// flow carries the registers through a function, given what each block does by itself. A block that is never entered has nil.
func (b *build) flow(f cfg.FuncID, machines []machine) []*arrivals {
	first := b.Funcs[f].Entry
	starts := make([]*arrivals, len(machines))
	starts[0] = atEntry()
	for work := []cfg.BlockID{first}; len(work) > 0; work = work[1:] {
		block := &b.Blocks[work[0]]
		left := machines[work[0]-first].leaves(starts[work[0]-first])
		for _, to := range append([]cfg.BlockID{block.Pad}, block.Succs...) {
			if to == cfg.NoBlock || b.Blocks[to].Func != f {
				continue
			}
			grew := starts[to-first] == nil
			if grew {
				starts[to-first] = &arrivals{}
			}
			for r := range left {
				grew = starts[to-first][r].add(left[r]) || grew
			}
			if grew {
				work = append(work, to)
			}
		}
	}
	return starts
}

// printGraph mixes each block's print with those of the blocks after it, again and again, and sums them up.
func (b *build) printGraph(f cfg.FuncID, prints []uint64, machines []machine) uint64 {
	const rounds, maxHops = 8, 8
	first := b.Funcs[f].Entry
	isIdle := func(i int) bool { return machines[i].effects == 0 && len(machines[i].next) == 1 }
	past := func(id cfg.BlockID) int {
		for hops := 0; hops < maxHops && isIdle(int(id-first)); hops++ {
			id = machines[id-first].next[0]
		}
		return int(id - first)
	}
	for range rounds {
		mixed := make([]uint64, len(prints))
		for i := range prints {
			mixed[i] = prints[i]
			for _, to := range machines[i].next {
				mixed[i] = mix(mixed[i], prints[past(to)])
			}
		}
		prints = mixed
	}
	sum := maphash.Comparable(seed, prints[past(first)])
	for i, print := range prints {
		if !isIdle(i) {
			sum += print
		}
	}
	return sum
}
