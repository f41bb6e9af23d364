package lift

import (
	"slices"
	"sort"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// block is a block whose edges are still addresses.
type block struct {
	addr         uint64
	target, next uint64 // 0 where there is none
	name         string // of the import
	table        *Table
	size         uint32
	exit         cfg.Exit
	traits       cfg.Trait
	reads, kills x86.Flags
}

func (e *explorer) formBlocks() {
	count := 0
	for i := range e.insts {
		if e.insts[i].leader {
			count++
		}
	}
	e.u.blocks = make([]block, 0, count)
	for p := range e.u.parts {
		for _, slot := range e.index[p] {
			if slot != 0 && e.insts[slot-1].leader {
				e.u.blocks = append(e.u.blocks, e.formBlock(slot-1, &e.u.parts[p]))
			}
		}
	}
	slices.SortFunc(e.u.refs, func(a, b reference) int { return int(int64(a.addr - b.addr)) })
	e.u.refs = slices.Clone(slices.Compact(e.u.refs))
}

func (e *explorer) formBlock(i int32, p *part) block {
	b := block{addr: e.insts[i].addr}
	for {
		in := &e.insts[i]
		reads, kills := in.FlagEffects()
		b.reads |= reads &^ b.kills
		b.kills |= kills
		b.size += uint32(in.Len)
		end := in.Next(in.addr)
		next := i + 1
		if int(next) == len(e.insts) || e.insts[next].addr != end {
			next = e.at(end)
		}
		if in.next && in.Flow() == x86.Next && next >= 0 && !e.insts[next].leader {
			i = next
			continue
		}
		if in.next && end == p.End {
			b.next = e.fallsInto(end)
		} else if in.next {
			b.next = end
		}
		e.setExit(&b, i)
		return b
	}
}

func (e *explorer) setExit(b *block, i int32) {
	in := &e.insts[i]
	flow := in.Flow()
	isCall := (flow == x86.Call || flow == x86.CallIndirect) && !ReadsOwnAddress(&in.Inst)
	switch {
	case flow == x86.Branch || flow == x86.Loop:
		b.exit, b.target = cfg.Branch, in.Target(in.addr)
	case flow == x86.Return:
		b.exit = cfg.Return
	case in.table != nil:
		b.exit, b.table = cfg.Switch, in.table
	case isCall || flow == x86.Jump || flow == x86.JumpIndirect:
		d := e.destination(in)
		b.name = d.name
		if isCall {
			b.exit = [...]cfg.Exit{toUnknown: cfg.CallIndirect, toCode: cfg.Call, toImport: cfg.CallImport}[d.kind]
			b.target = d.addr
		} else {
			b.exit = [...]cfg.Exit{toUnknown: cfg.JumpIndirect, toCode: cfg.Jump, toImport: cfg.JumpImport}[d.kind]
			b.next = d.addr
		}
		if b.exit == cfg.JumpIndirect && e.computed {
			b.exit = cfg.JumpComputed
		}
	case !in.next:
		b.exit = cfg.Stop
	}
	if flow == x86.Syscall && e.inspectSyscall(i) || fork[b.name] {
		b.traits |= cfg.Forks
	}
	if returnTwice[b.name] {
		b.traits |= cfg.ReturnsTwice
	}
}

// blockIndex returns the index of the unit's block at addr, or -1.
func (u *unit) blockIndex(addr uint64) int {
	part := u.partAt(addr)
	i := sort.Search(len(u.blocks), func(i int) bool {
		if len(u.parts) > 1 {
			if other := u.partAt(u.blocks[i].addr); other != part {
				return other > part
			}
		}
		return u.blocks[i].addr >= addr
	})
	if i < len(u.blocks) && u.blocks[i].addr == addr {
		return i
	}
	return -1
}

func (u *unit) hasBlock(addr uint64) bool { return u.blockIndex(addr) >= 0 }
