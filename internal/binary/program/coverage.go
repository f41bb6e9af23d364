package program

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// NoCounter stands where a counter is absent.
const NoCounter = int32(-1)

// CoverageMap relates counters to blocks. Most blocks have no counter; others imply that they ran.
type CoverageMap struct {
	// To is, by counter, the block that it counts or that its edge leads to; From is the block before, if there is only one.
	To, From []cfg.Node

	graph  *cfg.Graph
	before []cfg.Node // by node: its only predecessor
	after  []cfg.Node // by node: its only successor
}

// NewCoverageMap works the relation out.
func (p *Program) NewCoverageMap() *CoverageMap {
	none := func(n int) []cfg.Node { return slices.Repeat([]cfg.Node{cfg.NoNode}, n) }
	g := p.Graph
	c := &CoverageMap{To: none(int(p.Counters)), From: none(int(p.Counters)), graph: g, before: none(g.Blocks()), after: none(g.Blocks())}
	arrivals := make([]uint8, g.Blocks())
	for _, m := range p.Modules {
		for i := range m.Blocks {
			b, n := &m.Blocks[i], g.Node(m.Index, cfg.BlockID(i))
			for _, id := range b.Succs {
				to := g.Node(m.Index, id)
				if arrivals[to], c.before[to] = min(arrivals[to]+1, 2), n; arrivals[to] > 1 || m.Funcs[m.Blocks[id].Func].Entry == id {
					c.before[to] = cfg.NoNode
				}
				if len(b.Succs) == 1 {
					c.after[n] = to
				}
			}
		}
		for i, k := range m.Counters {
			counter := m.FirstCounter + uint32(i)
			c.To[counter] = g.Node(m.Index, k.To)
			if c.From[counter] = c.before[c.To[counter]]; k.From != cfg.NoBlock {
				c.From[counter] = g.Node(m.Index, k.From)
			}
		}
	}
	return c
}

// Visit calls enter with the blocks that a hit counter implies, as far as enter returns true. Calls are taken to return.
func (c *CoverageMap) Visit(counter abi.Counter, enter func(cfg.Node) bool) {
	for n := c.To[counter]; n != cfg.NoNode && enter(n); {
		if n = c.after[n]; n != cfg.NoNode && c.graph.Entry(n) == n {
			break // a tail call may have tripped
		}
	}
	for n := c.From[counter]; n != cfg.NoNode && enter(n); {
		n = c.before[n]
	}
}

// Witnesses returns, for each block, a counter among those hit that shows it ran, or NoCounter.
func (c *CoverageMap) Witnesses(hit []byte) []int32 {
	witnesses := slices.Repeat([]int32{NoCounter}, len(c.before))
	var counter int32
	enter := func(n cfg.Node) bool {
		fresh := witnesses[n] == NoCounter
		if fresh {
			witnesses[n] = counter
		}
		return fresh
	}
	for i, buckets := range hit {
		if counter = int32(i); buckets != 0 {
			c.Visit(abi.Counter(i), enter)
		}
	}
	return witnesses
}

// Own returns, for each block, the counter that lies in it or else the first that implies it, or NoCounter.
// A run that trips at the block's start counts that one, so that the way there is not lost.
func (c *CoverageMap) Own() []int32 {
	own := slices.Repeat([]int32{NoCounter}, len(c.before))
	for counter, to := range c.To {
		if to != cfg.NoNode && c.From[counter] == c.before[to] {
			own[to] = int32(counter)
		}
	}
	for counter, n := range c.From {
		for ; n != cfg.NoNode && own[n] == NoCounter && c.graph.Block(n).Exit == cfg.Branch; n = c.before[n] {
			own[n] = int32(counter)
		}
	}
	return own
}

// Obstacle is a branch that has run, but never toward Missed, from where a target is Distance away.
type Obstacle struct {
	Branch, Missed cfg.Node
	Distance       int32
}

// Obstacles lists them, nearest first.
func (p *Program) Obstacles(witnesses, distances []int32) []Obstacle {
	var obstacles []Obstacle
	for _, m := range p.Modules {
		for i := range m.Blocks {
			n := p.Graph.Node(m.Index, cfg.BlockID(i))
			if witnesses[n] == NoCounter || len(m.Blocks[i].Succs) < 2 {
				continue
			}
			best := Obstacle{Branch: n, Distance: cfg.Far}
			for _, id := range m.Blocks[i].Succs {
				if to := p.Graph.Node(m.Index, id); witnesses[to] == NoCounter && distances[to] < best.Distance {
					best.Missed, best.Distance = to, distances[to]
				}
			}
			if best.Distance < cfg.Far {
				obstacles = append(obstacles, best)
			}
		}
	}
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int { return int(a.Distance - b.Distance) })
	return obstacles
}
