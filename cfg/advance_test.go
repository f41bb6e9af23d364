package cfg

import (
	"slices"
	"testing"
)

func TestAdvanceTakesTheCheapestWayFromWhatHasRun(t *testing.T) {
	g, at := straight("main: near far *", "near: target", "far: middle", "middle: target", "target:", "hinted:", "lost:")
	reach := Reach{
		Ran:      func(n Node) bool { return g.Entry(n) == at["main"] },
		Hints:    map[Node][]Node{at["hinted"]: {at["main"] + 2}},
		Handicap: func(Node, Node) int32 { return 0 },
	}
	wayTo := func(name string) []Node {
		way, first := g.Advance(reach).WayTo([]Target{{Node: at[name]}})
		if way != nil && (first.From != way[0] || first.To != way[1]) {
			t.Errorf("the way %v begins with %v", way, first)
		}
		return way
	}
	if got := wayTo("target"); !slices.Equal(got, []Node{at["main"], at["near"], at["target"]}) {
		t.Errorf("the way is %v", got)
	}
	if hinted, lost := wayTo("hinted"), wayTo("lost"); len(hinted) != 2 || lost != nil {
		t.Errorf("the ways by a hint and by none are %v and %v", hinted, lost)
	}
	reach.Handicap = func(_, to Node) int32 { return map[Node]int32{at["near"]: Far}[to] }
	if got := wayTo("target"); !slices.Equal(got, []Node{at["main"] + 1, at["far"], at["middle"], at["target"]}) {
		t.Errorf("with the near way closed it is %v", got)
	}
}
