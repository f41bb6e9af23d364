package fuzzer

import (
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/trampolines"
)

// siteID is an index of solver.compares.
type siteID uint32

// site is an instruction that compares two numbers, or a call that may compare two strings.
type site struct {
	node     cfg.Node
	hook     hooks.Hook
	constant bool   // the second operand is
	ordered  bool   // the branch asks which is greater, not whether they are equal
	bias     uint64 // was taken from the first operand just before, as for a range or a switch
	cases    bool   // the constant is the last case of a switch
	checksum int8   // above zero once it is known to test one; below zero for each time that it proved not to
}

func isCompare(in *program.Instruction) bool {
	return in.Map == 0 && (in.Op >= 0x38 && in.Op <= 0x3d || (in.Op == 0x80 || in.Op&0xfd == 0x81) && in.Ext() == 7)
}

// isDifference reports whether the instruction is a sub or an xor, which compilers use to test for equality too.
func isDifference(in *program.Instruction) bool {
	if in.Map != 0 || in.HasModRM && in.Op < 0x40 && in.Reg() == in.RM() {
		return false
	}
	return in.Op >= 0x28 && in.Op <= 0x35 && in.Op&7 < 6 || (in.Op == 0x80 || in.Op&0xfd == 0x81) && (in.Ext() == 5 || in.Ext() == 6)
}

// decides reports whether a difference goes into the branch that ends the rest of its block, alone or joined with others by or.
func decides(rest []program.Instruction) bool {
	return len(rest) > 0 && rest[len(rest)-1].Flow() == x86.Branch && !slices.ContainsFunc(rest, func(in program.Instruction) bool {
		_, kills := in.FlagEffects()
		return kills != 0 && (in.Map != 0 || in.Op&0xf8 != 0x08 && in.Op&0xf8 != 0x30)
	})
}

// operandsOf returns the two operands of an arithmetic instruction, unless one is ah or the like.
func operandsOf(in *program.Instruction) (a, b trampolines.Argument, ok bool) {
	size := in.Size()
	a = trampolines.Argument{Operand: asm.Reg(x86.RAX), Size: size}
	b = trampolines.Argument{Constant: int32(in.Imm)}
	if in.HasModRM {
		a.Operand = asm.OperandOf(&in.Inst, in.Addr)
	}
	if in.ImmLen == 0 {
		if b = (trampolines.Argument{Operand: asm.Reg(in.Reg()), Size: size}); in.Op&2 != 0 {
			a, b = b, a
		}
	}
	high := func(arg trampolines.Argument) bool {
		return arg.Size == 1 && in.Rex == 0 && arg.Operand.Register() >= x86.RSP
	}
	return a, b, !high(a) && !high(b) && in.Prefix&x86.SegFS == 0 && a.Operand.Register() != x86.RSP
}

// sitesOf finds a block's comparisons, once.
func (w *worker) sitesOf(n cfg.Node) []siteID {
	if ids, ok := w.sitesByBlock[n]; ok {
		return ids
	} else if w.sitesByBlock == nil {
		w.sitesByBlock = map[cfg.Node][]siteID{}
	}
	m, id := w.program.Locate(n)
	b, list := &m.Blocks[id], m.Instructions(id, nil)
	var ids []siteID
	add := func(s site) {
		if s.node, s.hook.ID = n, uint32(len(w.compares)); s.hook.Kind == abi.HookCompare {
			s.hook.ID = s.hook.ID<<4 | uint32(s.hook.A.Size)
		}
		ids, w.compares = append(ids, siteID(len(w.compares))), append(w.compares, s)
	}
	for i := range list {
		in, last := &list[i], &list[len(list)-1]
		if !isCompare(in) && (!isDifference(in) || !decides(list[i+1:])) {
			continue
		} else if a, c, ok := operandsOf(in); ok {
			s := site{hook: hooks.Hook{Addr: in.Addr, Kind: abi.HookCompare, A: a, B: c}, constant: in.ImmLen > 0}
			s.ordered = last.Flow() != x86.Branch || last.Cond()&^1 != x86.Equal
			s.bias = biasBefore(list[:i], a.Operand.Register())
			s.cases = s.constant && in.Imm < 256 && slices.ContainsFunc(b.Succs, func(to cfg.BlockID) bool { return m.Blocks[to].Exit == cfg.Switch })
			add(s)
		}
	}
	if len(list) > 0 && comparesStrings(m, b) {
		pointer := func(r x86.Reg) trampolines.Argument { return trampolines.Argument{Operand: asm.Reg(r), Size: 8} }
		second := x86.RSI
		if b.Exit == cfg.CallImport && m.Imports[b.Callee].Name == "memmem" {
			second = x86.RDX
		}
		add(site{hook: hooks.Hook{Addr: list[len(list)-1].Addr, Kind: abi.HookStrings, A: pointer(x86.RDI), B: pointer(second)}})
	}
	w.sitesByBlock[n] = ids
	return ids
}

// biasBefore returns what the last instruction that set reg took away from it, if it was a constant.
func biasBefore(list []program.Instruction, reg x86.Reg) uint64 {
	for i := len(list) - 1; i >= 0; i-- {
		switch in := &list[i]; {
		case !in.Writes().Has(reg):
		case in.Is(0x8d) && in.Mem().Index == x86.NoReg && !in.RIPRelative():
			return uint64(-int64(in.Disp))
		case in.Is(0x2c), in.Is(0x2d), in.Map == 0 && in.Op&0xfc == 0x80 && in.Ext() == 5:
			return uint64(in.Imm)
		case in.Is(0x04), in.Is(0x05), in.Map == 0 && in.Op&0xfc == 0x80 && in.Ext() == 0:
			return uint64(-in.Imm)
		default:
			return 0
		}
	}
	return 0
}

// comparesStrings reports whether a block's call may be of strcmp or a relative: by its name, or because
// its result is tested at once and it is a small function that calls little, as the program's own versions are.
func comparesStrings(m *program.Module, b *cfg.Block) bool {
	const smallBlocks = 40
	name := ""
	switch b.Exit {
	case cfg.CallImport, cfg.JumpImport:
		if name = strings.ToLower(m.Imports[b.Callee].Name); name != "" {
			return slices.ContainsFunc([]string{"cmp", "compare", "equal", "strstr", "strcasestr", "memmem", "strcoll", "prefix"}, func(part string) bool {
				return strings.Contains(name, part)
			})
		}
	case cfg.Call:
		f := &m.Funcs[m.Blocks[b.Callee].Func]
		if f.End-f.Entry > smallBlocks || slices.ContainsFunc(m.Blocks[f.Entry:f.End], func(b cfg.Block) bool { return b.Exit == cfg.CallIndirect }) {
			return false
		}
	default:
		return false
	}
	if len(b.Succs) != 1 {
		return false
	}
	after := m.Instructions(b.Succs[0], nil)
	return slices.ContainsFunc(after[:min(len(after), 4)], func(in program.Instruction) bool {
		return (in.Is(0x85) || in.Is(0x84) || in.Is(0x83) && in.Ext() == 7 && in.Imm == 0) && in.RM() == x86.RAX
	})
}

// addValueHooks makes coverage of the values that are compared in the targets' functions.
func (w *worker) addValueHooks() {
	const maxSites = 128
	count := 0
	for _, entry := range w.targetFunctions() {
		m, id := w.program.Locate(entry)
		for end := m.Funcs[m.Blocks[id].Func].End; id < end && count < maxSites; id++ {
			n := w.graph.Node(m.Index, id)
			for _, s := range w.sitesOf(n) {
				if hook := w.compares[s].hook; hook.Kind == abi.HookCompare {
					hook.Kind = abi.HookValue
					w.hooks[n], count = append(w.hooks[n], hook), count+1
				}
			}
		}
	}
}

// targetFunctions returns the entries of the functions that hold a target. In one that is
// entered before its target is reached, values would only flood the queue, so those are left out until then.
func (w *worker) targetFunctions() []cfg.Node {
	var entries []cfg.Node
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for i, t := range w.targets {
		for _, place := range t.Places {
			if w.StopOn != Reach && (place.IsFunction || w.targetStatus[i].Reached) {
				entries = append(entries, w.graph.Entry(place.Node))
			}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}
