package rewriter

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
)

// An edge that a jump takes, to a block that other edges lead to as well, has no place for its counter on either side.
// One such edge into each block may have a lead-in: its counter lies just before the block. The others pay a second jump.

// routes says how each block of the function in hand is approached. Its slices count from the function's entry.
type routes struct {
	leadIns []leadIn
	loops   map[edge]bool // the edges that close a loop
	visits  []visit
}

type leadIn struct {
	from    cfg.BlockID
	label   asm.Label
	counter int32
	claim   claim
}

// claim ranks the edges that want a lead-in by how often they are likely taken.
type claim uint8

const (
	noClaim claim = iota
	goesOn
	goesBack
	closesLoop
)

type visit uint8

const (
	unvisited visit = iota
	onPath
	finished
)

// loopAlignment is what compilers give to a loop.
const loopAlignment = 16

func (e *emitter) planRoutes() {
	r, blocks := &e.routes, int(e.f.End-e.f.Entry)
	r.leadIns = append(r.leadIns[:0], make([]leadIn, blocks)...)
	r.visits = append(r.visits[:0], make([]visit, blocks)...)
	r.loops = map[edge]bool{}
	for id := e.f.Entry; id < e.f.End; id++ {
		e.findLoops(id)
	}
	for id := e.f.Entry; id < e.f.End; id++ {
		switch b := &e.Blocks[id]; b.Exit {
		case cfg.Branch:
			e.claimLeadIn(edge{id, b.Succs[0]}, e.counters[id].edges[0])
		case cfg.Switch:
			for _, to := range b.Succs {
				if counter, counted := e.cases[edge{id, to}]; counted {
					e.claimLeadIn(edge{id, to}, counter)
				}
			}
		}
	}
}

// findLoops searches depth first from a block, and notes the edges that lead back onto the path.
func (e *emitter) findLoops(root cfg.BlockID) {
	type step struct {
		id   cfg.BlockID
		left []cfg.BlockID
	}
	var path []step
	enter := func(id cfg.BlockID) {
		if state := &e.routes.visits[id-e.f.Entry]; *state == unvisited {
			*state = onPath
			path = append(path, step{id, e.Blocks[id].Succs})
		}
	}
	for enter(root); len(path) > 0; {
		top := &path[len(path)-1]
		if len(top.left) == 0 {
			e.routes.visits[top.id-e.f.Entry] = finished
			path = path[:len(path)-1]
			continue
		}
		to := top.left[len(top.left)-1]
		top.left = top.left[:len(top.left)-1]
		if e.Blocks[to].Func != e.id {
			continue
		}
		if e.routes.visits[to-e.f.Entry] == onPath {
			e.routes.loops[edge{top.id, to}] = true
		}
		enter(to)
	}
}

func (e *emitter) claimLeadIn(way edge, counter int32) {
	if counter == none || way.to <= e.f.Entry || way.to >= e.f.End || e.Blocks[way.to].Size == 0 {
		return
	}
	rank := goesOn
	switch {
	case e.routes.loops[way]:
		rank = closesLoop
	case way.to <= way.from:
		rank = goesBack
	}
	// What falls into the block would have to jump over the lead-in. That pays for the way into a loop, or into a case.
	pays := rank == closesLoop && !e.routes.loops[edge{way.to - 1, way.to}] || e.Blocks[way.from].Exit == cfg.Switch
	if e.isFallenInto(way.to) && !pays {
		return
	}
	if lead := &e.routes.leadIns[way.to-e.f.Entry]; rank > lead.claim {
		*lead = leadIn{from: way.from, label: e.p.NewLabel(), counter: counter, claim: rank}
	}
}

func (e *emitter) leadInOf(way edge) (asm.Label, bool) {
	if e.Blocks[way.to].Func != e.id {
		return 0, false
	}
	lead := e.routes.leadIns[way.to-e.f.Entry]
	return lead.label, lead.claim != noClaim && lead.from == way.from
}

// isFallenInto reports whether the copy of the block before may run on into this one.
func (e *emitter) isFallenInto(id cfg.BlockID) bool {
	switch before := &e.Blocks[id-1]; before.Exit {
	case cfg.Return, cfg.Switch, cfg.JumpImport, cfg.JumpIndirect, cfg.JumpComputed:
		return false
	case cfg.Jump, cfg.Branch:
		return slices.Contains(before.Succs, id)
	}
	return true
}

// emitApproach writes what lies between a block and the one before.
func (e *emitter) emitApproach(id cfg.BlockID) {
	lead := e.routes.leadIns[id-e.f.Entry]
	if e.isFallenInto(id) {
		if lead.claim == noClaim {
			return
		}
		e.branch(asm.Always, e.label(id), false)
	}
	if lead.claim == closesLoop {
		e.pad.Align(loopAlignment)
	}
	e.pad.Gap()
	if lead.claim != noClaim {
		e.p.Bind(lead.label)
		e.count(lead.counter, e.LiveIn[id])
	}
}
