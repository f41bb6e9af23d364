package selfpatch

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// walker follows one function.
type walker struct {
	*analysis
	state
	summary summary
	depth   int  // of the calls that may still be followed
	frame   slot // the height that rbp stands for, or 0
	addr    uint64
	in      x86.Inst
}

// follow visits each block of a function once, after one that leads to it.
// What only a later turn of a loop would bring is missed.
func (a *analysis) follow(id cfg.FuncID, depth int) {
	f := &a.Funcs[id]
	a.summaries[id].begun = true
	w := walker{analysis: a, summary: a.summaries[id], depth: depth}
	states := make([]state, f.End-f.Entry)
	states[0] = entryState()
	for _, b := range a.order(f) {
		w.state = states[b-f.Entry]
		w.reached = true
		w.block(&a.Blocks[b])
		for _, to := range a.Blocks[b].Succs {
			if callee := a.Blocks[to].Func; callee != id {
				w.summary.returns |= w.call(callee)
			} else {
				states[to-f.Entry].join(&w.state)
			}
		}
	}
	a.summaries[id] = w.summary
}

// order lists a function's blocks in reverse postorder, so that each comes after all that lead to it but for loops.
func (a *analysis) order(f *cfg.Function) []cfg.BlockID {
	type visit struct {
		block cfg.BlockID
		next  int // of its successors
	}
	seen := make([]bool, f.End-f.Entry)
	var order []cfg.BlockID
	for root := f.Entry; root < f.End; root++ {
		if seen[root-f.Entry] {
			continue
		}
		seen[root-f.Entry] = true
		first := len(order)
		for path := []visit{{root, 0}}; len(path) > 0; {
			v := &path[len(path)-1]
			successors := a.Blocks[v.block].Succs
			if v.next == len(successors) {
				order = append(order, v.block)
				path = path[:len(path)-1]
				continue
			}
			to := successors[v.next]
			v.next++
			if to >= f.Entry && to < f.End && !seen[to-f.Entry] {
				seen[to-f.Entry] = true
				path = append(path, visit{to, 0})
			}
		}
		slices.Reverse(order[first:])
	}
	return order
}

func (w *walker) block(b *cfg.Block) {
	next := uint64(b.Addr)
	for code := w.im.Bytes(next, uint64(b.Size)); w.in.Decode(code); code = code[w.in.Len:] {
		w.addr = next
		next = w.in.Next(next)
		w.step()
	}
	var result taint
	switch b.Exit {
	case cfg.Call:
		result = w.call(w.Blocks[b.Callee].Func)
	case cfg.CallImport, cfg.JumpImport:
		w.callImport(w.Imports[b.Callee].Name)
	case cfg.Return:
		w.summary.returns |= w.registers[x86.RAX].taint
	}
	if b.Exit.IsCall() {
		// gcc keeps values in registers that it knows a direct callee to spare, so only rax is sure to change.
		for _, r := range arguments {
			w.registers[r].known = false
			if b.Exit != cfg.Call {
				w.registers[r].taint = 0
			}
		}
		w.registers[x86.RAX] = value{taint: result}
	}
}

// step applies one instruction.
func (w *walker) step() {
	in := &w.in
	if to, from, ok := in.MovedRegister(); ok {
		if to == x86.RBP && from == x86.RSP && w.height == wordSize {
			w.frame = w.height
		}
		w.registers[to] = w.registers[from]
		return
	}
	w.moveStack()
	if in.Flow() == x86.Syscall {
		w.systemCall(w.registers[x86.RAX], x86.RDI, x86.RDX)
	}
	if in.StoresToOperand() {
		w.store()
	}
	if in.IsDivide() {
		w.registers[x86.RAX] = value{pages: w.register(x86.RAX)}
		w.registers[x86.RDX] = value{}
		return
	}
	written := in.Writes()
	if written == 0 {
		return
	}
	result := w.result()
	for r := x86.RAX; written>>r != 0; r++ {
		if written.Has(r) {
			w.registers[r] = result
		}
	}
}

const wordSize = 8

func (w *walker) moveStack() {
	switch in := &w.in; {
	case in.IsPush():
		w.height += wordSize
	case in.IsPop():
		w.height -= wordSize
	case in.IsSubConstant() && in.RM() == x86.RSP:
		w.height += slot(in.Imm)
	case in.IsAddConstant() && in.RM() == x86.RSP:
		w.height -= slot(in.Imm)
	}
}

// result returns what the instruction leaves in the register that it writes.
func (w *walker) result() value {
	in := &w.in
	named, names := w.im.Named(w.addr, in)
	if _, number, ok := in.MovedConstant(); ok {
		return value{taint: w.constantTaint(named, names), known: true, number: int32(number), table: named}
	}
	switch {
	case in.ZeroesRegister():
		return value{known: true}
	case in.IsLea() && names:
		return value{taint: w.taintOf(named, in.RIPRelative()) | w.addressTaint(), table: named}
	case in.IsLea():
		return value{taint: w.addressTaint(), table: w.tableEntry()}
	case in.IsLoad() && in.Wide():
		return value{taint: w.loaded()}
	case in.IsAddConstant() && w.table(in.RM()) != 0:
		return value{taint: w.operandTaint(), table: w.table(in.RM()) + uint64(in.Imm)}
	case in.IsAddToOperand() || in.IsAddToRegister():
		return value{taint: w.operandTaint(), table: max(w.table(in.Reg()), w.table(in.RM()))}
	case in.IsMultiply() && !in.HasMem():
		return value{taint: w.registers[in.Reg()].pages | w.registers[in.RM()].pages}
	case in.IsMultiply():
		return value{taint: w.registers[in.Reg()].pages}
	case in.KeepsAddress():
		return value{taint: w.operandTaint()}
	}
	return value{}
}

// constantTaint is stricter, since a size or a mask may look like an address in a file that loads at a fixed one.
// It takes a round number only if a function starts there.
func (w *walker) constantTaint(addr uint64, valid bool) taint {
	const round = 256
	_, isEntry := slices.BinarySearchFunc(w.Funcs, cfg.Addr(addr), func(f cfg.Function, addr cfg.Addr) int {
		return cmp.Compare(f.Addr, addr)
	})
	return w.taintOf(addr, valid && (isEntry || addr%round != 0 && (addr+1)%round != 0))
}

func (w *walker) table(r x86.Reg) uint64 {
	if r == x86.NoReg || r == x86.RIP {
		return 0
	}
	return w.registers[r].table
}

// tableEntry returns what the memory operand names if any index is zero, or else 0.
func (w *walker) tableEntry() uint64 {
	m := w.in.Mem()
	if table := max(w.table(m.Base), w.table(m.Index)); table != 0 {
		return table + uint64(m.Disp)
	}
	named, _ := w.im.Named(w.addr, &w.in)
	return named
}

// taintOf takes the ends of the code's segment for code too: a program knows them as __executable_start and etext.
func (w *walker) taintOf(addr uint64, valid bool) taint {
	if valid && (w.im.InText(addr) || w.im.InText(addr-1) || addr == w.im.Span().Start) {
		return fromCode
	}
	return 0
}

func (w *walker) register(r x86.Reg) taint {
	if r == x86.NoReg || r == x86.RIP {
		return 0
	}
	return w.registers[r].taint
}

// addressTaint is that of the registers in a memory operand. A scaled index is no address.
func (w *walker) addressTaint() taint {
	m := w.in.Mem()
	if m.Shift != 0 {
		return w.register(m.Base)
	}
	return w.register(m.Base) | w.register(m.Index)
}

// operandTaint is that of a sum, a mask or a shift. A difference takes after its first operand alone.
func (w *walker) operandTaint() taint {
	in := &w.in
	var t taint
	for r := range x86.Reg(len(w.registers)) {
		if in.Writes().Has(r) {
			t |= w.registers[r].taint
		}
	}
	if !in.CombinesOperands() {
		return t
	}
	if in.HasMem() {
		return t | w.loaded()
	}
	return w.register(in.Reg()) | w.register(in.RM())
}

func (w *walker) stackSlot() (slot, bool) {
	m := w.in.Mem()
	if m.Base == x86.RBP && w.frame != 0 {
		return slot(m.Disp) - w.frame, m.Index == x86.NoReg
	}
	return slot(m.Disp) - w.height, m.Base == x86.RSP && m.Index == x86.NoReg
}

func (w *walker) variable() (uint64, bool) {
	if w.in.RIPRelative() {
		return w.in.RIPTarget(w.addr), true
	}
	m := w.in.Mem()
	return uint64(m.Disp), w.im.Fixed() && m.Base == x86.NoReg && m.Prefix == 0
}

func (w *walker) loaded() taint {
	if at, ok := w.stackSlot(); ok {
		return w.slots[at]
	}
	addr, ok := w.variable()
	if !ok {
		return w.constantTaint(w.im.Pointer(w.tableEntry()))
	}
	if r := w.im.RelocAt(addr); r != nil && r.Type == elf.R_X86_64_GLOB_DAT {
		symbol := w.im.DynSyms[r.Sym]
		return w.taintOf(symbol.Addr, symbol.Defined)
	}
	if w.knowsVariables && w.variables[addr] {
		return fromCode
	}
	return fromVariable | w.constantTaint(w.im.Pointer(addr))
}

func (w *walker) store() {
	var stored taint
	if w.in.IsStore() && w.in.Wide() {
		stored = w.register(w.in.Reg())
	} else {
		stored = w.constantTaint(uint64(w.in.Imm), w.im.Fixed() && w.in.ImmLen == 4)
	}
	if at, ok := w.stackSlot(); ok {
		if w.in.KeepsAddress() {
			stored |= w.slots[at]
		}
		w.state.store(at, stored)
		return
	}
	addr, isVariable := w.variable()
	switch {
	case !isVariable:
		w.write(w.addressTaint())
	case w.im.InText(addr):
		w.write(fromCode)
	case stored&fromCode != 0:
		w.variables[addr] = true
	}
}

// write notes a store. Far down a chain of calls, nearly any argument seems to reach one.
// So only a function's own stores count for its callers.
func (w *walker) write(through taint) {
	w.summary.writes |= through & fromArguments
	w.noteWrite(through)
}

func (w *walker) noteWrite(through taint) {
	if through&fromCode != 0 && w.writes == 0 && !w.knowsVariables {
		w.writes = w.addr
	}
}

// unlock notes that memory is made writable. reach is how many callers up that may still be meant for code.
func (w *walker) unlock(address taint, reach int) {
	if address&fromArguments != 0 && reach > 0 {
		w.summary.unlocks |= address & fromArguments
		w.summary.reach = max(w.summary.reach, reach-1)
	}
	w.needsVariables = w.needsVariables || address&fromVariable != 0
	if address&fromCode != 0 && w.unlocks == 0 {
		w.unlocks = w.addr
	}
}

// call returns the taint of the result.
func (w *walker) call(f cfg.FuncID) taint {
	callee := w.summarise(f, w.depth)
	w.unlock(w.passed(callee.unlocks), callee.reach)
	w.noteWrite(w.passed(callee.writes))
	return w.passed(callee.returns)
}

var (
	protectors = map[string]bool{"mprotect": true, "pkey_mprotect": true}
	copiers    = map[string]bool{"memcpy": true, "memmove": true, "memset": true, "__memcpy_chk": true}
	// offsetOf gives the argument that is an address when the file is /proc/self/mem.
	offsetOf = map[string]x86.Reg{
		"pwrite": x86.RCX, "pwrite64": x86.RCX, "lseek": x86.RSI, "lseek64": x86.RSI, "fseek": x86.RSI,
	}
)

func (w *walker) callImport(name string) {
	offset, seeks := offsetOf[name]
	switch {
	case protectors[name]:
		w.protect(x86.RDI, x86.RDX)
	case name == "syscall":
		w.systemCall(w.registers[x86.RDI], x86.RSI, x86.RCX)
	case copiers[name]:
		w.write(w.register(x86.RDI))
	case seeks && w.ownMemory:
		w.unlock(w.register(offset), maxCallers)
	}
}

const (
	sysMprotect     = 10
	sysPkeyMprotect = 329
	mayWrite        = 2
	mayRun          = 4
)

func (w *walker) systemCall(number value, address, protection x86.Reg) {
	if number.known && (number.number == sysMprotect || number.number == sysPkeyMprotect) {
		w.protect(address, protection)
	}
}

func (w *walker) protect(address, protection x86.Reg) {
	p, at := w.registers[protection], w.registers[address]
	if at.known && w.im.Fixed() && w.im.Executable(uint64(at.number)) || at.table == w.im.Span().Start && at.table != 0 {
		at.taint |= fromCode
	}
	runs := !p.known || p.number&mayRun != 0
	w.unlocked = w.unlocked || runs
	switch {
	case p.known && p.number&mayWrite == 0:
	case runs:
		w.unlock(at.taint, maxCallers)
	default:
		// Allocators do this too, a few calls below free and realloc, whatever they are given.
		const wrappers = 2
		w.unlock(at.taint, wrappers)
	}
}
