package diff

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
)

const unpaired cfg.FuncID = -1

const (
	// maxRounds bounds the pairing, in which one pair may lead to the next. Real builds need a few dozen.
	maxRounds = 512
	// window is how many old functions, after the last that was paired, are tried for a new one.
	window = 64
	// Two functions that are less alike than minLikeness are unrelated, unless nothing else fits.
	// With no tie between them but their code, they need strongLikeness.
	minLikeness, strongLikeness = 0.3, 0.45
	// identical is the score of two functions of one shape. It beats any likeness.
	identical = 2
	// maxTrials is the most pairs that are tried among functions that share a tie, and maxLastTrials among all that are left.
	maxTrials, maxLastTrials = 1 << 10, 1 << 18
)

type pairing struct {
	before, after *build
	scores        map[couple]float64
}

type couple struct{ old, current cfg.FuncID }

// pair gives each function its partner, by the surest signs first.
func pair(before, after *build) pairing {
	p := pairing{before, after, map[couple]float64{}}
	p.byKey(func(b *build, f cfg.FuncID) any { return b.Funcs[f].Name }, "")
	p.byKey(func(b *build, f cfg.FuncID) any { return b.Funcs[f].Entry == b.Main }, false)
	p.byKey(func(b *build, f cfg.FuncID) any { return b.deepShapes[f] }, nil)
	p.byKey(func(b *build, f cfg.FuncID) any { return b.shapes[f] }, nil)
	for range maxRounds {
		progress := p.byCalls() || p.byTies(identical) || p.byOrder(true) || p.byTies(minLikeness) || p.byOrder(false) || p.byCodeAlone()
		if !progress {
			break
		}
	}
	return p
}

// identity is the same for partners. Functions of one shape are as good as each other, since they cannot be paired for sure.
func (p pairing) identity(b *build, f cfg.FuncID) uint64 {
	if b == p.after && b.partner[f] != unpaired {
		return p.before.deepShapes[b.partner[f]]
	}
	return b.deepShapes[f]
}

func (p pairing) join(old, current cfg.FuncID) bool {
	if p.before.partner[old] != unpaired || p.after.partner[current] != unpaired {
		return false
	}
	p.before.partner[old] = current
	p.after.partner[current] = old
	return true
}

// group has some functions of the old build, and some of the new.
type group [2][]cfg.FuncID

// groupsBy sorts the functions that have no partner by their keys.
func groupsBy[K comparable](p pairing, keys func(*build, cfg.FuncID) []K) map[K]group {
	groups := map[K]group{}
	for side, b := range []*build{p.before, p.after} {
		for f := range cfg.FuncID(len(b.Funcs)) {
			if b.partner[f] != unpaired {
				continue
			}
			for _, key := range keys(b, f) {
				if g := groups[key]; len(g[side]) == 0 || g[side][len(g[side])-1] != f {
					g[side] = append(g[side], f)
					groups[key] = g
				}
			}
		}
	}
	return groups
}

// byKey pairs the functions whose key is the only one of its kind in each build.
func (p pairing) byKey(key func(*build, cfg.FuncID) any, none any) {
	for k, g := range groupsBy(p, func(b *build, f cfg.FuncID) []any { return []any{key(b, f)} }) {
		if k != none && len(g[0]) == 1 && len(g[1]) == 1 {
			p.join(g[0][0], g[1][0])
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
			progress = p.join(was[i], is[i]) || progress
		}
	}
	return progress
}

// byTies pairs functions that share a tie and have at least some score. Two that share several, with no rival, need none.
func (p pairing) byTies(least float64) bool {
	const sure, forTie = 2, 0.1
	shared, alone := map[couple]int{}, map[couple]int{}
	for _, g := range groupsBy(p, p.tiesOf) {
		for _, c := range g.couples(maxTrials) {
			shared[c]++
			if len(g[0]) == 1 && len(g[1]) == 1 {
				alone[c]++
			}
		}
	}
	offers := map[couple]float64{}
	for c, ties := range shared {
		if score := p.score(c); score >= least || least < identical && score >= 0 && alone[c] >= sure {
			offers[c] = score + forTie*float64(ties+alone[c])
		}
	}
	return p.joinBest(offers)
}

// byCodeAlone pairs what is left, wherever it lies.
func (p pairing) byCodeAlone() bool {
	offers := map[couple]float64{}
	left := groupsBy(p, func(*build, cfg.FuncID) []bool { return []bool{true} })[true]
	for _, c := range left.couples(maxLastTrials) {
		if score := p.score(c); score >= strongLikeness {
			offers[c] = score
		}
	}
	return p.joinBest(offers)
}

// couples returns every way to pair two of them, or none if there are more than most.
func (g group) couples(most int) (all []couple) {
	if len(g[0])*len(g[1]) > most {
		return nil
	}
	for _, old := range g[0] {
		for _, current := range g[1] {
			all = append(all, couple{old, current})
		}
	}
	return all
}

func (p pairing) joinBest(offers map[couple]float64) (progress bool) {
	var all []couple
	for c := range offers {
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b couple) int {
		return cmp.Or(cmp.Compare(offers[b], offers[a]), cmp.Compare(a.current, b.current), cmp.Compare(a.old, b.old))
	})
	for _, c := range all {
		progress = p.join(c.old, c.current) || progress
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
			progress = p.join(best, f)
			next = best + 1
		}
	}
	return progress
}

// bestFrom returns the partner for f among the old functions from first up to the next that is paired.
func (p pairing) bestFrom(first, f cfg.FuncID, sameShape bool) cfg.FuncID {
	best, bestScore := unpaired, -1.0
	alone := !p.before.isFree(first+1) && !p.after.isFree(f+1)
	for old := first; old < first+window && p.before.isFree(old); old++ {
		if sameShape && p.before.shapes[old] != p.after.shapes[f] {
			continue
		}
		if score := p.score(couple{old, f}); (score >= minLikeness || alone) && score > bestScore {
			best, bestScore = old, score
		}
	}
	return best
}

// isFree reports whether there is such a function, and it has no partner yet.
func (b *build) isFree(f cfg.FuncID) bool { return int(f) < len(b.Funcs) && b.partner[f] == unpaired }

// score is identical, or -1 for two functions with different names, or else how alike their blocks and instructions are.
func (p pairing) score(c couple) float64 {
	was, is := p.before.Funcs[c.old].Name, p.after.Funcs[c.current].Name
	switch {
	case p.before.shapes[c.old] == p.after.shapes[c.current]:
		return identical
	case was != is && was != "" && is != "":
		return -1
	}
	score, isKnown := p.scores[c]
	if !isKnown {
		old, current := p.before.bagOf(c.old), p.after.bagOf(c.current)
		score = (shareInCommon(old.blocks, current.blocks) + shareInCommon(old.instructions, current.instructions)) / 2
		p.scores[c] = score
	}
	return score
}

// shareInCommon takes two sorted lists.
func shareInCommon(a, b []uint64) float64 {
	total, common := len(a)+len(b), 0
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, common = a[1:], b[1:], common+1
		}
	}
	return float64(2*common) / float64(max(total, 1))
}
