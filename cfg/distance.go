package cfg

import "slices"

// Far is the distance of a node from which there is no way.
const Far = int32(1 << 30)

// Unresolved is what an unresolved call adds to a distance: more than most known ways are long.
const Unresolved = int32(64)

// Distances gives, for each node, the fewest choices on a way from it to a target.
// A branch counts once; a switch or an unresolved call, which have many ways out, count more.
// hints gives more blocks that count as coming just before a node, such as those that load a function's address.
func (a *Analysis) Distances(hints map[Node][]Node) []int32 {
	return a.graph.Measure(a.targets, a.view, hints).Distances
}

// Ruler keeps distances in step with a graph.
type Ruler struct {
	// Distances is as Analysis.Distances gives them.
	Distances []int32

	graph    *Graph
	view     View
	hints    map[Node][]Node
	isHinted []bool
	read     int      // how many of the graph's changes it has taken in
	levels   [][]Node // by distance: the nodes whose predecessors are still to be measured
}

// Measure returns the distances to some targets, with no need of an analysis. The hints must not change later.
func (g *Graph) Measure(targets []Target, view View, hints map[Node][]Node) *Ruler {
	r := &Ruler{
		Distances: slices.Repeat([]int32{Far}, g.size),
		graph:     g, view: view, hints: hints, isHinted: make([]bool, g.size), read: len(g.observed.changes),
	}
	for n := range hints {
		r.isHinted[n] = true
	}
	for _, t := range targets {
		r.lower(t.Node, 0)
	}
	r.spread(func(Node) {})
	return r
}

// Update takes in the edges that the graph has observed since, and returns the nodes that they bring nearer.
func (r *Ruler) Update() (nearer []Node) {
	changes := r.graph.observed.changes[r.read:]
	r.read += len(changes)
	for _, c := range changes {
		if c.site != NoNode && r.Distances[c.callee] < Far {
			r.relax([]Node{c.site}, r.Distances[c.callee])
		}
	}
	r.spread(func(n Node) { nearer = append(nearer, n) })
	return nearer
}

func (r *Ruler) spread(settled func(Node)) {
	for level := int32(0); int(level) < len(r.levels); level++ {
		for i := 0; i < len(r.levels[level]); i++ {
			n := r.levels[level][i]
			if r.Distances[n] != level {
				continue
			}
			settled(n)
			for _, list := range r.graph.predecessorsOf(n) {
				r.relax(list, level)
			}
			if r.isHinted[n] {
				r.relax(r.hints[n], level)
			}
		}
		r.levels[level] = nil
	}
	r.levels = nil
}

// relax takes nodes that come just before one at some distance.
func (r *Ruler) relax(nodes []Node, distance int32) {
	for _, n := range nodes {
		if r.Distances[n] > distance && (!r.graph.isPool(n) || r.view == SoundView) {
			r.lower(n, distance+r.graph.choices(n))
		}
	}
}

func (r *Ruler) lower(n Node, distance int32) {
	if distance >= r.Distances[n] {
		return
	}
	r.Distances[n] = distance
	for int(distance) >= len(r.levels) {
		r.levels = append(r.levels, nil)
	}
	r.levels[distance] = append(r.levels[distance], n)
}

func (g *Graph) choices(n Node) int32 {
	switch ways := len(g.flow.of(n)); {
	case g.isPool(n):
		return Unresolved
	case ways > 2:
		return 2
	case ways == 2:
		return 1
	}
	return 0
}
