package cfg

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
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

func randomModule(t *rapid.T) *Module {
	m := &Module{Entry: NoBlock}
	for _, size := range rapid.SliceOfN(rapid.IntRange(1, 5), 1, 7).Draw(t, "sizes") {
		f := Function{Entry: BlockID(len(m.Blocks)), End: BlockID(len(m.Blocks) + size)}
		f.Taken = len(m.Funcs) > 0 && rapid.Bool().Draw(t, "taken")
		m.Blocks = append(m.Blocks, slices.Repeat([]Block{{Func: FuncID(len(m.Funcs)), Pad: NoBlock}}, size)...)
		m.Funcs = append(m.Funcs, f)
	}
	entry := func() BlockID { return rapid.SampledFrom(m.Funcs).Draw(t, "function").Entry }
	for i := range m.Blocks {
		b := &m.Blocks[i]
		own := func() BlockID {
			return BlockID(rapid.IntRange(int(m.Funcs[b.Func].Entry), int(m.Funcs[b.Func].End)-1).Draw(t, "block"))
		}
		b.Exit = rapid.SampledFrom([]Exit{Jump, Branch, Return, Call, Call, CallIndirect}).Draw(t, "exit")
		switch b.Exit {
		case Jump:
			b.Succs = []BlockID{entry()}
		case Branch:
			b.Succs = []BlockID{own(), own()}
		case Call, CallIndirect:
			b.Callee, b.Succs = int32(entry()), []BlockID{own()}
			switch rapid.IntRange(0, 5).Draw(t, "oddity") {
			case 3:
				b.Succs = nil
			case 4:
				b.Pad = own()
			case 5:
				b.Traits = ReturnsTwice
			}
		}
	}
	return m
}

// oracle follows the definition word for word, by repeating until nothing changes.
func oracle(m *Module, target Target, observed []Edge, view View) (allowed []bool, reachable bool) {
	flow := make([][]BlockID, len(m.Blocks))
	calls := make([][]BlockID, len(m.Blocks))
	var exitHandlers []BlockID
	for i, b := range m.Blocks {
		flow[i] = slices.Clone(b.Succs)
		if b.Pad != NoBlock {
			flow[i] = append(flow[i], b.Pad)
		}
		for _, other := range m.Blocks {
			if b.Exit.IsCall() && other.Func == b.Func && other.Traits&ReturnsTwice != 0 {
				flow[i] = append(flow[i], other.Succs...)
			}
		}
		if b.Exit == Call {
			calls[i] = []BlockID{BlockID(b.Callee)}
		}
		for _, f := range m.Funcs {
			if view == SoundView && f.Taken {
				exitHandlers = append(exitHandlers, f.Entry)
				if b.Exit == CallIndirect {
					calls[i] = append(calls[i], f.Entry)
				}
			}
		}
	}
	for _, e := range observed {
		calls[e.Site] = append(calls[e.Site], BlockID(e.Callee))
	}
	lead := make([]bool, len(m.Blocks))
	whole := make([]bool, len(m.Blocks))
	leads := func(blocks []BlockID) bool {
		return slices.ContainsFunc(blocks, func(b BlockID) bool { return lead[b] })
	}
	include := func(condition bool, blocks ...BlockID) {
		for _, b := range blocks {
			whole[b] = whole[b] || condition
		}
	}
	lead[target.Node] = true
	whole[target.Node] = target.IsFunction
	for range 2*len(m.Blocks) + 2 {
		for i := range m.Blocks {
			lead[i] = lead[i] || leads(flow[i]) || leads(calls[i])
			include(leads(flow[i]) || whole[i] || Node(i) == target.Node, calls[i]...)
			include(whole[i], flow[i]...)
		}
		include(leads(exitHandlers), append(exitHandlers, m.Main)...)
	}
	for i := range lead {
		allowed = append(allowed, lead[i] || whole[i])
	}
	return allowed, lead[m.Main] || leads(exitHandlers)
}

func TestAgainstOracle(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		m := randomModule(t)
		g := Link(m)
		view := View(rapid.IntRange(0, 1).Draw(t, "view"))
		target := Target{Node: Node(rapid.IntRange(0, len(m.Blocks)-1).Draw(t, "target"))}
		target.IsFunction = g.Entry(target.Node) == target.Node && rapid.Bool().Draw(t, "whole")
		a := g.Analyze([]Target{target}, view)
		for i, b := range m.Blocks {
			// An analysis is only redone when it says that it must be, so that is tested too.
			e := Edge{Site: Node(i), Callee: Node(b.Callee)}
			if b.Exit == CallIndirect && rapid.Bool().Draw(t, "seen") && g.Observe(e) && a.Outdated(e) {
				a = g.Analyze([]Target{target}, view)
			}
		}
		allowed, reachable := oracle(m, target, g.Observed(), view)
		for i, want := range allowed {
			reason, chain := a.Why(Node(i))
			if a.Allowed(Node(i)) != want || (reason != CannotPrecede) != want || want && !slices.Contains(chain, Node(i)) {
				t.Fatalf("block %d: allowed should be %v; why gives %v %v", i, want, reason, chain)
			}
		}
		if a.Reachable != reachable {
			t.Fatalf("reachable should be %v", reachable)
		}
	})
}

func TestHintGivesAWayPastAnUnresolvedCall(t *testing.T) {
	g, entries := straight("main: install dispatch", "install:", "dispatch: *", "target:")
	a := g.Analyze([]Target{{entries["target"], true}}, SoundView)
	hints := map[Node][]Node{entries["target"]: {entries["install"]}}
	if plain, hinted := a.Distances(nil)[entries["main"]], a.Distances(hints)[entries["main"]]; plain != Far || hinted != 0 {
		t.Errorf("main is %d away with no hint, and %d with one", plain, hinted)
	}
}
