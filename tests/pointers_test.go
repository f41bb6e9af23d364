package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// named is a rewritten program that has its symbols.
type named struct {
	*bench
	*program.Program
}

func buildNamed(t *testing.T, compiler, source string) named {
	need(t, strings.Fields(compiler)[0])
	b := newBench(t)
	b.sh("%s -w $DATA/programs/%s -o program; sieverw rewrite program", compiler, source)
	p, err := program.Open(b.path("program.sieve"))
	b.check(err)
	return named{b, p}
}

func (n named) entry(name string) cfg.Node {
	entry, err := target.Function(n.Program, name)
	n.check(err)
	return entry
}

func (n named) names(blocks []cfg.Node) string {
	var names []string
	for _, block := range blocks {
		names = append(names, n.Label(block))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

// mayCall lists those of some functions that the sound view lets another lead to.
func (n named) mayCall(caller, callees string) string {
	g := pointers.Graph(n.Program)
	return strings.Join(slices.DeleteFunc(strings.Fields(callees), func(callee string) bool {
		return !g.Analyze([]cfg.Target{{Node: n.entry(callee)}}, cfg.SoundView).InLead(n.entry(caller))
	}), " ")
}

func TestPointersAreFollowedAndBounded(t *testing.T) {
	for _, compiler := range []string{"gcc -O0", "gcc -O2", "gcc -O2 -fno-pie -no-pie", "clang -O2"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			n := buildNamed(t, compiler, "handlers.c")
			model := pointers.ReadSites(n.Program).Model()
			for function, want := range map[string]string{
				"on_start": "install, call_start", "on_end": "install, call_end", "on_event": "subscribe, call_event",
				"in_global": "set_global, call_global", "second": "call_masked, call_masked", "named_c": "call_named, call_named",
			} {
				f := model.Of(n.entry(function))
				if got := n.names(f.Takers) + ", " + n.names(model.Callers(nil).Of(f)); got != want && (compiler != "gcc -O0" || function != "on_event") {
					t.Errorf("%s is taken and called by %q, want %q", function, got, want)
				}
			}
			const all = "on_start first second third fourth named_b"
			for caller, want := range map[string]string{
				"call_masked": "first second", "call_named": "first second third fourth named_b", "call_start": all,
			} {
				if got := n.mayCall(caller, all); got != want {
					t.Errorf("%s may call %q, want %q", caller, got, want)
				}
			}
			if got := n.mayCall("call_bounded", all); got != "third fourth" && compiler != "gcc -O0" { // that reads its index anew
				t.Errorf("call_bounded may call %q", got)
			}
		})
	}
}

func TestVirtualCallsAreBoundedByTheirSlot(t *testing.T) {
	for _, compiler := range []string{"g++ -O0", "g++ -O2 -fno-devirtualize", "clang++ -O2"} {
		n := buildNamed(t, compiler, "shapes.cc")
		g := pointers.Graph(n.Program)
		for caller, want := range map[string]string{"call_draw": "Dot::draw", "call_save": "Line::save"} {
			for _, method := range []string{"Dot::draw", "Line::save"} {
				a := g.Analyze([]cfg.Target{{Node: n.entry(method)}}, cfg.SoundView)
				_, chain := a.Why(n.entry(caller))
				if isDirect := len(chain) > 0 && n.names(blocksOf(g, chain)) == n.names([]cfg.Node{n.entry(caller), n.entry(method)}); isDirect != (method == want) {
					t.Errorf("%s: from %s to %s, the way is %s", compiler, caller, method, n.names(blocksOf(g, chain)))
				}
			}
		}
	}
}

func blocksOf(g *cfg.Graph, chain []cfg.Node) []cfg.Node {
	return slices.DeleteFunc(slices.Clone(chain), func(n cfg.Node) bool { return g.Block(n) == nil })
}
