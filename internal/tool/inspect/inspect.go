// Package inspect describes a rewritten program: its functions, which are tripwired, and why.
package inspect

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/pointers"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// How many characters are shown of a string, and of a list of callers.
const shownString, shownCallers = 200, 300

// Function is one row of a listing.
type Function struct {
	Module       string   `json:"module"`
	Addr         cfg.Addr `json:"addr"`
	Size         uint32   `json:"size"`
	Name         string   `json:"name"`
	Instrumented bool     `json:"instrumented"`
	Tripwired    bool     `json:"tripwired"`
	Target       bool     `json:"target,omitempty"`
	Reason       string   `json:"reason,omitempty"` // for not being instrumented
	Strings      []string `json:"strings,omitempty"`
	Imports      []string `json:"imports,omitempty"`

	Entry cfg.Node `json:"-"`
	Label string   `json:"-"`
}

// Listing is all of a program's functions, under the observed graph.
type Listing struct {
	Functions []Function   `json:"functions"`
	Reachable bool         `json:"reachable"`
	Possible  bool         `json:"reachable_in_sound_graph"`
	Way       []string     `json:"way,omitempty"`
	Why       *Explanation `json:"why,omitempty"`
	Suggested []Suggestion `json:"suggested_calls,omitempty"` // for a library with no program
}

// View is a program with targets, and the edges that are known.
type View struct {
	*program.Program
	Graph           *cfg.Graph
	Targets         []target.Target
	Observed, Sound *cfg.Analysis
}

// New analyses a program.
func New(p *program.Program, targets []target.Target, edges []cfg.Edge) *View {
	g := pointers.Graph(p)
	for _, e := range edges {
		g.Observe(e)
	}
	return &View{p, g, targets, g.Analyze(target.Goals(targets), cfg.ObservedView),
		g.Analyze(target.Goals(targets), cfg.SoundView)}
}

// List lists the functions. Without a target, none is tripwired.
func (v *View) List() *Listing {
	l := &Listing{
		Reachable: v.Observed.Reachable || len(v.Targets) == 0,
		Possible:  v.Sound.Reachable || len(v.Targets) == 0,
		Way:       v.labels(v.Way()),
	}
	targeted := map[cfg.Node]bool{}
	for _, goal := range target.Goals(v.Targets) {
		targeted[v.Graph.Entry(goal.Node)] = true
	}
	for _, m := range v.Shown() {
		first := len(l.Functions)
		for f := range cfg.FuncID(len(m.Funcs)) {
			fn, entry := &m.Funcs[f], v.Graph.Node(m.Index, m.Funcs[f].Entry)
			row := Function{
				Module: m.Name, Addr: fn.Addr, Size: fn.Size, Name: program.Demangled(fn.Name), Reason: m.LeftReason(f),
				Tripwired: len(v.Targets) > 0 && !v.Observed.Allowed(entry), Target: targeted[entry],
				Entry: entry, Label: m.Qualify(m.FunctionName(f)),
			}
			for _, b := range m.Blocks[fn.Entry:fn.End] {
				if b.Exit == cfg.CallImport || b.Exit == cfg.JumpImport {
					row.Imports = addOnce(row.Imports, program.Demangled(m.Imports[b.Callee].Name))
				}
			}
			row.Instrumented = row.Reason == ""
			l.Functions = append(l.Functions, row)
		}
		for _, mention := range m.Mentions() {
			if s, ok := m.TextAt(mention.Addr); ok {
				row := &l.Functions[first+int(m.Blocks[mention.Block].Func)]
				row.Strings = addOnce(row.Strings, text.Shorten(s, shownString))
			}
		}
	}
	return l
}

func addOnce(list []string, s string) []string {
	const most = 256
	if s == "" || len(list) == most || slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

// Way returns a shortest way from the start to a target: by known edges if there is one.
func (v *View) Way() []cfg.Node {
	if v.Observed.Reachable {
		return v.Observed.Way()
	}
	return v.Sound.Way()
}

// labels names the functions along a chain of nodes.
func (v *View) labels(chain []cfg.Node) []string {
	var labels []string
	for i, n := range chain {
		// The root's steps only say something where the chain calls from them.
		callsBlock := i+1 < len(chain) && v.Graph.Block(chain[i+1]) != nil
		if label := v.Label(n); label != "" && (v.Graph.Block(n) != nil || callsBlock) {
			labels = append(labels, label)
		}
	}
	return slices.Compact(labels)
}

// Explanation says why a function is allowed or tripwired.
type Explanation struct {
	Function  string   `json:"function"`
	Tripwired bool     `json:"tripwired"`
	Reason    string   `json:"reason"`
	Chain     []string `json:"chain"`
}

// Explain explains the verdict on the function whose entry is given.
func (v *View) Explain(entry cfg.Node) *Explanation {
	reason, chain := v.Observed.Why(entry)
	e := &Explanation{Function: v.Label(entry), Tripwired: reason == cfg.CannotPrecede,
		Chain: append([]string{}, v.labels(chain)...)}
	switch reason {
	case cfg.LeadsToTarget:
		e.Reason = "it leads to the target"
	case cfg.RunsBefore:
		e.Reason = "it runs before the target: when the call is over, the run can still get there"
		if b := v.Graph.Block(chain[0]); b != nil {
			e.Reason = fmt.Sprintf("it runs before the target: after the call that ends at %v, the run can still get there",
				b.Addr+cfg.Addr(b.Size))
		}
	case cfg.RunsAfter:
		e.Reason = "the target calls it"
	case cfg.RunsAtAnyTime:
		e.Reason = "a thread, a signal handler or a coroutine runs it, at any time"
	case cfg.OrderIsUnknown:
		e.Reason = "a thread, a signal handler or a coroutine leads to the target, so anything may come before it"
	case cfg.CannotPrecede:
		e.Reason = "it does not lead to the target, and no known call of it can be followed by the target"
		for _, caller := range v.Callers()[entry] {
			e.Chain = append(e.Chain, v.Label(caller))
		}
		if len(e.Chain) > 0 {
			e.Reason += " (it is called by " + text.Shorten(strings.Join(e.Chain, ", "), shownCallers) + ")"
		}
		e.Chain = []string{}
		if n := v.Observed.Concurrent; n != cfg.NoNode {
			e.Reason += " in the same thread; a run goes on past it while " + v.Label(n) + " can still get there"
		}
		if v.Sound.Allowed(entry) {
			e.Reason += "; an indirect call that no run has made could change that, so the sound share of runs allows it"
		}
	}
	return e
}

// Calls returns the call graph: pairs of function entries, each once. Tail calls count.
func (v *View) Calls() [][2]cfg.Node {
	var calls [][2]cfg.Node
	for _, m := range v.Shown() {
		for _, f := range m.Funcs {
			var callees []cfg.Node
			for id := f.Entry; id < f.End; id++ {
				for _, to := range v.Graph.Callees(v.Graph.Node(m.Index, id)) {
					callees = append(callees, v.Graph.Entry(to))
				}
				for _, to := range m.Blocks[id].Succs {
					if to < f.Entry || to >= f.End {
						callees = append(callees, v.Graph.Entry(v.Graph.Node(m.Index, to)))
					}
				}
			}
			slices.Sort(callees)
			for _, to := range slices.Compact(callees) {
				calls = append(calls, [2]cfg.Node{v.Graph.Node(m.Index, f.Entry), to})
			}
		}
	}
	return calls
}

// Callers is Calls by callee.
func (v *View) Callers() map[cfg.Node][]cfg.Node {
	callers := map[cfg.Node][]cfg.Node{}
	for _, call := range v.Calls() {
		callers[call[1]] = append(callers[call[1]], call[0])
	}
	return callers
}

// WriteDOT writes the call graph for Graphviz.
func (v *View) WriteDOT(w io.Writer) error {
	var out strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	out.WriteString("digraph calls {\n  rankdir=LR;\n  node [shape=box, style=filled];\n")
	for _, f := range v.List().Functions {
		colour := "#cfe8cf"
		if f.Target {
			colour = "#ffd166"
		} else if f.Tripwired {
			colour = "#f2c4c4"
		}
		fmt.Fprintf(&out, "  f%d [label=\"%s\", fillcolor=\"%s\"];\n", f.Entry, escape.Replace(text.Safe(f.Label)), colour)
	}
	for _, call := range v.Calls() {
		fmt.Fprintf(&out, "  f%d -> f%d;\n", call[0], call[1])
	}
	_, err := io.WriteString(w, out.String()+"}\n")
	return err
}
