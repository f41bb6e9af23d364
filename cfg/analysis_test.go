package cfg

import (
	"slices"
	"strings"
	"testing"
)

// straight builds functions that call others in turn, from lines such as "main: init parse". The first is main.
func straight(lines ...string) (*Graph, map[string]Node) {
	m, entries := &Module{Entry: NoBlock}, map[string]Node{}
	next := BlockID(0)
	for _, line := range lines {
		words := strings.Fields(line)
		entries[strings.TrimSuffix(words[0], ":")] = Node(next)
		m.Funcs = append(m.Funcs, Function{Entry: next, End: next + BlockID(len(words))})
		next += BlockID(len(words))
	}
	for f, line := range lines {
		for _, callee := range strings.Fields(line)[1:] {
			next := BlockID(len(m.Blocks) + 1)
			b := Block{Func: FuncID(f), Exit: Call, Callee: int32(entries[callee]), Pad: NoBlock, Succs: []BlockID{next}}
			if callee == "*" {
				b.Exit = CallIndirect
			}
			m.Blocks = append(m.Blocks, b)
		}
		m.Blocks = append(m.Blocks, Block{Func: FuncID(f), Exit: Return, Pad: NoBlock})
	}
	return Link(m), entries
}

func tripwired(g *Graph, entries map[string]Node) string {
	a := g.Analyze([]Target{{entries["target"], true}}, ObservedView)
	var names []string
	for name, entry := range entries {
		if !a.Allowed(entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestThePapersExamples(t *testing.T) {
	for want, lines := range map[string][]string{
		"run": {"main: init parse run", "init:", "parse: target", "run:", "target:"},
		"qed": {"main: foo qed", "foo: bar target", "qed: bar", "bar:", "target:"},
	} {
		if got := tripwired(straight(lines...)); got != want {
			t.Errorf("%q is tripwired, want %q", got, want)
		}
	}
}

func TestDrivenCallsFollowMainInTurn(t *testing.T) {
	for stopsMain, want := range map[bool]string{false: "last unused", true: "init last main unused"} {
		g, at := straight("main: init", "init:", "first:", "second: target", "last:", "unused:", "target:")
		g.Modules[0].Driver = &Driver{Calls: []Node{at["first"], at["second"], at["last"]}, StopsMain: stopsMain}
		if got := tripwired(Link(g.Modules...), at); got != want {
			t.Errorf("%q is tripwired, want %q", got, want)
		}
	}
}

func TestObservedEdges(t *testing.T) {
	for kind, want := range map[EdgeKind]string{Indirect: "after", Callback: "", Unordered: ""} {
		g, at := straight("main: *", "handler: target after", "after:", "target:")
		if g.Analyze([]Target{{at["target"], true}}, ObservedView).Reachable {
			t.Error("the target is reachable with no edge")
		}
		// A callback may be made again, so all of it comes before its target.
		if edge := (Edge{at["main"], at["handler"], kind}); !g.Observe(edge) || g.Observe(edge) || tripwired(g, at) != want {
			t.Errorf("kind %d: %q is tripwired, want %q", kind, tripwired(g, at), want)
		}
	}
}

func TestThreadsAndHandlersThatLeadToTheTarget(t *testing.T) {
	lines := []string{"main: before * after", "before:", "after:", "other: target rest", "rest:", "target:"}
	for _, c := range []struct {
		kinds      []EdgeKind
		tripwired  string
		concurrent bool
	}{
		{[]EdgeKind{Thread, Unordered}, "after rest", true},
		{[]EdgeKind{Unordered, Thread}, "after rest", true},
		{[]EdgeKind{Handler, Unordered}, "after", true}, // it may be run again
		{[]EdgeKind{Handler}, "after before main rest", false},
	} {
		g, at := straight(lines...)
		for _, kind := range c.kinds {
			g.Observe(Edge{at["main"] + 1, at["other"], kind})
		}
		a := g.Analyze([]Target{{at["target"], true}}, ObservedView)
		if got := tripwired(g, at); got != c.tripwired || (a.Concurrent == at["other"]) != c.concurrent || a.Reachable != c.concurrent {
			t.Errorf("with %v, %q is tripwired and %d is concurrent", c.kinds, got, a.Concurrent)
		}
	}
}

func TestAProgramMayExecuteItself(t *testing.T) {
	g, at := straight("main: target again after", "again: after", "after:", "target:")
	m := g.Modules[0]
	m.Imports = []Import{{Name: "execv"}}
	m.Blocks[at["again"]].Exit, m.Blocks[at["again"]].Callee = CallImport, 0
	if got := tripwired(Link(m), at); got != "after" {
		t.Errorf("%q is tripwired", got)
	}
}

func TestACloneObservesOnItsOwn(t *testing.T) {
	g, at := straight("main: * *", "first: target", "second: target", "target:")
	g.Observe(Edge{Site: at["main"], Callee: at["first"]})
	clone := g.Clone()
	clone.Observe(Edge{Site: at["main"], Callee: at["second"]})
	if own, cloned := g.Callees(at["main"]), clone.Callees(at["main"]); len(own) != 1 || len(cloned) != 2 {
		t.Errorf("the graph has the callees %v, and its clone %v", own, cloned)
	}
}

func TestHintGivesAWayPastAnUnresolvedCall(t *testing.T) {
	g, entries := straight("main: install dispatch", "install:", "dispatch: *", "target:")
	a := g.Analyze([]Target{{entries["target"], true}}, SoundView)
	hints := map[Node][]Node{entries["target"]: {entries["install"]}}
	if plain, hinted := a.Distances(nil)[entries["main"]], a.Distances(hints)[entries["main"]]; plain != Far || hinted != 0 {
		t.Errorf("main is %d away with no hint, and %d with one", plain, hinted)
	}
}

func TestATargetInAGuestLiesBehindItsStart(t *testing.T) {
	for name, leads := range map[string]bool{"execve": true, "system": true, "puts": false} {
		host, _ := straight("main: launch", "launch: launch")
		first := host.Modules[0]
		first.Imports = []Import{{Name: name, Role: NoCallBack}}
		launch := first.Funcs[1].Entry
		first.Blocks[launch].Exit, first.Blocks[launch].Callee = CallImport, 0
		alone, at := straight("main: target", "target:")
		guest := alone.Modules[0]
		guest.Guest = true
		g := Link(first, guest)
		a := g.Analyze([]Target{{g.Node(1, BlockID(at["target"])), true}}, ObservedView)
		if !a.Reachable || a.Allowed(g.Node(0, launch)) != leads {
			t.Errorf("with %s, the target is reachable: %t, and the call is allowed: %t", name, a.Reachable, a.Allowed(g.Node(0, launch)))
		}
	}
}
