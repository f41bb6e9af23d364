package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func TestLargeGraphKeepsWhatMatters(t *testing.T) {
	const functions, room = 1000, 2000
	g := graph{Way: []int{500, 900}, Focus: 900}
	for i := range functions {
		g.Nodes = append(g.Nodes, node{Label: fmt.Sprint(i), State: tripwired, Callees: []int{900, (i + 1) % functions}})
	}
	g.Nodes[950].State, g.Nodes[800].Covered, g.Nodes[700].State = targeted, 1, allowed
	kept := g.within(room)
	labels := func(ids ...int) (list []string) {
		for _, id := range ids {
			list = append(list, kept.Nodes[id].Label)
		}
		return list
	}
	if encoded, _ := json.Marshal(kept); len(encoded) > room || len(encoded) < room/2 {
		t.Errorf("it takes %d bytes", len(encoded))
	}
	got := slices.Concat(labels(0, 1, 2, 3, 4), labels(kept.Way...), labels(kept.Focus), labels(kept.Nodes[1].Callees...))
	if fmt.Sprint(got) != "[900 500 950 800 700 500 900 900 900]" {
		t.Errorf("the first functions, the way, the focus and a callee are %v", got)
	}
	if len(g.within(1<<20).Nodes) != functions {
		t.Error("a graph that fits was cut")
	}
}
