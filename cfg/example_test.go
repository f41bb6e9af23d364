package cfg_test

import (
	"fmt"

	"github.com/sieverw/sieverw/cfg"
)

// The paper's first example: main calls init, parse and run in turn, and the target is parse.
// rewriter.LoadGraph gives the graph of a real program.
func ExampleGraph_Analyze() {
	call := func(callee, next cfg.BlockID) cfg.Block {
		return cfg.Block{Exit: cfg.Call, Callee: int32(callee), Succs: []cfg.BlockID{next}, Pad: cfg.NoBlock}
	}
	ret := func(f cfg.FuncID) cfg.Block { return cfg.Block{Func: f, Exit: cfg.Return, Pad: cfg.NoBlock} }
	module := &cfg.Module{
		Funcs: []cfg.Function{
			{Name: "main", Entry: 0, End: 4},
			{Name: "init", Entry: 4, End: 5},
			{Name: "parse", Entry: 5, End: 6},
			{Name: "run", Entry: 6, End: 7},
		},
		Blocks: []cfg.Block{call(4, 1), call(5, 2), call(6, 3), ret(0), ret(1), ret(2), ret(3)},
		Entry:  cfg.NoBlock,
		Main:   0,
	}
	graph := cfg.Link(module)
	parse := cfg.Target{Node: graph.Node(0, module.Funcs[2].Entry), IsFunction: true}
	analysis := graph.Analyze([]cfg.Target{parse}, cfg.ObservedView)
	for _, f := range module.Funcs {
		fmt.Println(f.Name, analysis.Allowed(graph.Node(0, f.Entry)))
	}
	// Output:
	// main true
	// init true
	// parse true
	// run false
}
