package cfg

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func check(t *testing.T, checks string, property func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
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

// randomEdges draws edges of some kinds from a module's calls through pointers.
func randomEdges(t *rapid.T, m *Module, kinds ...EdgeKind) []Edge {
	var edges []Edge
	for i, b := range m.Blocks {
		for b.Exit == CallIndirect && rapid.IntRange(0, 2).Draw(t, "seen") > 0 {
			callee := Node(rapid.SampledFrom(m.Funcs).Draw(t, "callee").Entry)
			edges = append(edges, Edge{Node(i), callee, rapid.SampledFrom(kinds).Draw(t, "kind")})
			if edges[len(edges)-1].Kind >= Thread && rapid.IntRange(0, 3).Draw(t, "ran") > 0 {
				edges = append(edges, Edge{NoNode, callee, Unordered})
			}
		}
	}
	return rapid.Permutation(edges).Draw(t, "order")
}

func randomTarget(t *rapid.T, g *Graph) Target {
	target := Target{Node: Node(rapid.IntRange(0, g.Blocks()-1).Draw(t, "target"))}
	target.IsFunction = g.Entry(target.Node) == target.Node && rapid.Bool().Draw(t, "whole")
	return target
}

// model is a module's edges, by block, as the definition has them.
type model struct {
	flow, calls, starts         [][]BlockID
	exitHandlers                []BlockID
	routines, handlers, unknown []BlockID // unknown has what runs at any time with no site that starts it
}

func modelOf(m *Module, observed []Edge, view View) *model {
	lists := func() [][]BlockID { return make([][]BlockID, len(m.Blocks)) }
	o := &model{flow: lists(), calls: lists(), starts: lists()}
	for i, b := range m.Blocks {
		o.flow[i] = slices.Clone(b.Succs)
		if b.Pad != NoBlock {
			o.flow[i] = append(o.flow[i], b.Pad)
		}
		for _, other := range m.Blocks {
			if b.Exit.IsCall() && other.Func == b.Func && other.Traits&ReturnsTwice != 0 {
				o.flow[i] = append(o.flow[i], other.Succs...)
			}
		}
		if b.Exit == Call {
			o.calls[i] = []BlockID{BlockID(b.Callee)}
		}
		for _, f := range m.Funcs {
			if view == SoundView && f.Taken {
				o.exitHandlers = append(o.exitHandlers, f.Entry)
				if b.Exit == CallIndirect {
					o.calls[i] = append(o.calls[i], f.Entry)
				}
			}
		}
	}
	o.observe(observed)
	return o
}

func (o *model) observe(edges []Edge) {
	for _, e := range edges {
		switch callee := BlockID(e.Callee); {
		case e.Kind == Indirect:
			o.calls[e.Site] = append(o.calls[e.Site], callee)
		case e.Kind == Unordered:
			o.unknown = append(o.unknown, callee)
		case e.Kind == Thread:
			o.starts[e.Site], o.routines = append(o.starts[e.Site], callee), append(o.routines, callee)
		case slices.Contains(edges, Edge{NoNode, e.Callee, Unordered}):
			o.starts[e.Site], o.handlers = append(o.starts[e.Site], callee), append(o.handlers, callee)
		}
	}
	o.unknown = slices.DeleteFunc(o.unknown, func(b BlockID) bool { return slices.Contains(slices.Concat(o.routines, o.handlers), b) })
}

// verdict is what an analysis says.
type verdict struct {
	allowed                        []bool
	reachable, concurrent, handled bool
}

// oracle follows the definition word for word, by repeating until nothing changes.
func oracle(m *Module, target Target, o *model) verdict {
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
	for range len(m.Blocks) {
		for i := range m.Blocks {
			lead[i] = lead[i] || leads(o.flow[i]) || leads(o.calls[i]) || leads(o.starts[i])
		}
	}
	v := verdict{
		reachable:  lead[m.Main] || leads(o.exitHandlers) || leads(o.unknown),
		concurrent: leads(o.routines) || leads(o.handlers), handled: leads(o.handlers),
	}
	whole[target.Node] = target.IsFunction
	include(true, slices.Concat(o.handlers, o.unknown)...)
	include(!v.concurrent, o.routines...)
	include(leads(o.exitHandlers), append(o.exitHandlers, m.Main)...)
	for range len(m.Blocks) + 1 {
		for i := range m.Blocks {
			include(leads(o.flow[i]) || whole[i] || Node(i) == target.Node, o.calls[i]...)
			include(whole[i], o.flow[i]...)
		}
	}
	for i := range lead {
		v.allowed = append(v.allowed, lead[i] || whole[i] || leads(o.unknown))
	}
	return v
}

func (want verdict) require(t *rapid.T, a *Analysis) {
	for i, allowed := range want.allowed {
		reason, chain := a.Why(Node(i))
		explained := reason == OrderIsUnknown || slices.Contains(chain, Node(i))
		if a.Allowed(Node(i)) != allowed || (reason != CannotPrecede) != allowed || allowed && !explained {
			t.Fatalf("block %d: allowed should be %v; why gives %v %v", i, allowed, reason, chain)
		}
	}
	if a.Reachable != want.reachable || (a.Concurrent != NoNode) != want.concurrent || a.Handled != want.handled {
		t.Fatalf("got %+v, want %+v", a, want)
	}
}

func TestAgainstOracle(t *testing.T) {
	check(t, "3000", func(t *rapid.T) {
		m := randomModule(t)
		g := Link(m)
		view, target := View(rapid.IntRange(0, 1).Draw(t, "view")), randomTarget(t, g)
		redone, updated := g.Analyze([]Target{target}, view), g.Analyze([]Target{target}, view)
		for _, e := range randomEdges(t, m, Indirect, Indirect, Indirect, Thread, Handler) {
			// An analysis is only redone when it says that it must be, so that is tested too.
			if g.Observe(e) && redone.Outdated(e) {
				redone = g.Analyze([]Target{target}, view)
			}
			updated.Update()
		}
		want := oracle(m, target, modelOf(m, g.Observed(), view))
		want.require(t, redone)
		want.require(t, updated)
	})
}

func TestUpdatesGiveWhatAFullAnalysisDoes(t *testing.T) {
	check(t, "3000", func(t *rapid.T) {
		m := randomModule(t)
		m.Unordered, m.SwitchesStack = rapid.Bool().Draw(t, "unordered"), rapid.IntRange(0, 4).Draw(t, "coroutines") == 0
		g := Link(m)
		view, targets := View(rapid.IntRange(0, 1).Draw(t, "view")), []Target{randomTarget(t, g), randomTarget(t, g)}
		hints := map[Node][]Node{randomTarget(t, g).Node: {randomTarget(t, g).Node}}
		updated, ruler := g.Analyze(targets, view), g.Measure(targets, view, hints)
		before, distances := g.Analyze(targets, view), slices.Clone(ruler.Distances)
		for _, e := range randomEdges(t, m, Indirect, Indirect, Callback, Unordered, Thread, Handler) {
			g.Observe(e)
			if rapid.IntRange(0, 2).Draw(t, "together") == 0 {
				continue
			}
			grown, afresh := updated.Update()
			nearer, full := ruler.Update(), g.Analyze(targets, view)
			for n := range Node(g.size) {
				if updated.InLead(n) != full.InLead(n) || updated.InWhole(n) != full.InWhole(n) || updated.Allowed(n) != full.Allowed(n) {
					t.Fatalf("after %v, the verdicts on %d differ", e, n)
				}
				changed := before.InLead(n) != full.InLead(n) || before.InWhole(n) != full.InWhole(n)
				if !afresh && changed != slices.Contains(grown, n) || (ruler.Distances[n] != distances[n]) != slices.Contains(nearer, n) {
					t.Fatalf("after %v, the change in %d is misreported: %v, %v", e, n, grown, nearer)
				}
			}
			known := slices.Concat(before.Frontier(), updated.FrontierAfter(grown))
			if !afresh && slices.ContainsFunc(full.Frontier(), func(n Node) bool { return !slices.Contains(known, n) }) {
				t.Fatalf("after %v, the frontier is %v, of which only %v is known", e, full.Frontier(), known)
			}
			if want := full.Distances(hints); !slices.Equal(ruler.Distances, want) {
				t.Fatalf("after %v, the distances are %v, want %v", e, ruler.Distances, want)
			}
			before, distances = full, slices.Clone(ruler.Distances)
		}
	})
}

// walker runs a model as a processor would, with a stack, and takes its branches at random.
type walker struct {
	*rapid.T
	module   *Module
	model    *model
	analysis *Analysis
	target   Node
	random   *rand.Rand
	steps    int
}

// run is one thread or one call of a handler. hasLeft says that what started it had left the way.
func (w *walker) run(at BlockID, hasLeft bool) {
	var stack []BlockID
	pick := func(blocks []BlockID) BlockID { return blocks[w.random.IntN(len(blocks))] }
	for ; w.steps > 0; w.steps-- {
		hasLeft = hasLeft || !w.analysis.Allowed(Node(at))
		if hasLeft && Node(at) == w.target {
			w.Fatalf("the target is reached from off the way")
		}
		if starts := w.model.starts[at]; len(starts) > 0 && w.random.IntN(2) == 0 {
			w.steps--
			w.run(pick(starts), hasLeft)
		}
		if calls := w.model.calls[at]; len(calls) > 0 {
			stack, at = append(stack, at), pick(calls)
			continue
		}
		if w.module.Blocks[at].Exit == Return && len(stack) > 0 {
			stack, at = stack[:len(stack)-1], stack[len(stack)-1]
		}
		if len(w.model.flow[at]) == 0 {
			return
		}
		at = pick(w.model.flow[at])
	}
}

func TestAThreadOffTheWayNeverBringsTheTargetAbout(t *testing.T) {
	check(t, "2000", func(t *rapid.T) {
		m := randomModule(t)
		g := Link(m)
		for _, e := range randomEdges(t, m, Indirect, Thread, Handler) {
			g.Observe(e)
		}
		target := randomTarget(t, g)
		w := walker{
			T: t, module: m, model: modelOf(m, g.Observed(), ObservedView), analysis: g.Analyze([]Target{target}, ObservedView),
			target: target.Node, random: rand.New(rand.NewPCG(1, 1)),
		}
		for range 50 {
			w.steps = 60
			w.run(m.Main, false)
		}
	})
}
