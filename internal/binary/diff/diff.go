// Package diff finds the functions that differ between two builds, however their code and data have moved.
package diff

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Function is a function of one build.
type Function struct {
	Func cfg.FuncID `json:"-"`
	Addr cfg.Addr   `json:"addr"`
	Name string     `json:"name"`
}

// Change is a function of the new build that the old one has in another form.
type Change struct {
	Function
	OldAddr    cfg.Addr      `json:"old_addr"`
	BlockAddrs []cfg.Addr    `json:"blocks"`
	Blocks     []cfg.BlockID `json:"-"` // those that differ
	Detail
}

// Detail says how a function has changed.
type Detail struct {
	Signs  []Sign `json:"signs,omitempty"`
	Before []Line `json:"before,omitempty"`
	After  []Line `json:"after,omitempty"`
}

// Result is the difference.
type Result struct {
	Changed []Change   `json:"changed"` // those that look most like a fix first
	Added   []Function `json:"added"`
	Removed []Function `json:"removed"`
	// OldOf has the address of each paired function in the old build, by that in the new.
	OldOf map[cfg.Addr]cfg.Addr `json:"-"`
}

// Compare pairs the functions of two builds, and reports those whose partners differ or are missing.
func Compare(oldModule, newModule *program.Module) Result {
	p := pair(newBuild(oldModule), newBuild(newModule))
	data := newDataComparison(p)
	result := Result{Changed: []Change{}, Added: []Function{}, Removed: []Function{}, OldOf: map[cfg.Addr]cfg.Addr{}}
	for f, partner := range p.after.partner {
		current := cfg.FuncID(f)
		if partner == unpaired {
			result.Added = append(result.Added, p.after.describe(current))
			continue
		}
		result.OldOf[p.after.Funcs[f].Addr] = p.before.Funcs[partner].Addr
		if change, ok := p.changeOf(partner, current, data); ok {
			result.Changed = append(result.Changed, change)
		}
	}
	for f, partner := range p.before.partner {
		if partner == unpaired {
			result.Removed = append(result.Removed, p.before.describe(cfg.FuncID(f)))
		}
	}
	slices.SortStableFunc(result.Changed, func(a, b Change) int { return b.Rank() - a.Rank() })
	return result
}

func (b *build) describe(f cfg.FuncID) Function {
	return Function{f, b.Funcs[f].Addr, program.Demangled(b.Funcs[f].Name)}
}

func (p pairing) changeOf(old, current cfg.FuncID, data *dataComparison) (Change, bool) {
	c := Change{Function: p.after.describe(current), OldAddr: p.before.Funcs[old].Addr}
	if p.hasOtherCode(old, current) {
		c.Blocks = p.changedBlocks(p.after, current, p.before, old)
		was := p.changedBlocks(p.before, old, p.after, current)
		c.Signs = signsOf(stretch{p.before, old, was}, stretch{p.after, current, c.Blocks})
		c.Before, c.After = listBoth(stretch{p.before, old, was}, stretch{p.after, current, c.Blocks})
	} else {
		c.Blocks, c.Detail = data.changesIn(old, current)
	}
	for _, id := range c.Blocks {
		c.BlockAddrs = append(c.BlockAddrs, p.after.Blocks[id].Addr)
	}
	return c, len(c.Blocks) > 0
}

// exact is the print of a block with its registers, and with the functions that it names.
func (p pairing) exact(b *build, id cfg.BlockID) uint64 {
	print := b.prints[id].exact
	for _, callee := range b.prints[id].callees {
		print = mix(print, p.identity(b, callee))
	}
	return print
}

// hasOtherCode is false for two functions that differ only in their registers, or in the order of their blocks.
func (p pairing) hasOtherCode(old, current cfg.FuncID) bool {
	if p.before.shapes[old] == p.after.shapes[current] && len(only(p.after, current, p.before, old, p.exact)) == 0 {
		return false
	}
	was, isKnown := p.meaning(p.before, old)
	is, _ := p.meaning(p.after, current)
	return !isKnown || was != is
}

// only returns the blocks of f that have no equal in g, each block of g serving once.
func only(b *build, f cfg.FuncID, other *build, g cfg.FuncID, print func(*build, cfg.BlockID) uint64) []cfg.BlockID {
	available := map[uint64]int{}
	for _, id := range other.blocksOf(g) {
		available[print(other, id)]++
	}
	return slices.DeleteFunc(b.blocksOf(f), func(id cfg.BlockID) bool {
		available[print(b, id)]--
		return available[print(b, id)] >= 0
	})
}

// changedBlocks returns where f differs from its partner g. A change often gives the whole
// function other registers, so blocks that differ only in those are named only if nothing else does.
func (p pairing) changedBlocks(b *build, f cfg.FuncID, other *build, g cfg.FuncID) []cfg.BlockID {
	if essential := only(b, f, other, g, loose); len(essential) > 0 {
		return essential
	}
	if changed := only(b, f, other, g, p.exact); len(changed) > 0 {
		return changed
	}
	// Only edges differ, or blocks are gone: the change is where the two part.
	own, others := b.blocksOf(f), other.blocksOf(g)
	isSame := func(at int) bool {
		return b.prints[own[at]].exact == other.prints[others[at]].exact && b.edges(own[at]) == other.edges(others[at])
	}
	at := 0
	for at < min(len(own), len(others))-1 && isSame(at) {
		at++
	}
	return own[at:min(at+1, len(own))]
}
