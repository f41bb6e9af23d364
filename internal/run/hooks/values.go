package hooks

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/compare"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/trampolines"
)

// More hooks than these would crowd the value counters.
const maxValueHooks, maxAccessHooks = 128, 32

// Around returns the blocks of the function that holds a place, from the place on outward. What follows it counts as nearer.
func (c *Comparisons) Around(p target.Place) []cfg.Node {
	const backward = 3
	m, id := c.program.Locate(p.Node)
	f := &m.Funcs[m.Blocks[id].Func]
	var blocks []cfg.Node
	for id := f.Entry; id < f.End; id++ {
		blocks = append(blocks, c.program.Graph.Node(m.Index, id))
	}
	distance := func(n cfg.Node) cfg.Node { return max(n-p.Node, backward*(p.Node-n)) }
	slices.SortStableFunc(blocks, func(a, b cfg.Node) int { return cmp.Compare(distance(a), distance(b)) })
	return blocks
}

// AddValueHooks makes coverage of what may break the code around some places: the values that it compares, divides by and
// uses as indexes and sizes, how often it loops, how deep the stack is, and how near it comes to the end of a heap block.
func (c *Comparisons) AddValueHooks(set Set, places []target.Place) {
	values, accesses, done := 0, 0, map[cfg.Node]bool{}
	for i, p := range places {
		set.Add(p.Node, Hook{Addr: uint64(p.Addr), Kind: abi.HookDepth, ID: uint32(i)})
		for _, n := range c.Around(p) {
			if done[n] || values*len(places) >= maxValueHooks*(i+1) { // each place gets its part
				continue
			}
			done[n] = true
			values += c.addValues(set, n)
			if c.program.HeapChecks() && accesses < maxAccessHooks {
				accesses += c.addAccesses(set, n, accesses)
			}
		}
	}
}

func (c *Comparisons) addValues(set Set, n cfg.Node) (count int) {
	for _, id := range c.In(n) {
		if hook := c.all[id].Hook; hook.Kind == abi.HookCompare && c.all[id].Kind.Strains() {
			hook.Kind = abi.HookValue
			set.Add(n, hook)
			count++
		}
	}
	return count
}

func (c *Comparisons) addAccesses(set Set, n cfg.Node, earlier int) int {
	const firstID, addressSize = 1 << 24, 8 // the ids of comparisons lie below
	m, id := c.program.Locate(n)
	sites := compare.Accesses(m.Instructions(id, nil))
	for i, site := range sites {
		address := trampolines.Argument{Operand: site.A.At, Size: addressSize, Address: true}
		set.Add(n, Hook{Addr: site.Addr, Kind: abi.HookAccess, ID: uint32(firstID + earlier + i), A: address})
	}
	return len(sites)
}
