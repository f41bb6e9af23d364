package cfg

import (
	"maps"
	"slices"
	"strings"
)

// linker collects the edges that the code itself shows.
type linker struct {
	*Graph
	flow, calls []edge
	restarts    []edge // from a call that may start the program again; they lead to a target, and bring nothing into Whole
	next        Node
	exports     map[string]Node
	pools       map[Pool]Node
	hasGuests   bool // there are more programs than the first
}

// executes lists the imports that start a program, which may be this one.
var executes = strings.Fields(`execl execle execlp execv execve execveat execvp execvpe fexecve posix_spawn posix_spawnp`)

// shells lists those that start one by way of a shell. A campaign follows that only if it has guests.
var shells = []string{"system", "popen"}

// newLinker makes room for as many edges as compiled code has, since growing lists of millions costs more than filling them.
func newLinker(g *Graph, next Node) linker {
	blocks := g.Blocks()
	return linker{Graph: g, next: next, flow: make([]edge, 0, blocks*7/4), calls: make([]edge, 0, blocks/2)}
}

func (l *linker) addFlow(from, to Node) { l.flow = append(l.flow, edge{from, to}) }
func (l *linker) addCall(from, to Node) { l.calls = append(l.calls, edge{from, to}) }

// linkPools gives a node to each pool that has members.
func (l *linker) linkPools() {
	l.pools = map[Pool]Node{}
	for module, m := range l.Modules {
		if m.Bounds == nil {
			continue
		}
		for _, pool := range slices.Sorted(maps.Keys(m.Bounds.Members)) {
			if _, known := l.pools[pool]; !known {
				l.pools[pool] = l.next
				l.next++
			}
			for _, entry := range m.Bounds.Members[pool] {
				l.addCall(l.pools[pool], l.Node(module, entry))
			}
		}
	}
	l.endOfPools = l.next
}

func (l *linker) linkUnresolved(module int, id BlockID) {
	n, pools, isBounded := l.Node(module, id), []Pool(nil), false
	if bounds := l.Modules[module].Bounds; bounds != nil {
		pools, isBounded = bounds.Sites[id]
	}
	if !isBounded {
		l.addCall(n, l.taken)
	}
	for _, pool := range pools {
		if to, ok := l.pools[pool]; ok {
			l.addCall(n, to)
		}
	}
}

func (l *linker) hasExitHandlers() bool {
	return slices.ContainsFunc(l.Modules, func(m *Module) bool { return m.Bounds == nil || !m.Bounds.NoExitHandlers })
}

func (l *linker) linkRoot() {
	l.addFlow(l.startup, l.early)
	l.addFlow(l.early, l.main)
	l.addFlow(l.main, l.late)
	if l.hasExitHandlers() {
		l.addCall(l.late, l.taken)
	}
	l.marks[l.early], l.marks[l.late] = repeats, repeats
	for module, m := range l.Modules {
		if module == 0 || m.Guest {
			l.linkProgram(module)
			l.hasGuests = m.Guest
		}
	}
}

// linkProgram makes a program one that a start may lead to. A run starts again wherever it executes one.
func (l *linker) linkProgram(module int) {
	program := l.Modules[module]
	if program.Entry != NoBlock {
		l.addCall(l.startup, l.Node(module, program.Entry))
		if program.Static && program.Main != NoBlock {
			// Start-up code calls exit when main returns, so it comes after main as well as before.
			l.addCall(l.late, l.Node(module, program.Entry))
		}
	}
	if program.Main != NoBlock && (program.Driver == nil || !program.Driver.StopsMain) {
		l.addCall(l.main, l.Node(module, program.Main))
	}
}

// linkDriver gives each direct call a step of the root, after main.
func (l *linker) linkDriver() {
	driver := l.Modules[0].Driver
	if driver == nil {
		return
	}
	before := l.main
	for _, entry := range driver.Calls {
		l.addFlow(before, l.next)
		l.addCall(l.next, entry)
		before = l.next
		l.next++
	}
}

func (l *linker) linkModule(module int) {
	m := l.Modules[module]
	for _, b := range m.Early {
		l.addCall(l.early, l.Node(module, b))
	}
	for _, b := range m.Late {
		l.addCall(l.late, l.Node(module, b))
	}
	resolved := make([]Node, len(m.Imports))
	for i, imported := range m.Imports {
		resolved[i] = l.lookUp(imported.Name)
	}
	for i := range m.Funcs {
		f := &m.Funcs[i]
		if f.Taken {
			l.addCall(l.taken, l.Node(module, f.Entry))
		}
		computed, returnsTwice := false, false
		for b := f.Entry; b < f.End; b++ {
			l.linkBlock(module, b, resolved)
			computed = computed || m.Blocks[b].Exit == JumpComputed
			returnsTwice = returnsTwice || m.Blocks[b].Traits&ReturnsTwice != 0
		}
		if computed {
			l.linkComputedJumps(module, f)
		}
		if returnsTwice {
			l.linkSecondReturns(module, f)
		}
	}
}

func (l *linker) linkComputedJumps(module int, f *Function) {
	l.linkAll(module, f,
		func(b *Block) bool { return b.Exit == JumpComputed },
		func(id BlockID) []BlockID { return []BlockID{id} })
}

// linkSecondReturns leads to a setjmp from wherever a longjmp may come: from any call, and in a signal's handler from any block.
func (l *linker) linkSecondReturns(module int, f *Function) {
	blocks := l.Modules[module].Blocks
	takesSignals := slices.ContainsFunc(l.Modules, func(m *Module) bool { return m.Unordered })
	l.linkAll(module, f,
		func(b *Block) bool { return b.Exit.IsCall() || takesSignals },
		func(id BlockID) []BlockID {
			if blocks[id].Traits&ReturnsTwice != 0 {
				return blocks[id].Succs
			}
			return nil
		})
}

// gatherExports gives each name to the first module that has it, as the loader does.
func (l *linker) gatherExports() {
	l.exports = map[string]Node{}
	for i, m := range slices.Backward(l.Modules) {
		for name, b := range m.Exports {
			l.exports[name] = l.Node(i, b)
		}
	}
}

func (l *linker) lookUp(name string) Node {
	if n, ok := l.exports[name]; ok && name != "" {
		return n
	}
	return NoNode
}

func (l *linker) linkBlock(module int, id BlockID, resolved []Node) {
	m, n := l.Modules[module], l.Node(module, id)
	b := &m.Blocks[id]
	for _, to := range b.Succs {
		l.addFlow(n, l.Node(module, to))
	}
	if b.Pad != NoBlock {
		l.addFlow(n, l.Node(module, b.Pad))
	}
	switch b.Exit {
	case Call:
		l.addCall(n, l.Node(module, BlockID(b.Callee)))
	case CallIndirect, JumpIndirect, JumpComputed, Escape:
		l.linkUnresolved(module, id)
	case CallImport, JumpImport:
		if name := m.Imports[b.Callee].Name; slices.Contains(executes, name) || l.hasGuests && slices.Contains(shells, name) {
			l.restarts = append(l.restarts, edge{n, l.startup})
		}
		switch role := m.Imports[b.Callee].Role; {
		case role == RunsMain && l.Modules[0].Main != NoBlock:
		case m.Imports[b.Callee].Name == "__cxa_finalize" && !l.hasExitHandlers():
		case role == Exits:
			l.addCall(n, l.late)
		case resolved[b.Callee] != NoNode:
			l.addCall(n, resolved[b.Callee])
		case role != NoCallBack:
			l.addCall(n, l.taken)
			l.marks[n] |= repeatsIfSound
		}
	}
}

// linkAll gives a flow edge from each of a function's sources to each of its
// destinations. They pass through one new node, to keep their number linear.
func (l *linker) linkAll(module int, f *Function, source func(*Block) bool, destinations func(BlockID) []BlockID) {
	blocks, undo := l.Modules[module].Blocks, len(l.flow)
	for b := f.Entry; b < f.End; b++ {
		if source(&blocks[b]) {
			l.addFlow(l.Node(module, b), l.next)
		}
	}
	sources := len(l.flow)
	for b := f.Entry; b < f.End && sources > undo; b++ {
		for _, to := range destinations(b) {
			l.addFlow(l.next, l.Node(module, to))
		}
	}
	if len(l.flow) > sources {
		l.next++
	} else {
		l.flow = l.flow[:undo]
	}
}
