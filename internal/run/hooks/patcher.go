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

	// A patch keeps its slot for as long as its block keeps its hooks, so that the runtime need touch only what differs.
	slots  []abi.Patch
	free   []int32
	placed []placedBlock // the last list
	spare  []placedBlock
}

// placedBlock is a block and the slot of its patch.
type placedBlock struct {
	Block
	slot int32
}

const (
	noSlot   = -1 // the block needs no patch, or there is no room for it
	unplaced = -2
)

// NewPatcher returns a patcher that writes each module's stubs into the given memory.
func NewPatcher(p *program.Program, stubs [][]byte) *Patcher {
	patcher := &Patcher{program: p, stubs: stubs, stubsUsed: make([]int, len(stubs)), made: map[stubKey]abi.Patch{}}
	patcher.reset()
	return patcher
}

// reset forgets every stub and every slot but those of the entries that are patched only in a campaign.
func (p *Patcher) reset() {
	clear(p.made)
	clear(p.stubsUsed)
	p.slots, p.free, p.placed = p.slots[:0], p.free[:0], p.placed[:0]
	for _, m := range p.program.Modules {
		for _, entry := range m.LateEntries {
			p.slots = append(p.slots, newPatch(m, entry.At, entry.Data))
		}
	}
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
		key.hooks = (key.hooks ^ h.Addr<<32 ^ (uint64(h.Kind)<<abi.HookShift | uint64(h.ID))) * goldenRatio
		key.hooks ^= key.hooks >> 29
	}
	return key
}

// Patches writes into room the patches that put the hooks in, and returns how many there are; some may be empty.
// They replace all earlier ones. No block may come twice, and its list of hooks must never change afterwards.
// If the stubs or the patches run out of room, the last blocks go without.
func (p *Patcher) Patches(room []abi.Patch, blocks []Block) int {
	if !p.place(blocks, len(room)) { // the stubs of earlier hooks may be in the way
		p.reset()
		p.place(blocks, len(room))
	}
	return copy(room, p.slots)
}

// place reports whether there was room for every stub.
func (p *Patcher) place(blocks []Block, room int) (complete bool) {
	p.keepSlots(blocks)
	complete = true
	for i := range p.placed {
		if block := &p.placed[i]; block.slot == unplaced {
			patch, ok := p.patchFor(block.Block)
			block.slot, complete = p.takeSlot(patch, room), complete && ok
		}
	}
	return complete
}

// keepSlots makes the blocks the last list. Those that it had too, in order, keep their slots; its others free theirs.
func (p *Patcher) keepSlots(blocks []Block) {
	old, list := p.placed, p.spare[:0]
	for _, block := range blocks {
		for len(old) > 0 && old[0].Node <= block.Node && !isSame(old[0].Block, block) {
			p.freeSlot(old[0].slot)
			old = old[1:]
		}
		slot := int32(unplaced)
		if len(old) > 0 && isSame(old[0].Block, block) {
			slot, old = old[0].slot, old[1:]
		}
		if slot == noSlot {
			slot = unplaced
		}
		list = append(list, placedBlock{block, slot})
	}
	for _, block := range old {
		p.freeSlot(block.slot)
	}
	p.placed, p.spare = list, p.placed
}

func isSame(a, b Block) bool {
	return a.Node == b.Node && len(a.Hooks) == len(b.Hooks) && len(a.Hooks) > 0 && &a.Hooks[0] == &b.Hooks[0]
}

func (p *Patcher) freeSlot(slot int32) {
	if slot != noSlot {
		p.slots[slot] = abi.Patch{}
		p.free = append(p.free, slot)
	}
}

func (p *Patcher) takeSlot(patch abi.Patch, room int) int32 {
	if patch.Size == 0 || len(p.free) == 0 && len(p.slots) >= room {
		return noSlot
	}
	if len(p.free) == 0 {
		p.slots = append(p.slots, patch)
		return int32(len(p.slots) - 1)
	}
	slot := p.free[len(p.free)-1]
	p.slots[slot], p.free = patch, p.free[:len(p.free)-1]
	return slot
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
			writeHook(probes, &hooks[0])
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

func writeHook(probes trampolines.Probes, h *Hook) {
	if h.Kind == Pass {
		probes.Compare(4, x86.RAX, asm.Reg(x86.RAX))
		return
	}
	probes.HookWith(h.Kind, h.ID, h.A, h.B)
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
