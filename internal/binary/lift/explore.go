package lift

import (
	"cmp"
	"math"
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/eh"
)

// height is how many bytes the stack has grown since the function's entry.
type height int32

const unknownHeight height = math.MinInt32

// start is a place where control arrives.
type start struct {
	addr   uint64
	height height
}

type reference struct {
	start
	role role
}

// explored is what following a unit's control flow gave.
type explored struct {
	blocks     []block // by part, then by address
	refs       []reference
	pointers   []uint64 // addresses in code that it computes
	reads      []uint64 // addresses in code that it uses as data
	tables     []*Table
	labels     []uint64
	cuts       []uint64 // the ends of its parts that lie inside one of its instructions
	leave      string
	odd        bool // it holds something that a compiler would not write
	open       bool // some of its original code may still run
	usesReturn bool // it takes its return address for a pointer to data
	savesFrame bool // it is setjmp or the like
	unordered  bool // it makes a system call that starts a thread or sets a signal handler
	switches   bool // it loads another context
}

// inst is an instruction that control reaches.
type inst struct {
	x86.Inst
	addr   uint64
	height height
	preds  int32 // the first of its entries in explorer.preds, or -1
	leader bool
	next   bool // control goes on to the following instruction
	guess  bool // it was reached only by guessing at a label
	table  *Table
}

type pred struct{ inst, next int32 }

type arrival struct {
	start
	from  int32 // the instruction that goes there, or -1
	guess bool
}

// explorer follows the control flow of one unit at a time. Its buffers are reused.
type explorer struct {
	*lifter
	u        *unit
	index    [][]int32 // by part and offset: 1 + the index of the instruction there
	insts    []inst
	preds    []pred
	work     []arrival
	deferred []arrival       // forward jumps that may be tail calls
	jumps    []int32         // indirect jumps that have no table yet
	frame    height          // the height that rbp stands for
	large    bool            // it holds an address in a 64-bit constant
	computed bool            // some indirect jump stays inside the function
	data     []uint64        // other addresses that it names
	landings map[uint64]bool // its labels, and the cases of its tables
	owed     int             // steps of effort
}

func (e *explorer) explore(l *lifter, u *unit) {
	e.reset(l, u)
	defer e.pay()
	for i := range u.parts {
		if p := &u.parts[i]; i == 0 || p.FDE == nil {
			e.arrive(start{p.Start, p.height}, -1, false)
		}
	}
	e.drain()
	for _, s := range u.side {
		e.arrive(s, -1, false)
	}
	e.addLandingPads()
	for progress := true; progress; {
		progress = e.drain() || e.resolveTables() || e.settleDeferred() || e.findLabels()
		if !e.charge(len(e.jumps) + len(e.deferred)) {
			return
		}
	}
	e.findUnexplained()
	e.formBlocks()
}

func (e *explorer) reset(l *lifter, u *unit) {
	*e = explorer{
		lifter: l, u: u, frame: unknownHeight,
		index: e.index, insts: e.insts[:0], preds: e.preds[:0], work: e.work[:0], data: e.data[:0],
	}
	u.explored = explored{}
	for len(e.index) < len(u.parts) {
		e.index = append(e.index, nil)
	}
	for i := range u.parts {
		e.index[i] = e.index[i][:0]
		u.parts[i].reached = u.parts[i].Start
	}
}

func (e *explorer) addLandingPads() {
	for i := range e.u.parts {
		p := &e.u.parts[i]
		if p.FDE == nil {
			continue
		}
		if p.FDE.CIE.Signal {
			e.u.leave = leaveSignalReturn
		} else if !p.FDE.Understood() {
			e.u.leave = "its unwind data has an unknown instruction"
		}
		if p.FDE.LSDA == 0 {
			continue
		}
		var err error
		p.LSDA, err = eh.ReadLSDA(e.im, p.FDE)
		if err != nil {
			e.u.leave = err.Error()
			continue
		}
		e.charge(len(p.LSDA.Sites) * len(e.u.parts))
		for _, site := range p.LSDA.Sites {
			if site.Pad != 0 {
				e.arrive(start{site.Pad, unknownHeight}, -1, false)
			}
		}
	}
}

// arrive notes that control goes to s, in this unit or another.
func (e *explorer) arrive(s start, from int32, guess bool) {
	if e.u.partAt(s.addr) >= 0 {
		e.work = append(e.work, arrival{s, from, guess})
		return
	}
	role := asFragment
	if from >= 0 && e.insts[from].Flow() == x86.Jump && s.height == 0 {
		role = asFunction
	}
	e.refer(s, role, guess)
}

func (e *explorer) refer(s start, role role, guess bool) {
	if guess {
		role = asNothing
	}
	if !e.inPLT(s.addr) {
		e.u.refs = append(e.u.refs, reference{s, role})
	}
}

// at returns the index of the instruction at addr, or -1.
func (e *explorer) at(addr uint64) int32 {
	if p := e.u.partAt(addr); p >= 0 && addr-e.u.parts[p].Start < uint64(len(e.index[p])) {
		return e.index[p][addr-e.u.parts[p].Start] - 1
	}
	return -1
}

// drain traces from every waiting arrival, and reports whether there was one.
func (e *explorer) drain() bool {
	waiting := len(e.work) > 0
	for len(e.work) > 0 && e.charge(len(e.u.parts)) {
		a := e.work[len(e.work)-1]
		e.work = e.work[:len(e.work)-1]
		e.trace(a)
	}
	return waiting
}

// trace decodes from an arrival until control leaves or joins known code.
func (e *explorer) trace(a arrival) {
	partIndex := e.u.partAt(a.addr)
	p, index := &e.u.parts[partIndex], &e.index[partIndex]
	code := e.im.At(a.addr)
	for leader := true; e.charge(len(e.u.parts)); {
		offset := int(a.addr - p.Start)
		if offset >= len(*index) {
			const slack = 64 // so that the index does not grow for each instruction
			more := offset + slack - len(*index)
			*index = append(*index, make([]int32, more)...)
			e.charge(more / slack)
		}
		if known := (*index)[offset] - 1; known >= 0 {
			e.insts[known].leader = true
			e.link(a.from, known)
			return
		}
		i := int32(len(e.insts))
		e.insts = append(e.insts, inst{addr: a.addr, height: a.height, preds: -1, leader: leader, guess: a.guess})
		in := &e.insts[i]
		if isKnown := in.Decode(code) && !in.Unsure; !isKnown || in.Next(a.addr) > p.End {
			if isKnown && !a.guess {
				e.u.cuts = append(e.u.cuts, p.End)
			}
			e.insts = e.insts[:i]
			e.u.odd = true
			e.u.open = true
			return
		}
		(*index)[offset] = i + 1
		e.link(a.from, i)
		a.addr = in.Next(a.addr)
		a.height = e.heightAfter(in)
		a.from = i
		p.reached = max(p.reached, a.addr)
		code = code[in.Len:]
		e.inspect(in)
		in.next = e.follow(i, a.height, p)
		if !in.next {
			return
		}
		if a.addr == p.End {
			e.u.odd = e.u.odd || e.u.origin != certain
			e.arrive(start{e.fallsInto(a.addr), a.height}, i, a.guess)
			return
		}
		leader = in.Flow() != x86.Next
	}
}

func (e *explorer) link(from, to int32) {
	if from >= 0 {
		e.preds = append(e.preds, pred{from, e.insts[to].preds})
		e.insts[to].preds = int32(len(e.preds) - 1)
	}
}

// follow queues where an instruction sends control, and reports whether it can also go on.
func (e *explorer) follow(i int32, h height, p *part) bool {
	in := &e.insts[i]
	target := start{in.Target(in.addr), h}
	switch in.Flow() {
	case x86.Next:
		return !in.IsBreakpoint() || p.FDE != nil && e.skipPadding(in.addr, p.End) < p.End
	case x86.Jump:
		if p.FDE == nil && h == 0 && target.addr >= p.reached && p.Contains(target.addr) {
			e.deferred = append(e.deferred, arrival{target, i, in.guess})
		} else {
			e.arrive(target, i, in.guess)
		}
	case x86.Branch, x86.Loop:
		e.arrive(target, i, in.guess)
		return true
	case x86.Call, x86.CallIndirect:
		return e.followCall(in, p)
	case x86.JumpIndirect:
		if d := e.destination(in); d.kind == toUnknown {
			e.jumps = append(e.jumps, i)
		} else if d.kind == toCode {
			e.refer(start{addr: d.addr}, asFunction, in.guess)
		}
	case x86.Return:
		e.u.odd = e.u.odd || h != 0 && h != unknownHeight
	case x86.Syscall:
		return e.skipPadding(in.Next(in.addr), p.End) < p.End
	}
	return false
}

func (e *explorer) followCall(in *inst, p *part) bool {
	if ReadsOwnAddress(&in.Inst) {
		return true
	}
	d := e.destination(in)
	if d.kind == toCode && p.FDE != nil && p.Contains(d.addr) && d.addr != e.u.entry {
		e.arrive(start{d.addr, unknownHeight}, -1, in.guess)
	} else if d.kind == toCode {
		e.refer(start{addr: d.addr}, asFunction, in.guess)
	}
	if d.kind == toImport && importEndless(d.name) || d.kind == toCode && e.endless[d.addr] {
		return false
	}
	return e.skipPadding(in.Next(in.addr), p.End) < p.End
}

// ReadsOwnAddress reports whether the instruction is a call of the next one, made to learn its address.
func ReadsOwnAddress(in *x86.Inst) bool { return in.Flow() == x86.Call && in.Imm == 0 }

type destinationKind uint8

const (
	toUnknown destinationKind = iota
	toCode
	toImport
)

type destination struct {
	kind destinationKind
	addr uint64
	name string
}

// destination says where a call or an unconditional jump goes.
func (e *explorer) destination(in *inst) destination {
	if flow := in.Flow(); flow == x86.Call || flow == x86.Jump {
		if target := in.Target(in.addr); e.u.partAt(target) < 0 && e.inPLT(target) {
			return destination{kind: toImport, name: e.im.ImportAt(target)}
		}
		return destination{kind: toCode, addr: in.Target(in.addr)}
	}
	if !in.RIPRelative() {
		return e.farDestination(in)
	}
	return e.through(in.RIPTarget(in.addr))
}

// through says where a slot of the GOT leads.
func (e *explorer) through(slot uint64) destination {
	if name, ok := e.im.ImportThrough(slot); ok {
		return destination{kind: toImport, name: name}
	}
	if addr, ok := e.localThrough(slot); ok {
		return destination{kind: toCode, addr: addr}
	}
	return destination{}
}

// settleDeferred decides, for the nearest forward jump made with no frame, whether it stays in the function.
func (e *explorer) settleDeferred() bool {
	if len(e.deferred) == 0 {
		return false
	}
	slices.SortFunc(e.deferred, func(a, b arrival) int { return cmp.Compare(a.addr, b.addr) })
	a := e.deferred[0]
	e.deferred = e.deferred[1:]
	p := &e.u.parts[e.u.partAt(a.addr)]
	if a.addr < p.reached || e.branchesBack(a.addr, p) && !e.called.has(a.addr) {
		e.work = append(e.work, a)
	} else {
		e.refer(a.start, asFunction, a.guess)
	}
	return true
}

// branchesBack reports whether the code at addr soon branches to before addr, as the test of a loop does.
func (e *explorer) branchesBack(addr uint64, p *part) bool {
	const longestTest = 64 // instructions
	var in x86.Inst
	at := addr
	for range longestTest {
		if !in.Decode(e.im.At(at)) {
			break
		}
		flow, target := in.Flow(), in.Target(at)
		isBack := target > p.Start && target < addr
		if isBack && (flow == x86.Branch || flow == x86.Jump && target <= p.reached) {
			return true
		}
		if flow == x86.Jump || flow == x86.Return || flow == x86.JumpIndirect {
			break
		}
		at = in.Next(at)
	}
	return false
}
