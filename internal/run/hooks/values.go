package hooks

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// AddValueHooks makes coverage of the values that are compared in some functions, given by their entries.
func (c *Comparisons) AddValueHooks(set Set, functions []cfg.Node) {
	const enough = 128 // more would crowd the value counters
	count := 0
	for _, entry := range functions {
		m, block := c.program.Locate(entry)
		for end := m.Funcs[m.Blocks[block].Func].End; block < end && count < enough; block++ {
			n := c.program.Graph.Node(m.Index, block)
			for _, id := range c.In(n) {
				if hook := c.all[id].Hook; hook.Kind == abi.HookCompare && c.all[id].Kind == Compared {
					hook.Kind = abi.HookValue
					set.Add(n, hook)
					count++
				}
			}
		}
	}
}
