package cfg

// Step is an edge on a way to a target.
type Step struct {
	From, To Node
	Distance int32 // of To, as a Ruler gives it
}

// Approach walks back from some targets along the known edges and some hints, the nearest first, at a cost in proportion
// to how far it gets. visit sees each edge between blocks, and says whether to go on from its From, and whether to end.
func (g *Graph) Approach(targets []Target, hints map[Node][]Node, visit func(Step) (goesOn, ends bool)) {
	type place struct{ node, block Node } // block is the last one that the walk has passed
	var levels [][]place
	seen := map[Node]bool{}
	add := func(p place, distance int32) {
		for int(distance) >= len(levels) {
			levels = append(levels, nil)
		}
		levels[distance] = append(levels[distance], p)
	}
	for _, t := range targets {
		add(place{t.Node, t.Node}, 0)
	}
	for level := int32(0); int(level) < len(levels); level++ {
		for i := 0; i < len(levels[level]); i++ {
			p := levels[level][i]
			if seen[p.node] {
				continue
			}
			seen[p.node] = true
			lists := g.predecessorsOf(p.node)
			for _, list := range [][]Node{lists[0], lists[1], hints[p.node]} {
				for _, before := range list {
					if g.isPool(before) {
						continue
					}
					if before >= g.startup {
						add(place{before, p.block}, level+g.choices(before))
						continue
					}
					goesOn, ends := visit(Step{before, p.block, level})
					if ends {
						return
					}
					if goesOn {
						add(place{before, before}, level+g.choices(before))
					}
				}
			}
		}
	}
}
