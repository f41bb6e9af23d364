package compare

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/tool/compare/internal/llvm"
)

// Static sets the graph that was recovered from a stripped build against the compiler's own. Both have only direct calls.
type Static struct {
	Program   string   `json:"program"`
	Functions int      `json:"functions"`
	Found     int      `json:"functions_found"`
	Calls     int      `json:"call_edges"` // pairs of caller and callee
	Missed    []string `json:"missed_edges"`
	Extra     []string `json:"extra_edges"`

	// Each function that main can reach is the target in turn. The rest are means over those, as shares of all functions.
	Targets       int     `json:"targets"`
	Tripwired     float64 `json:"tripwired"`
	ByCompiler    float64 `json:"tripwired_by_compiler"`
	OnlyRecovered float64 `json:"tripwired_only_by_recovered"`
}

// maxStaticTargets bounds the analyses. The targets are then spread evenly over the program.
const maxStaticTargets = 1000

func (r *Run) buildGraph(ctx context.Context, p *Program) error {
	script := "(\n" + p.Build + "\n) 2> \"$OUT.text\" || { tail -n 6 \"$OUT.text\"; exit 1; }\nmv \"$OUT.text\" \"$OUT\""
	return r.compile(ctx, p, "graph", script, "CC=clang", "CXX=clang++", "CFLAGS=-O2 "+llvm.Flags)
}

func (r *Run) compareGraphs(p *Program) (*Static, error) {
	printed, readErr := limited.ReadFile(r.buildPath(p, "graph"), maxPrinted)
	symbols, symbolErr := image.OpenDebug(r.buildPath(p, "plain.debug"))
	recovered, err := program.Open(r.buildPath(p, "plain.sieve"))
	if err := cmp.Or(readErr, symbolErr, err); err != nil {
		return nil, err
	}
	truth := compilersModule(llvm.Parse(string(printed)), symbols.Symbols)
	if truth.Main == cfg.NoBlock {
		return nil, fmt.Errorf("the compiler printed no main for %s; its build must use $CFLAGS and leave standard error alone", p.Name)
	}
	s := &Static{Program: p.Name, Functions: len(truth.Funcs)}
	theirs, ours := newSide(cfg.Link(truth)), newSide(recovered.Graph)
	// The binary also has start-up code and helpers that this compiler never saw.
	maps.DeleteFunc(ours.entries, func(addr cfg.Addr, _ cfg.Node) bool { return !theirs.has(addr) })
	s.Found = len(ours.entries)
	s.compareCalls(theirs, ours)
	s.compareTripwires(theirs, ours)
	return s, nil
}

// compilersModule places the compiler's functions at the addresses of their symbols.
func compilersModule(functions []llvm.Function, symbols []image.Symbol) *cfg.Module {
	places := map[string][]cfg.Addr{}
	for _, s := range symbols {
		if s.Defined && s.Type == elf.STT_FUNC {
			places[s.Name] = append(places[s.Name], cfg.Addr(s.Addr))
		}
	}
	// Static functions of one name lie in the order in which they were compiled.
	placed, count := map[cfg.Addr]llvm.Function{}, map[string]int{}
	for _, f := range functions {
		if addrs := slices.Sorted(slices.Values(places[f.Name])); count[f.Name] < len(addrs) {
			placed[addrs[count[f.Name]]] = f
		}
		count[f.Name]++
	}
	m := &cfg.Module{Entry: cfg.NoBlock, Main: cfg.NoBlock, Imports: []cfg.Import{{Role: cfg.NoCallBack}}}
	entries, next := map[cfg.Addr]cfg.BlockID{}, cfg.BlockID(0)
	for _, addr := range slices.Sorted(maps.Keys(placed)) {
		f := cfg.Function{Name: placed[addr].Name, Addr: addr, Entry: next, End: next + cfg.BlockID(len(placed[addr].Blocks))}
		m.Funcs = append(m.Funcs, f)
		entries[addr] = f.Entry
		next = f.End
		if f.Name == "main" {
			m.Main = f.Entry
		}
	}
	for id, f := range m.Funcs {
		for _, from := range placed[f.Addr].Blocks {
			b := cfg.Block{Func: cfg.FuncID(id), Pad: cfg.NoBlock, Exit: from.Exit}
			for _, to := range from.Succs {
				b.Succs = append(b.Succs, f.Entry+cfg.BlockID(to))
			}
			if entry, defined := entries[nearest(places[from.Callee], f.Addr)]; defined {
				b.Callee = int32(entry)
			} else if b.Exit == cfg.Call {
				b.Exit = cfg.CallImport
			}
			if strings.HasSuffix(from.Callee, "setjmp") {
				b.Traits = cfg.ReturnsTwice
			}
			m.Blocks = append(m.Blocks, b)
		}
	}
	return m
}

// nearest picks, among functions of one name, the one from the caller's own file.
func nearest(addrs []cfg.Addr, to cfg.Addr) cfg.Addr {
	if len(addrs) == 0 {
		return 0
	}
	gap := func(addr cfg.Addr) cfg.Addr { return max(addr, to) - min(addr, to) }
	return slices.MinFunc(addrs, func(a, b cfg.Addr) int { return cmp.Compare(gap(a), gap(b)) })
}

// side is one of the two graphs, with its functions by address.
type side struct {
	*cfg.Graph
	entries map[cfg.Addr]cfg.Node
}

func newSide(g *cfg.Graph) side {
	s := side{g, map[cfg.Addr]cfg.Node{}}
	for _, f := range g.Modules[0].Funcs {
		s.entries[f.Addr] = g.Node(0, f.Entry)
	}
	return s
}

func (s side) has(addr cfg.Addr) bool {
	_, ok := s.entries[addr]
	return ok
}

// calls returns the pairs of caller and callee. A tail call is a jump in the binary, and a loop if it is to its own function.
func (s side) calls() map[[2]cfg.Addr]bool {
	m, pairs := s.Modules[0], map[[2]cfg.Addr]bool{}
	for _, b := range m.Blocks {
		next := b.Succs
		if b.Exit == cfg.Call {
			next = append(slices.Clone(next), cfg.BlockID(b.Callee))
		}
		for _, to := range next {
			caller, callee := m.Funcs[b.Func].Addr, m.Funcs[m.Blocks[to].Func].Addr
			if caller != callee && s.has(caller) && s.has(callee) {
				pairs[[2]cfg.Addr{caller, callee}] = true
			}
		}
	}
	return pairs
}

func (s *Static) compareCalls(theirs, ours side) {
	name := func(addr cfg.Addr) string {
		return program.Demangled(theirs.Modules[0].Funcs[theirs.Block(theirs.entries[addr]).Func].Name)
	}
	only := func(these, others map[[2]cfg.Addr]bool) []string {
		list := []string{}
		for pair := range these {
			if !others[pair] {
				list = append(list, name(pair[0])+" -> "+name(pair[1]))
			}
		}
		slices.Sort(list)
		return list
	}
	truth, found := theirs.calls(), ours.calls()
	s.Calls, s.Missed, s.Extra = len(truth), only(truth, found), only(found, truth)
}

func (s *Static) compareTripwires(theirs, ours side) {
	addrs := slices.Sorted(maps.Keys(ours.entries))
	var recovered, compiled, onlyRecovered int
	for group := range slices.Chunk(addrs, len(addrs)/maxStaticTargets+1) {
		analyse := func(s side) *cfg.Analysis {
			return s.Analyze([]cfg.Target{{Node: s.entries[group[0]], IsFunction: true}}, cfg.ObservedView)
		}
		truth, found := analyse(theirs), analyse(ours)
		if !truth.Reachable {
			continue
		}
		s.Targets++
		for _, addr := range addrs {
			allowed := truth.Allowed(theirs.entries[addr])
			if !allowed {
				compiled++
			}
			if !found.Allowed(ours.entries[addr]) {
				recovered++
				if allowed {
					onlyRecovered++
				}
			}
		}
	}
	all := float64(max(s.Targets*len(addrs), 1))
	s.Tripwired = float64(recovered) / all
	s.ByCompiler = float64(compiled) / all
	s.OnlyRecovered = float64(onlyRecovered) / all
}

func staticTable(rows []*Static) [][]string {
	table := [][]string{{
		"Against the compiler's graph", "Functions found", "Call edges", "Missed", "Extra",
		"Targets", "Tripwired", "By the compiler's", "Only by ours",
	}}
	share := func(part float64) string { return fmt.Sprintf("%.2f%%", 100*part) }
	for _, s := range rows {
		table = append(table, []string{
			s.Program, fmt.Sprintf("%d/%d", s.Found, s.Functions),
			fmt.Sprint(s.Calls), fmt.Sprint(len(s.Missed)), fmt.Sprint(len(s.Extra)),
			fmt.Sprint(s.Targets), share(s.Tripwired), share(s.ByCompiler), share(s.OnlyRecovered),
		})
	}
	return table
}
