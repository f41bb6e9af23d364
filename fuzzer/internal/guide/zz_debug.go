package guide

import "fmt"

func (g *Guide) Debug() (out string) {
	for _, group := range g.groups {
		if group.ruler == nil {
			continue
		}
		leads := g.leadsOf(group, g.config.Cover.Evidence())
		out += fmt.Sprint(len(leads), ": ")
		for _, l := range leads[:min(len(leads), 8)] {
			n, count := g.config.Coverage.To[l.counter], 0
			for _, e := range g.config.Queue.Entries {
				if e.Hits().Has(l.counter) {
					count++
				}
			}
			if n >= 0 {
				out += fmt.Sprintf("%.24s@%v d%d n%d; ", g.config.Program.Label(n), g.config.Graph.Block(n).Addr, l.distance, count)
			}
		}
	}
	return out
}
