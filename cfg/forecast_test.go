package cfg

import (
	"slices"
	"testing"
)

func ranAllBut(nodes ...Node) func(Node) bool {
	return func(n Node) bool { return !slices.Contains(nodes, n) }
}

func TestAForecastKnowsTheCaller(t *testing.T) {
	g, at := straight("main: process process", "process: target work", "work:", "target:")
	f := g.Foresee([]Target{{at["target"], true}}, Guess{Ran: ranAllBut(at["target"])})
	if want := []Node{at["main"] + 2, at["process"] + 1}; !f.Allowed(at["work"]) || !slices.Equal(f.Exits, want) ||
		!slices.Equal(f.Detours, []Node{at["main"]}) {
		t.Errorf("the exits are %v, want %v; the detours are %v", f.Exits, want, f.Detours)
	}
}

func TestAForecastBelievesOnlyInLoopsThatHaveGoneRound(t *testing.T) {
	g, at := straight("main: target work done", "work:", "done:", "target:")
	m, end := g.Modules[0], at["main"]+2
	m.Blocks[end].Exit, m.Blocks[end].Succs = Branch, []BlockID{0, BlockID(end + 1)}
	g, goal := Link(m), []Target{{at["target"], true}}
	guess := Guess{Ran: ranAllBut(at["target"])}
	if f := g.Foresee(goal, guess); !f.Allowed(at["work"]) {
		t.Error("in a loop that goes round, work comes before the target")
	}
	guess.Untaken = map[Node][]Node{end: {at["main"]}}
	if f := g.Foresee(goal, guess); f.Allowed(at["work"]) || !slices.Equal(f.Exits, []Node{at["main"] + 1}) {
		t.Errorf("in one that never has, the exits are %v", f.Exits)
	}
}

func TestAForecastFollowsHints(t *testing.T) {
	g, at := straight("main: * after", "other:", "after:", "target:")
	g.Observe(Edge{Site: at["main"], Callee: at["other"]})
	goal, guess := []Target{{at["target"], true}}, Guess{Ran: ranAllBut(at["target"])}
	if g.Foresee(goal, guess).Reachable {
		t.Error("it finds a way with no hint")
	}
	guess.Hints = map[Node][]Node{at["target"]: {at["main"]}}
	if f := g.Foresee(goal, guess); !f.Reachable || !slices.Equal(f.Exits, []Node{at["main"] + 1, at["other"]}) {
		t.Errorf("the exits are %v", f.Exits)
	}
}

func TestBoundsNarrowTheSoundView(t *testing.T) {
	g, at := straight("main: * *", "first:", "second:", "target:")
	m := g.Modules[0]
	for f := 1; f < len(m.Funcs); f++ {
		m.Funcs[f].Taken = true
	}
	allowed := func() (names string) {
		a := Link(m).Analyze([]Target{{at["target"], true}}, SoundView)
		for _, name := range []string{"first", "second"} {
			if a.Allowed(at[name]) {
				names += name
			}
		}
		return names
	}
	unbounded := allowed()
	m.Bounds = &Bounds{
		Sites:   map[BlockID][]Pool{0: {1}, 1: {2}},
		Members: map[Pool][]BlockID{1: {BlockID(at["first"])}, 2: {BlockID(at["second"]), BlockID(at["target"])}}, NoExitHandlers: true,
	}
	if bounded := allowed(); unbounded != "firstsecond" || bounded != "first" {
		t.Errorf("it allows %q, and with bounds %q", unbounded, bounded)
	}
}

func TestAnApproachGoesBackAsFarAsItIsLet(t *testing.T) {
	g, at := straight("main: outer", "outer: inner", "inner: target", "target:")
	var steps []Step
	g.Approach([]Target{{at["target"], true}}, nil, func(s Step) (goesOn, ends bool) {
		steps = append(steps, s)
		return s.From != at["outer"], false
	})
	if want := []Step{{at["inner"], at["target"], 0}, {at["outer"], at["inner"], 0}}; !slices.Equal(steps, want) {
		t.Errorf("got %v, want %v", steps, want)
	}
}
