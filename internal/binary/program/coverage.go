package program

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// NoCounter stands where a counter is absent.
const NoCounter = int32(-1)

// CoverageMap relates counters to blocks. Most blocks have no counter; others imply that they ran.
type CoverageMap struct {
	// To is, by counter, the block that it counts or that its edge leads to.
	// From is the block before, if there is only one.
	To, From []cfg.Node

	graph  *cfg.Graph
	before []cfg.Node // by node: its only predecessor
	after  []cfg.Node // by node: its only successor
}

// NewCoverageMap works the relation out.
func (p *Program) NewCoverageMap() *CoverageMap {
	none := func(n int) []cfg.Node { return slices.Repeat([]cfg.Node{cfg.NoNode}, n) }
	counters, blocks := int(p.Counters), p.Graph.Blocks()
	c := &CoverageMap{To: none(counters), From: none(counters), graph: p.Graph, before: none(blocks), after: none(blocks)}
	for _, m := range p.Modules {
		c.linkBlocks(m)
		c.linkCounters(m)
	}
	return c
}

func (c *CoverageMap) linkBlocks(m *Module) {
	hasPredecessor := make([]bool, len(m.Blocks))
	for i := range m.Blocks {
		b, n := &m.Blocks[i], c.graph.Node(m.Index, cfg.BlockID(i))
		for _, id := range b.Succs {
			to := c.graph.Node(m.Index, id)
			c.before[to] = n
			if hasPredecessor[id] || m.Funcs[m.Blocks[id].Func].Entry == id {
				c.before[to] = cfg.NoNode
			}
			hasPredecessor[id] = true
			if len(b.Succs) == 1 {
				c.after[n] = to
			}
		}
	}
}

func (c *CoverageMap) linkCounters(m *Module) {
	for i, k := range m.Counters {
		counter := m.FirstCounter + uint32(i)
		c.To[counter] = c.graph.Node(m.Index, k.To)
		if k.From == cfg.NoBlock {
			c.From[counter] = c.before[c.To[counter]]
		} else {
			c.From[counter] = c.graph.Node(m.Index, k.From)
		}
	}
}

// Visit calls enter with the blocks that a hit counter implies, as far as enter returns true. Calls are taken to return.
func (c *CoverageMap) Visit(counter abi.Counter, enter func(cfg.Node) bool) {
	for n := c.To[counter]; n != cfg.NoNode && enter(n); {
		n = c.after[n]
		if n != cfg.NoNode && c.graph.Entry(n) == n {
			break // a tail call may have tripped
		}
	}
	for n := c.From[counter]; n != cfg.NoNode && enter(n); {
		n = c.before[n]
	}
}

// Evidence returns, for each block, a counter among those hit that shows it ran, or NoCounter.
func (c *CoverageMap) Evidence(hit []byte) []int32 {
	evidence := slices.Repeat([]int32{NoCounter}, len(c.before))
	var counter int32
	enter := func(n cfg.Node) bool {
		fresh := evidence[n] == NoCounter
		if fresh {
			evidence[n] = counter
		}
		return fresh
	}
	for i, buckets := range hit {
		if buckets != 0 {
			counter = int32(i)
			c.Visit(abi.Counter(i), enter)
		}
	}
	return evidence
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

// Untaken returns, for each branch that some hits show to have gone one way, the ways that they do not show.
func (c *CoverageMap) Untaken(hit []byte) map[cfg.Node][]cfg.Node {
	evidence, untaken := c.Evidence(hit), map[cfg.Node][]cfg.Node{}
	for counter, from := range c.From {
		if to := c.To[counter]; hit[counter] == 0 && from != cfg.NoNode && evidence[from] != NoCounter && evidence[to] != NoCounter {
			untaken[from] = append(untaken[from], to) // it has run, but by another way
		}
	}
	for module, m := range c.graph.Modules {
		for id := range cfg.BlockID(len(m.Blocks)) {
			n, succs := c.graph.Node(module, id), m.Blocks[id].Succs
			if evidence[n] == NoCounter {
				continue
			}
			for _, succ := range succs {
				if to := c.graph.Node(module, succ); evidence[to] == NoCounter && len(succs) > 1 {
					untaken[n] = append(untaken[n], to)
				}
			}
			if len(untaken[n]) >= len(succs) {
				delete(untaken, n)
			}
		}
	}
	return untaken
}

// Obstacle is a branch that has run, but never toward Missed, from where a target is Distance away.
type Obstacle struct {
	Branch, Missed cfg.Node
	Distance       int32
}

// Obstacles lists them, nearest first, given the Evidence and the distances of each block.
func (p *Program) Obstacles(evidence, distances []int32) []Obstacle {
	var obstacles []Obstacle
	for _, m := range p.Modules {
		for i := range m.Blocks {
			n := p.Graph.Node(m.Index, cfg.BlockID(i))
			if evidence[n] == NoCounter || len(m.Blocks[i].Succs) < 2 {
				continue
			}
			best := Obstacle{Branch: n, Distance: cfg.Far}
			for _, id := range m.Blocks[i].Succs {
				if to := p.Graph.Node(m.Index, id); evidence[to] == NoCounter && distances[to] < best.Distance {
					best.Missed, best.Distance = to, distances[to]
				}
			}
			if best.Distance < cfg.Far {
				obstacles = append(obstacles, best)
			}
		}
	}
	SortObstacles(obstacles)
	return obstacles
}

// SortObstacles puts the nearest first, and keeps the order of those that are equally near.
func SortObstacles(obstacles []Obstacle) {
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int { return cmp.Compare(a.Distance, b.Distance) })
}
