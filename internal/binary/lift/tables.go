package lift

import (
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

const (
	maxSearch  = 1 << 16 // instructions that one search for definitions may visit
	maxEntries = 1 << 16 // of one table: a switch on 16 bits
	maxGuard   = 12      // instructions from the compare that bounds an index to the load
	// stepsPerEntry is high because an entry is kept, and gets a shadow and an edge.
	stepsPerEntry = 8
)

// callerSaved is rax, rcx, rdx, rsi, rdi and r8 to r11.
var callerSaved = x86.RegSet(0b0000_1111_1100_0111)

// definitions returns the instructions whose value of reg can arrive at instruction i, looking through moves.
func (e *explorer) definitions(i int32, reg x86.Reg) []int32 {
	found, _ := e.reaching(i, reg)
	return found
}

// reaching is definitions. It also reports whether they are all: that no value comes from a caller or a callee.
func (e *explorer) reaching(i int32, reg x86.Reg) (found []int32, complete bool) {
	type query struct {
		inst int32
		reg  x86.Reg
	}
	complete = true
	seen := map[query]bool{}
	for work := []query{{i, reg}}; len(work) > 0 && len(seen) < maxSearch && e.charge(1); {
		q := work[len(work)-1]
		work = work[:len(work)-1]
		complete = complete && e.insts[q.inst].addr != e.u.entry
		for p := e.insts[q.inst].preds; p >= 0 && e.charge(1); p = e.preds[p].next {
			next := query{e.preds[p].inst, q.reg}
			if seen[next] {
				continue
			}
			seen[next] = true
			in := &e.insts[next.inst]
			complete = complete && (in.Flow() != x86.Call || q.reg != x86.RAX)
			// A direct call is looked through: gcc keeps values in any register that it knows a callee to spare.
			if to, from, ok := in.MovedRegister(); ok && to == q.reg {
				work = append(work, query{next.inst, from})
			} else if in.Writes().Has(q.reg) || in.Flow() == x86.CallIndirect && callerSaved.Has(q.reg) {
				found = append(found, next.inst)
			} else {
				work = append(work, next)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found), complete && len(seen) < maxSearch
}

// definition returns the one instruction that sets reg for instruction i, or -1.
func (e *explorer) definition(i int32, reg x86.Reg) int32 {
	if found := e.definitions(i, reg); len(found) == 1 {
		return found[0]
	}
	return -1
}

// tableBase returns the table that reg points to at instruction i. Other values
// are taken to come by paths that cannot run, such as past a call that never returns.
func (e *explorer) tableBase(i int32, reg x86.Reg) (uint64, bool) {
	var bases []uint64
	for _, def := range e.definitions(i, reg) {
		in := &e.insts[def]
		if _, addr, ok := e.loadedAddress(in.addr, &in.Inst); ok && !in.IsLoad() && e.readTable(addr, true, 0) != nil {
			bases = append(bases, addr)
		}
	}
	bases = newAddrSet(bases)
	if len(bases) != 1 {
		return 0, false
	}
	return bases[0], true
}

// resolveTables finds tables for indirect jumps, and reports whether it found one.
func (e *explorer) resolveTables() bool {
	before := len(e.jumps)
	e.jumps = slices.DeleteFunc(e.jumps, func(i int32) bool {
		table := e.findTable(i)
		if table == nil {
			return false
		}
		in := &e.insts[i]
		in.table = table
		e.u.tables = append(e.u.tables, table)
		e.charge(len(e.u.tables)) // the rewriter compares each with the others
		for _, target := range newAddrSet(table.Targets[:table.cases]) {
			e.addLanding(target)
			if !e.atPartEnd(target) {
				e.arrive(start{target, in.height}, i, in.guess)
			}
		}
		return true
	})
	return len(e.jumps) < before
}

// atPartEnd reports whether addr is just past a part, where clang points the cases that cannot happen.
func (e *explorer) atPartEnd(addr uint64) bool {
	return slices.ContainsFunc(e.u.parts, func(p part) bool {
		return addr == p.End || p.Contains(addr) && e.skipPadding(addr, p.End) == p.End
	})
}

func (e *explorer) findTable(jump int32) *Table {
	load := jump
	if reg := e.insts[jump].RM(); reg != x86.NoReg {
		load = e.definition(jump, reg)
		if load < 0 {
			return nil
		}
	}
	in := &e.insts[load]
	if m := in.Mem(); in.HasMem() && (load == jump || in.IsLoad()) {
		if !e.im.Fixed() || m.Base != x86.NoReg || m.Shift != 3 || m.Prefix != 0 {
			return nil
		}
		return e.loadedBy(load, e.readTable(uint64(m.Disp), false, e.caseLimit(load)))
	}
	a, b, ok := sumOperands(&in.Inst)
	if !ok {
		return nil
	}
	if table := e.relativeTable(load, a, b); table != nil {
		return table
	}
	return e.relativeTable(load, b, a)
}

// sumOperands returns the registers that a 64-bit add or lea adds.
func sumOperands(in *x86.Inst) (a, b x86.Reg, ok bool) {
	if m := in.Mem(); in.IsLea() {
		return m.Base, m.Index, isRegister(m.Base) && isRegister(m.Index) && m.Shift == 0 && m.Disp == 0
	}
	return in.Reg(), in.RM(), (in.IsAddToOperand() || in.IsAddToRegister()) && in.Wide() && !in.HasMem()
}

func isRegister(r x86.Reg) bool { return r != x86.NoReg && r != x86.RIP }

// relativeTable matches "base + table[i]", where base is the table's own address.
func (e *explorer) relativeTable(sum int32, base, offset x86.Reg) *Table {
	load := e.definition(sum, offset)
	if load >= 0 && e.insts[load].IsWidenRAX() {
		load = e.definition(load, x86.RAX)
	} else if load >= 0 && e.insts[load].IsLoadSigned() && !e.insts[load].HasMem() {
		load = e.definition(load, e.insts[load].RM())
	}
	if load < 0 {
		return nil
	}
	in := &e.insts[load]
	m := in.Mem()
	loadsOffset := in.HasMem() && (in.IsLoadSigned() || in.IsLoad() && !in.Wide())
	if !loadsOffset || m.Disp != 0 || m.Prefix != 0 || !isRegister(m.Base) {
		return nil
	}
	addr, ok := e.tableBase(sum, base)
	if !ok {
		return nil
	}
	from, ok := e.tableBase(load, m.Base)
	if from != addr && m.Index != x86.NoReg && m.Shift == 0 {
		from, ok = e.tableBase(load, m.Index)
	}
	if !ok || from != addr {
		return nil
	}
	return e.loadedBy(load, e.readTable(addr, true, e.caseLimit(load)))
}

func (e *explorer) loadedBy(load int32, t *Table) *Table {
	if t != nil {
		t.Load = e.insts[load].addr
	}
	return t
}

// caseLimit returns the number of cases that an unsigned compare just before the load allows, or 0.
func (e *explorer) caseLimit(i int32) int {
	guarded := false
	for n := 0; n < maxGuard && e.insts[i].preds >= 0; n++ {
		i = e.preds[e.insts[i].preds].inst
		in := &e.insts[i]
		if _, kills := in.FlagEffects(); guarded && kills != 0 {
			if highest, ok := in.ComparedConstant(); ok {
				return int(highest) + 1
			}
			break
		}
		if in.Flow() != x86.Next {
			guarded = in.Flow() == x86.Branch && in.Cond()&^1 == x86.BelowEqual
			if !guarded {
				break
			}
		}
	}
	return 0
}

// readTable reads a table that has at least one case inside the unit, or returns nil.
//
// The table is believed up to the next address that anything names, which
// parts two tables that lie side by side, or further if the compare says so.
func (e *explorer) readTable(addr uint64, relative bool, limit int) *Table {
	if !e.im.Constant(addr) {
		return nil
	}
	t := &Table{Addr: addr, Jump: cfg.NoBlock, Relative: relative}
	end := e.mentioned.after(addr)
	inner, aligned := false, true
	for len(t.Targets) < maxEntries && e.charge(stepsPerEntry+len(e.u.parts)) {
		at, target, ok := t.entry(e.im.At(addr), len(t.Targets))
		if !ok {
			break
		}
		own := e.u.partAt(target) >= 0 || e.atPartEnd(target)
		if !own && (at >= end && len(t.Targets) >= limit || !e.im.InText(target)) {
			break
		}
		t.Targets = append(t.Targets, target)
		believed := at < end && (limit == 0 || len(t.Targets) <= limit || own) || own && len(t.Targets) <= limit
		if believed && t.cases == len(t.Targets)-1 {
			t.cases++
			inner = inner || own && target != e.u.entry && !e.atPartEnd(target)
			aligned = aligned && target%functionAlignment == 0
		}
	}
	// With no FDE to bound the function, an array of function pointers differs from a table only in its alignment.
	if !inner || !relative && aligned && !e.u.framed() {
		return nil
	}
	return t
}

// entry reads the table's i-th entry from the bytes at its start, and returns where it is and where it leads.
func (t *Table) entry(data []byte, i int) (at, target uint64, ok bool) {
	const offsetSize = 4
	if t.Relative && len(data) >= (i+1)*offsetSize {
		distance := int32(binary.LittleEndian.Uint32(data[i*offsetSize:]))
		return t.Addr + uint64(i*offsetSize), t.Addr + uint64(distance), true
	}
	if !t.Relative && len(data) >= (i+1)*wordSize {
		return t.Addr + uint64(i*wordSize), binary.LittleEndian.Uint64(data[i*wordSize:]), true
	}
	return 0, 0, false
}
