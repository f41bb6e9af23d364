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
}

// Result is the difference.
type Result struct {
	Changed []Change   `json:"changed"`
	Added   []Function `json:"added"`
	Removed []Function `json:"removed"`
}

const unpaired cfg.FuncID = -1

const (
	// maxRounds bounds the pairing, in which one pair may lead to the next. Real builds need a few dozen.
	maxRounds = 512
	// window is how many old functions, after the last that was paired, are tried for a new one.
	window = 64
	// minLikeness is the share of blocks below which two functions are unrelated, unless nothing else fits.
	minLikeness = 0.3
	// identical is the score of two functions of one shape. It beats any likeness.
	identical = 2
)

// Compare pairs the functions of two builds, and reports those whose partners differ or are missing.
func Compare(oldModule, newModule *program.Module) Result {
	before := newBuild(oldModule)
	after := newBuild(newModule)
	p := pairing{before, after}
	p.byKey(func(b *build, f cfg.FuncID) any { return b.Funcs[f].Name }, "")
	p.byKey(func(b *build, f cfg.FuncID) any { return b.shapes[f] }, nil)
	for range maxRounds {
		progress := p.byCalls() || p.byOrder(true) || p.byOrder(false)
		if !progress {
			break
		}
	}
	result := Result{Changed: []Change{}, Added: []Function{}, Removed: []Function{}}
	for f, partner := range after.partner {
		id := cfg.FuncID(f)
		if partner == unpaired {
			result.Added = append(result.Added, after.describe(id))
		} else if blocks := p.changedBlocks(partner, id); len(blocks) > 0 {
			change := Change{Function: after.describe(id), OldAddr: before.Funcs[partner].Addr, Blocks: blocks}
			for _, b := range blocks {
				change.BlockAddrs = append(change.BlockAddrs, after.Blocks[b].Addr)
			}
			result.Changed = append(result.Changed, change)
		}
	}
	for f, partner := range before.partner {
		if partner == unpaired {
			result.Removed = append(result.Removed, before.describe(cfg.FuncID(f)))
		}
	}
	return result
}

func (b *build) describe(f cfg.FuncID) Function {
	return Function{f, b.Funcs[f].Addr, program.Demangled(b.Funcs[f].Name)}
}

type pairing struct{ before, after *build }

func (p pairing) pair(old, current cfg.FuncID) bool {
	if p.before.partner[old] != unpaired || p.after.partner[current] != unpaired {
		return false
	}
	p.before.partner[old] = current
	p.after.partner[current] = old
	return true
}

// byKey pairs the functions whose key is the only one of its kind in each build.
func (p pairing) byKey(key func(*build, cfg.FuncID) any, none any) {
	groups := map[any]*[2][]cfg.FuncID{}
	for side, b := range []*build{p.before, p.after} {
		for f := range cfg.FuncID(len(b.Funcs)) {
			if k := key(b, f); k != none && b.partner[f] == unpaired {
				if groups[k] == nil {
					groups[k] = &[2][]cfg.FuncID{}
				}
				groups[k][side] = append(groups[k][side], f)
			}
		}
	}
	for _, g := range groups {
		if len(g[0]) == 1 && len(g[1]) == 1 {
			p.pair(g[0][0], g[1][0])
		}
	}
}

// byCalls pairs what two partners of the same shape call in the same place.
func (p pairing) byCalls() (progress bool) {
	for f, old := range p.after.partner {
		if old == unpaired || p.before.shapes[old] != p.after.shapes[f] {
			continue
		}
		was, is := p.before.callees[old], p.after.callees[f]
		if len(was) != len(is) {
			continue
		}
		for i := range is {
			progress = p.pair(was[i], is[i]) || progress
		}
	}
	return progress
}

// byOrder pairs functions that lie between the same paired neighbours: those of one shape, or else the most alike.
func (p pairing) byOrder(sameShape bool) (progress bool) {
	next := cfg.FuncID(0)
	for f := range cfg.FuncID(len(p.after.Funcs)) {
		if old := p.after.partner[f]; old != unpaired {
			next = old + 1
			continue
		}
		if best := p.bestFrom(next, f, sameShape); best != unpaired {
			progress = p.pair(best, f)
			next = best + 1
		}
	}
	return progress
}

// bestFrom returns the partner for f among the old functions from first up to the next that is paired.
func (p pairing) bestFrom(first, f cfg.FuncID, sameShape bool) cfg.FuncID {
	best, bestScore := unpaired, 0.0
	alone := !p.before.isFree(first+1) && !p.after.isFree(f+1)
	for old := first; old < first+window && p.before.isFree(old); old++ {
		score := float64(identical)
		if p.before.shapes[old] != p.after.shapes[f] {
			if sameShape || p.before.Funcs[old].Name != p.after.Funcs[f].Name {
				continue
			}
			score = p.likeness(old, f)
		}
		if (score >= minLikeness || alone) && (best == unpaired || score > bestScore) {
			best, bestScore = old, score
		}
	}
	return best
}

// isFree reports whether there is such a function, and it has no partner yet.
func (b *build) isFree(f cfg.FuncID) bool { return int(f) < len(b.Funcs) && b.partner[f] == unpaired }

// likeness is the share of blocks that two functions have in common, whatever registers they use.
func (p pairing) likeness(old, current cfg.FuncID) float64 {
	total := len(p.before.blocksOf(old)) + len(p.after.blocksOf(current))
	added := only(p.after, current, p.before, old, loose)
	removed := only(p.before, old, p.after, current, loose)
	return 1 - float64(len(added)+len(removed))/float64(total)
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

// changedBlocks returns where a function differs from its partner. A change often gives the whole
// function other registers, so blocks that differ only in those are named only if nothing else does.
func (p pairing) changedBlocks(old, current cfg.FuncID) []cfg.BlockID {
	exact := func(b *build, id cfg.BlockID) uint64 {
		print := b.prints[id].exact
		for _, callee := range b.prints[id].callees {
			// Functions of one shape are as good as each other, since they cannot be paired for sure.
			if b == p.after && b.partner[callee] != unpaired {
				print = mix(print, p.before.shapes[b.partner[callee]])
			} else {
				print = mix(print, b.shapes[callee])
			}
		}
		return print
	}
	changed := only(p.after, current, p.before, old, exact)
	if len(changed) == 0 && p.before.shapes[old] == p.after.shapes[current] {
		return nil
	}
	if essential := only(p.after, current, p.before, old, loose); len(essential) > 0 {
		return essential
	}
	if len(changed) > 0 {
		return changed
	}
	// Only edges differ, or blocks are gone: the change is where the two part.
	was := p.before.blocksOf(old)
	is := p.after.blocksOf(current)
	at := 0
	for at < min(len(was), len(is))-1 && p.isSameBlock(was[at], is[at]) {
		at++
	}
	return is[at:min(at+1, len(is))]
}

func (p pairing) isSameBlock(old, current cfg.BlockID) bool {
	return p.before.prints[old].exact == p.after.prints[current].exact && p.before.edges(old) == p.after.edges(current)
}
