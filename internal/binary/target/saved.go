package target

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Saved is a resolved target, so that it outlasts the files that named it.
type Saved struct {
	Name    string         `json:"name"`
	Places  []SavedPlace   `json:"places"`
	Way     [][]SavedPlace `json:"way,omitempty"`
	Ordered bool           `json:"ordered,omitempty"`
	Callee  string         `json:"callee,omitempty"`
}

// SavedPlace is an instruction or a whole function.
type SavedPlace struct {
	Module     string   `json:"module"`
	Addr       cfg.Addr `json:"addr"`
	IsFunction bool     `json:"function,omitempty"`
	// Branch is set in place of Addr for a block that has no instruction: a branch that goes there, and so to an import.
	Branch cfg.Addr `json:"branch,omitempty"`
}

// Store gives targets the form in which a campaign's folder keeps them.
func Store(p *program.Program, targets []Target) []Saved {
	stored := make([]Saved, len(targets))
	for i, t := range targets {
		stored[i] = Saved{Name: t.Name, Places: storePlaces(p, t.Places), Ordered: t.Ordered, Callee: t.Callee}
		for _, places := range t.Way {
			stored[i].Way = append(stored[i].Way, storePlaces(p, places))
		}
	}
	return stored
}

func storePlaces(p *program.Program, places []Place) (stored []SavedPlace) {
	for _, place := range places {
		m, id := p.Locate(place.Node)
		s := SavedPlace{Module: m.Name, Addr: place.Addr, IsFunction: place.IsFunction}
		if m.Blocks[id].Size == 0 {
			s.Addr, s.Branch = 0, m.SiteOf(program.ImportCall{Block: id})
		}
		stored = append(stored, s)
	}
	return stored
}

// Restore is the inverse of Store. A place in a library that is no longer rewritten is left out.
func Restore(p *program.Program, stored []Saved) []Target {
	r := resolver{Program: p}
	targets := make([]Target, min(len(stored), abi.MaxTargets))
	for i := range targets {
		s := &stored[i]
		targets[i] = Target{Name: s.Name, Places: r.restorePlaces(s.Places), Ordered: s.Ordered, Callee: s.Callee}
		for _, saved := range s.Way {
			if places := r.restorePlaces(saved); len(places) > 0 {
				targets[i].Way = append(targets[i].Way, places)
			}
		}
	}
	return targets
}

func (r resolver) restorePlaces(stored []SavedPlace) (places []Place) {
	for _, s := range stored {
		m := r.module(s.Module)
		if m == nil {
			continue
		}
		place, ok := r.placeAt(m, s.Addr)
		if s.Branch != 0 {
			place, ok = r.placeAfter(m, s.Branch)
		}
		if ok {
			place.IsFunction = s.IsFunction
			places = append(places, place)
		}
	}
	return places
}

// placeAfter returns the block with no instruction that a branch goes to.
func (r resolver) placeAfter(m *program.Module, branch cfg.Addr) (Place, bool) {
	id := m.BlockAt(branch)
	if id == cfg.NoBlock {
		return Place{}, false
	}
	ways := m.Blocks[id].Succs
	i := slices.IndexFunc(ways, func(to cfg.BlockID) bool { return m.Blocks[to].Size == 0 })
	if i < 0 {
		return Place{}, false
	}
	return Place{Node: r.Graph.Node(m.Index, ways[i])}, true
}
