package executor

import (
	"sync/atomic"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Edges returns the indirect edges that runs have logged since the last call.
func (e *Executor) Edges() []cfg.Edge {
	var edges []cfg.Edge
	count := min(atomic.SwapUint32(&e.control.EdgeCount, 0), abi.MaxEdges)
	for _, logged := range e.control.Edges[:count] {
		if edge, ok := e.translate(logged); ok {
			edges = append(edges, edge)
		}
	}
	return edges
}

// Place splits a place into its module, or nil, and the rest.
func (e *Executor) Place(place uint64) (*program.Module, uint64) {
	rest := place & (1<<abi.PlaceShift - 1)
	if i := place>>abi.PlaceShift - 1; i < uint64(len(e.Program.Modules)) {
		return e.Program.Modules[i], rest
	}
	return nil, rest
}

func (e *Executor) translate(logged abi.Edge) (cfg.Edge, bool) {
	switch logged.Kind {
	case abi.EdgeJump:
		return e.translateJump(logged)
	case abi.EdgeThread:
		return e.translateStart(logged, cfg.Thread)
	case abi.EdgeHandler:
		return e.translateStart(logged, cfg.Handler)
	case abi.EdgeUnordered:
		callee := e.functionAt(logged.To)
		return cfg.Edge{Site: cfg.NoNode, Callee: callee, Kind: cfg.Unordered}, callee != cfg.NoNode
	case abi.EdgeCall:
		return e.translateCall(logged, cfg.Indirect)
	case abi.EdgeCallback:
		return e.translateCall(logged, cfg.Callback)
	case abi.EdgeFirstCall:
		return e.translateCall(logged, cfg.Thread)
	}
	return cfg.Edge{}, false
}

func (e *Executor) translateCall(logged abi.Edge, kind cfg.EdgeKind) (cfg.Edge, bool) {
	edge := cfg.Edge{Site: e.callBefore(logged.From), Callee: e.functionAt(logged.To), Kind: kind}
	return edge, edge.Site != cfg.NoNode && edge.Callee != cfg.NoNode
}

func (e *Executor) translateJump(logged abi.Edge) (cfg.Edge, bool) {
	from, block := e.Place(logged.From)
	to, addr := e.Place(logged.To)
	if from == nil || to == nil || block >= uint64(len(from.Blocks)) {
		return cfg.Edge{}, false
	}
	edge := cfg.Edge{Site: e.node(from, cfg.BlockID(block)), Callee: e.node(to, to.BlockAt(cfg.Addr(addr)))}
	return edge, edge.Callee != cfg.NoNode
}

func (e *Executor) translateStart(logged abi.Edge, kind cfg.EdgeKind) (cfg.Edge, bool) {
	from, block := e.Place(logged.From)
	to, addr := e.Place(logged.To)
	if from == nil || to == nil || block >= uint64(len(from.Blocks)) {
		return cfg.Edge{}, false
	}
	callee, ok := e.Program.EntryAt(to, addr)
	return cfg.Edge{Site: e.node(from, cfg.BlockID(block)), Callee: callee, Kind: kind}, ok
}

// functionAt takes a place whose rest is the number of a function, and returns its entry.
func (e *Executor) functionAt(place uint64) cfg.Node {
	m, function := e.Place(place)
	if m == nil || function >= uint64(len(m.Funcs)) {
		return cfg.NoNode
	}
	return e.node(m, m.Funcs[function].Entry)
}

// callBefore takes the place of a return address.
func (e *Executor) callBefore(place uint64) cfg.Node {
	m, addr := e.Place(place)
	if m == nil {
		return cfg.NoNode
	}
	return e.node(m, m.BlockOfCopy(addr-1))
}

func (e *Executor) node(m *program.Module, block cfg.BlockID) cfg.Node {
	if block == cfg.NoBlock {
		return cfg.NoNode
	}
	return e.Program.Graph.Node(m.Index, block)
}
