package lift

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// settle calls update on blocks, and again on whatever depends on a block that changed, until none does.
// A block depends on its successors, its landing pad and its callee.
func settle(m *cfg.Module, update func(cfg.BlockID) bool) {
	type link struct{ block, next int32 }
	heads := make([]int32, len(m.Blocks))
	links := make([]link, 1, 1+2*len(m.Blocks))
	work := make([]cfg.BlockID, len(m.Blocks))
	queued := make([]bool, len(m.Blocks))
	for i := range m.Blocks {
		b := &m.Blocks[i]
		depend := func(on cfg.BlockID) {
			links = append(links, link{int32(i), heads[on]})
			heads[on] = int32(len(links) - 1)
		}
		for _, to := range b.Succs {
			depend(to)
		}
		if b.Pad != cfg.NoBlock {
			depend(b.Pad)
		}
		if b.Exit == cfg.Call {
			depend(cfg.BlockID(b.Callee))
		}
		work[i] = cfg.BlockID(i)
		queued[i] = true
	}
	for len(work) > 0 {
		id := work[len(work)-1]
		work = work[:len(work)-1]
		queued[id] = false
		if !update(id) {
			continue
		}
		for at := heads[id]; at != 0; at = links[at].next {
			if dependent := links[at].block; !queued[dependent] {
				work = append(work, cfg.BlockID(dependent))
				queued[dependent] = true
			}
		}
	}
}

// findReturning returns, for each block, whether its function's caller can get control back from it.
func findReturning(m *cfg.Module) []bool {
	returns := make([]bool, len(m.Blocks))
	settle(m, func(id cfg.BlockID) bool {
		if returns[id] {
			return false
		}
		b := &m.Blocks[id]
		for _, to := range b.Succs {
			returns[id] = returns[id] || returns[to]
		}
		switch b.Exit {
		case cfg.Call:
			returns[id] = returns[id] && returns[b.Callee]
		case cfg.JumpImport:
			returns[id] = !importEndless(m.Imports[b.Callee].Name)
		case cfg.Return, cfg.JumpIndirect, cfg.JumpComputed, cfg.Escape:
			returns[id] = true
		}
		returns[id] = returns[id] || b.Pad != cfg.NoBlock && returns[b.Pad]
		return returns[id]
	})
	return returns
}

// cutAfterEndlessCalls removes the edge from each call that never returns to the code after it.
// Without an FDE that code may be another function, so it reports whether such units must be explored again.
func (l *lifter) cutAfterEndlessCalls(p *Program) bool {
	returns := findReturning(p.Module)
	if l.endless == nil {
		l.endless = map[uint64]bool{}
	}
	for i := range p.Blocks {
		b := &p.Blocks[i]
		if b.Exit != cfg.Call || returns[b.Callee] || len(b.Succs) == 0 {
			continue
		}
		b.Succs = nil
		l.endless[uint64(p.Blocks[b.Callee].Addr)] = true
		if u := l.functions[b.Func]; !u.framed() {
			l.enqueue(u)
		}
	}
	return len(l.dirty) > 0
}

// findLiveFlags turns what each block reads and kills, which LiveIn and LiveOut hold at first, into liveness.
// The ABI has flags die at calls and returns, but hand-written code passes them, so they are followed there too.
func (l *lifter) findLiveFlags(p *Program) {
	reads, kills := p.LiveIn, p.LiveOut
	p.LiveIn = make([]x86.Flags, len(reads))
	p.LiveOut = make([]x86.Flags, len(reads))
	// What is live at a function's returns, and at its computed jumps.
	atReturn := make([]x86.Flags, len(p.Funcs))
	atJump := make([]x86.Flags, len(p.Funcs))
	for again := true; again && l.effort.spend(len(p.Blocks)); {
		settle(p.Module, func(id cfg.BlockID) bool {
			b, out := &p.Blocks[id], x86.Flags(0)
			switch b.Exit {
			case cfg.Call:
				out = p.LiveIn[b.Callee]
			case cfg.Return:
				out = atReturn[b.Func]
			case cfg.JumpComputed:
				out = atJump[b.Func]
			case cfg.Escape:
				out = x86.AllFlags
			case cfg.Jump, cfg.Branch, cfg.Switch:
				for _, to := range b.Succs {
					out |= p.LiveIn[to]
				}
			}
			before := p.LiveIn[id]
			p.LiveOut[id] = out
			p.LiveIn[id] = reads[id] | out&^kills[id]
			return p.LiveIn[id] != before
		})
		again = false
		widen := func(set *x86.Flags, by x86.Flags) {
			again = again || by&^*set != 0
			*set |= by
		}
		for i := range p.Blocks {
			b := &p.Blocks[i]
			for _, to := range b.Succs {
				if b.Exit == cfg.Call && p.Blocks[to].Size > 0 {
					widen(&atReturn[p.Blocks[b.Callee].Func], p.LiveIn[to])
				} else {
					widen(&atReturn[p.Blocks[to].Func], atReturn[b.Func])
				}
			}
		}
		for f := range p.Funcs {
			widen(&atJump[f], p.labelFlags(cfg.FuncID(f)))
		}
	}
}

func (p *Program) labelFlags(f cfg.FuncID) (live x86.Flags) {
	labels := p.Details[f].Labels
	for id := p.Funcs[f].Entry; id < p.Funcs[f].End && len(labels) > 0; id++ {
		if addrSet(labels).has(uint64(p.Blocks[id].Addr)) {
			live |= p.LiveIn[id]
		}
	}
	return live
}
