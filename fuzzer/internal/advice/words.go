package advice

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

func (r *round) words(c cause, s cfg.Step) string {
	switch c {
	case notYet:
		return "inputs change what it tests, but none has sent it this way; give it more time, or add a seed or a token (-x) that does"
	case pointer:
		return fmt.Sprintf("its call through a pointer has never gone to %s; add a seed that uses that function, "+
			"or a token (-x) that names it", r.Program.Label(s.To))
	case refused:
		return fmt.Sprintf("it tests the result of %s, which was the same for every input; add a seed for which that differs, "+
			"or try another option", r.calleeOf(r.Program.TestedCall(s.From)))
	case unwatched:
		return "too few runs were watched to tell whether inputs change what it tests; give it more time"
	case noReturn:
		return "runs get there but end before they go on, or a call does not return; see what replay says of the nearest input"
	case fixed:
		return "no input was seen to change what it tests; it may need " + r.setting(s.From) + ", or a seed that uses the feature"
	}
	return "it runs before the program reads its input, so no input can move it; it needs " + r.setting(s.From)
}

func (r *round) calleeOf(call cfg.Node) string {
	m, id := r.Program.Locate(call)
	if b := &m.Blocks[id]; b.Exit == cfg.CallImport {
		return program.Demangled(m.Imports[b.Callee].Name)
	}
	if callees := r.Graph.Callees(call); len(callees) == 1 {
		return r.Program.Label(callees[0])
	}
	return "a call through a pointer"
}

// setting names the options that a branch's function knows, the nearest first.
func (r *round) setting(n cfg.Node) string {
	const shown, longest, blocksBefore = 3, 32, 64
	m, id := r.Program.Locate(n)
	var options []string
	for block := id; block >= max(m.Funcs[m.Blocks[id].Func].Entry, id-blocksBefore) && len(options) < shown; block-- {
		for _, mention := range m.AppendMentions(nil, block, m.Instructions(block, nil)) {
			text, ok := m.TextAt(mention.Addr)
			if ok && text[0] == '-' && len(text) <= longest && !strings.ContainsAny(text, " \n%") {
				options = append(options, strconv.Quote(text))
			}
		}
	}
	if len(options) == 0 {
		return "another option, variable (--env) or file of settings"
	}
	return "another option, perhaps " + strings.Join(slices.Compact(options), " or ")
}

func (r *round) withoutWay(n cfg.Node) string {
	if r.isTaken(n) {
		return fmt.Sprintf("%s is called through a pointer or from outside, and no likely caller has run; add a seed that uses it, "+
			"or rewrite the library that calls it too", r.Program.Label(n))
	}
	return `nothing that has run leads to it; see "sieverw inspect" with this target, and check the program's options`
}

// adviseOnOrder is for one of some ordered targets, which has run.
func (r *round) adviseOnOrder(index int, at cfg.Node) *Blocked {
	legs := r.Routes[0].Legs
	next := slices.IndexFunc(legs, func(leg hooks.Leg) bool { return !r.Cover.Has(leg.Counter) })
	b := &Blocked{Step: cfg.Step{From: cfg.NoNode, To: at}, Advice: "a run has passed all targets in order, but not in a fresh process"}
	switch {
	case next < 0:
	case index == next:
		b.Advice = fmt.Sprintf("it runs, but never after %s; check the order, or add a seed that has it", r.Targets[max(next-1, 0)].Name)
	default:
		b.Advice = fmt.Sprintf("it runs, but the order breaks off at %s", r.Targets[next].Name)
	}
	if next > 0 {
		b.Input = r.inputAt(legs[next].After)
	}
	return b
}
