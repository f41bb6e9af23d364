package target

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Saved is a resolved target, so that it outlasts the files that named it.
type Saved struct {
	Name    string       `json:"name"`
	Places  []SavedPlace `json:"places"`
	Ordered bool         `json:"ordered,omitempty"`
}

// SavedPlace is an instruction or a whole function.
type SavedPlace struct {
	Module     string   `json:"module"`
	Addr       cfg.Addr `json:"addr"`
	IsFunction bool     `json:"function,omitempty"`
}

// Store gives targets the form in which a campaign's folder keeps them.
func Store(p *program.Program, targets []Target) []Saved {
	stored := make([]Saved, len(targets))
	for i, t := range targets {
		stored[i].Name, stored[i].Ordered = t.Name, t.Ordered
		for _, place := range t.Places {
			m, _ := p.Locate(place.Node)
			stored[i].Places = append(stored[i].Places,
				SavedPlace{Module: m.Name, Addr: place.Addr, IsFunction: place.IsFunction})
		}
	}
	return stored
}

// Restore is the inverse of Store. A place in a library that is no longer rewritten is left out.
func Restore(p *program.Program, stored []Saved) []Target {
	r := resolver{Program: p}
	targets := make([]Target, min(len(stored), abi.MaxTargets))
	for i := range targets {
		targets[i].Name, targets[i].Ordered = stored[i].Name, stored[i].Ordered
		for _, s := range stored[i].Places {
			if m := r.module(s.Module); m != nil {
				if place, ok := r.placeAt(m, s.Addr); ok {
					place.IsFunction = s.IsFunction
					targets[i].Places = append(targets[i].Places, place)
				}
			}
		}
	}
	return targets
}
