package pointers

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// maxChain is how many blocks before a site are read.
const maxChain = 6

// site is a call or a tail call through a pointer, and what is known of that.
type site struct {
	block cfg.BlockID
	to    value
}

func isSite(b cfg.Block) bool { return b.Exit == cfg.CallIndirect || b.Exit == cfg.JumpIndirect }

// Sites is what is known of a program's calls through pointers.
type Sites struct {
	program  *program.Program
	byModule [][]site
}

// ReadSites reads the code before each.
func ReadSites(p *program.Program) *Sites {
	all := &Sites{program: p}
	for _, m := range p.Modules {
		all.byModule = append(all.byModule, sitesOf(m))
	}
	return all
}

// sitesOf returns those of a module, in order.
func sitesOf(m *program.Module) []site {
	var sites []site
	for _, f := range m.Funcs {
		if !slices.ContainsFunc(m.Blocks[f.Entry:f.End], isSite) {
			continue
		}
		r := newFunctionReader(m, f)
		for id := f.Entry; id < f.End; id++ {
			if isSite(m.Blocks[id]) {
				sites = append(sites, site{id, r.destination(id)})
			}
		}
	}
	return sites
}

// functionReader reads the code before the sites of one function.
type functionReader struct {
	module   *program.Module
	function cfg.Function
	before   map[cfg.BlockID]cfg.BlockID // a block's only predecessor, or NoBlock if it has several
	start    *machine                    // what holds all over the function, once that is worked out
	code     []program.Instruction
}

func newFunctionReader(m *program.Module, f cfg.Function) *functionReader {
	r := &functionReader{module: m, function: f, before: map[cfg.BlockID]cfg.BlockID{f.Entry: cfg.NoBlock}}
	for id := f.Entry; id < f.End; id++ {
		b := &m.Blocks[id]
		if b.Exit == cfg.JumpComputed || b.Exit == cfg.Escape { // any block may come after it
			clear(r.before)
			break
		}
		for _, to := range b.Succs {
			if _, has := r.before[to]; has || b.Traits&cfg.ReturnsTwice != 0 {
				r.before[to] = cfg.NoBlock
			} else {
				r.before[to] = id
			}
		}
		r.before[b.Pad] = cfg.NoBlock
	}
	return r
}

// destination reads the whole function only for what may be a table whose address was loaded long before.
func (r *functionReader) destination(id cfg.BlockID) value {
	to := r.follow(id, newMachine(r.module))
	if to.from == nil || !to.from.open || to.from.isAddress {
		return to
	}
	if r.start == nil {
		r.start = r.constants()
	}
	return r.follow(id, *r.start)
}

// follow runs a machine through the blocks that always come before a site.
func (r *functionReader) follow(id cfg.BlockID, c machine) value {
	chain := []cfg.BlockID{id}
	for before, ok := r.before[id]; ok && before != cfg.NoBlock && len(chain) < maxChain; before, ok = r.before[before] {
		chain = append(chain, before)
	}
	for i, id := range slices.Backward(chain) {
		r.code = r.module.Instructions(id, r.code)
		for k := range r.code {
			in := &r.code[k]
			if i == 0 && k == len(r.code)-1 && in.HasModRM {
				return c.operand(in)
			}
			c.step(in)
			if succs := r.module.Blocks[id].Succs; in.Flow() == x86.Branch && i > 0 && len(succs) == 2 {
				c.assume(conditionOf(in, succs[0] == chain[i-1]))
			}
		}
	}
	return unknown
}

func conditionOf(branch *program.Instruction, taken bool) x86.Cond {
	if taken {
		return branch.Cond()
	}
	return branch.Cond().Not()
}

// constants returns a machine that knows the preserved registers which the function sets only once, to an address.
func (r *functionReader) constants() *machine {
	c, writes := newMachine(r.module), [16]int{}
	for id := r.function.Entry; id < r.function.End; id++ {
		r.code = r.module.Instructions(id, r.code)
		for k := range r.code {
			in, written := &r.code[k], r.code[k].Writes()
			for reg := range x86.Reg(len(writes)) {
				if !written.Has(reg) || !isPreserved(reg) || in.IsPopRegister() && r.leaves(id) {
					continue
				}
				writes[reg]++
				c.registers[reg] = unknown
				if writes[reg] == 1 && in.IsLea() && in.RIPRelative() {
					c.registers[reg] = c.address(in)
				}
			}
		}
	}
	return &c
}

// leaves reports whether a block ends its function, so that what it pops is the caller's.
func (r *functionReader) leaves(id cfg.BlockID) bool {
	b := &r.module.Blocks[id]
	return !b.Exit.IsCall() && !slices.ContainsFunc(b.Succs, func(to cfg.BlockID) bool { return r.module.Blocks[to].Func == b.Func })
}
