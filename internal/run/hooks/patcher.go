package hooks

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/trampolines"
)

// Patcher writes a stub for each block that has hooks: the start of the block's copy, with the hooks put in,
// and a jump back.
type Patcher struct {
	program   *program.Program
	stubs     [][]byte // by module
	stubsUsed []int
	assembler asm.Assembler
	made      map[stubKey]abi.Patch
}

// NewPatcher returns a patcher that writes each module's stubs into the given memory.
func NewPatcher(p *program.Program, stubs [][]byte) *Patcher {
	return &Patcher{program: p, stubs: stubs, stubsUsed: make([]int, len(stubs)), made: map[stubKey]abi.Patch{}}
}

type stubKey struct {
	node  cfg.Node
	hooks uint64
}

func keyOf(b Block) stubKey {
	const goldenRatio = 0x9e3779b97f4a7c15
	key := stubKey{node: b.Node}
	for i := range b.Hooks {
		h := &b.Hooks[i]
		key.hooks = (key.hooks ^ h.Addr<<32 ^ uint64(h.Kind<<abi.HookShift|h.ID)) * goldenRatio
		key.hooks ^= key.hooks >> 29
	}
	return key
}

// Patches writes into room the patches that put the hooks in, and returns how many there are. They replace all
// earlier ones. No block may come twice. If the stubs or the patches run out of room, the last blocks go without.
func (p *Patcher) Patches(room []abi.Patch, blocks []Block) int {
	count, complete := p.list(room, blocks)
	if !complete { // the stubs of earlier hooks may be in the way
		clear(p.made)
		clear(p.stubsUsed)
		count, _ = p.list(room, blocks)
	}
	return count
}

func (p *Patcher) list(room []abi.Patch, blocks []Block) (count int, complete bool) {
	for _, m := range p.program.Modules {
		for _, entry := range m.LateEntries[:min(len(m.LateEntries), len(room)-count)] {
			room[count] = newPatch(m, entry.At, entry.Data)
			count++
		}
	}
	complete = true
	for _, block := range blocks[:min(len(blocks), len(room)-count)] {
		patch, ok := p.patchFor(block)
		complete = complete && ok
		if patch.Size > 0 {
			room[count] = patch
			count++
		}
	}
	return count, complete
}

func (p *Patcher) patchFor(block Block) (abi.Patch, bool) {
	key := keyOf(block)
	if patch, ok := p.made[key]; ok {
		return patch, true
	}
	patch, ok := p.makeStub(block)
	if ok {
		p.made[key] = patch
	}
	return patch, ok
}

func newPatch(m *program.Module, addr uint64, code []byte) abi.Patch {
	patch := abi.Patch{Place: uint64(m.Index+1)<<abi.PlaceShift | addr, Size: uint8(len(code))}
	copy(patch.Bytes[:], code)
	return patch
}

// makeStub reports false if there is no room. A block that has no copy gets an empty patch.
func (p *Patcher) makeStub(block Block) (abi.Patch, bool) {
	m, id := p.program.Locate(block.Node)
	start, copied := m.CopyAddr(id)
	if !copied {
		return abi.Patch{}, true
	}
	probes := trampolines.Probes{Assembler: &p.assembler, Header: &m.Header}
	probes.Reset(0)
	addr, hooks, goesOn, afterLoop := start, block.Hooks, true, false
	for goesOn {
		for ; len(hooks) > 0 && (hooks[0].Addr == 0 || m.CopyOf(id, hooks[0].Addr) <= addr); hooks = hooks[1:] {
			probes.HookWith(hooks[0].Kind, hooks[0].ID, hooks[0].A, hooks[0].B)
		}
		var in x86.Inst
		code := m.Rewritten.At(addr)
		if len(hooks) == 0 && addr >= start+asm.JumpSize && !afterLoop || !in.Decode(code) {
			break
		}
		// Before a hook, a jump or a trap belongs to a heap probe, which has a way around it.
		goesOn = moveInstruction(probes.Assembler, &in, code, addr) || len(hooks) > 0 || afterLoop
		afterLoop = in.Flow() == x86.Loop
		addr = in.Next(addr)
	}
	if goesOn {
		probes.BranchOut(asm.Always, asm.Symbol(addr))
	}
	var stub asm.Code
	probes.Finish(&stub)
	used := p.stubsUsed[m.Index]
	if used+len(stub.Bytes) > len(p.stubs[m.Index]) {
		return abi.Patch{}, false
	}
	stubAddr := m.Header.Stubs + uint64(used)
	stub.Link(stubAddr, func(s asm.Symbol) uint64 { return uint64(s) })
	p.stubsUsed[m.Index] += copy(p.stubs[m.Index][used:], stub.Bytes)
	return newPatch(m, start, asm.Jump(start, stubAddr, false)), true
}

// moveInstruction reports whether control can go on past it. The only calls
// and jrcxz that come before a block's last instruction are those of probes.
func moveInstruction(a *asm.Assembler, in *x86.Inst, code []byte, addr uint64) bool {
	target := asm.Symbol(in.Target(addr))
	switch in.Flow() {
	case x86.Branch:
		a.BranchOut(in.Cond(), target)
	case x86.Call:
		a.Call(target)
	case x86.Jump:
		a.BranchOut(asm.Always, target)
		return false
	case x86.Loop:
		// A heap probe's jrcxz skips the jump after it, which keeps its size when it is moved.
		a.Move(in, code, addr)
	case x86.Return, x86.JumpIndirect, x86.Halt:
		a.Move(in, code, addr)
		return false
	default:
		a.Move(in, code, addr)
	}
	return true
}
