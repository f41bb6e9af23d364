package program

import (
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/base/parallel"
)

// Mention is an instruction that names an address.
type Mention struct {
	Block    cfg.BlockID
	At, Addr uint64
}

// Mentions lists them all, in the order of their blocks.
func (m *Module) Mentions() []Mention { return m.mentions() }

// findMentions reads the code in pieces, on every core.
func (m *Module) findMentions() []Mention {
	const pieceSize = 1 << 15 // blocks
	pieces := make([][]Mention, (len(m.Blocks)+pieceSize-1)/pieceSize)
	parallel.Each(len(pieces), func(code *[]Instruction, piece int) {
		for id := cfg.BlockID(piece * pieceSize); int(id) < min((piece+1)*pieceSize, len(m.Blocks)); id++ {
			*code = m.Instructions(id, *code)
			pieces[piece] = m.AppendMentions(pieces[piece], id, *code)
		}
	})
	return slices.Concat(pieces...)
}

// AppendMentions appends those of one block, given its instructions.
func (m *Module) AppendMentions(mentions []Mention, id cfg.BlockID, code []Instruction) []Mention {
	for i := range code {
		if addr, ok := m.Image.Named(code[i].Addr, &code[i].Inst); ok && code[i].Flow() == x86.Next {
			if own, ok := m.Exported(addr); ok {
				addr = own
			}
			mentions = append(mentions, Mention{id, code[i].Addr, addr})
		}
	}
	return mentions
}

// Exported returns what a slot of the GOT names, if that is the module's own.
// A library loads the addresses of what it exports.
func (m *Module) Exported(slot uint64) (uint64, bool) {
	if r := m.Image.RelocAt(slot); r != nil && r.Type == elf.R_X86_64_GLOB_DAT && m.Image.DynSyms[r.Sym].Defined {
		return m.Image.DynSyms[r.Sym].Addr, true
	}
	return 0, false
}

// TextAt returns the string at addr, if a printable one lies there in constant data.
func (m *Module) TextAt(addr uint64) (string, bool) {
	const longestText = 1 << 14
	if !m.Image.Constant(addr) || m.Image.InText(addr) && len(m.Image.Sections) > 0 {
		return "", false
	}
	data := m.Image.At(addr)
	data = data[:min(len(data), longestText)]
	end := slices.IndexFunc(data, func(b byte) bool { return b < ' ' && b != '\n' && b != '\t' && b != '\r' && b != 0x1b })
	switch {
	case end < 0:
		end = len(data)
	case data[end] != 0:
		return "", false
	}
	return string(data[:end]), end > 1 && data[0] < 0x80
}

// Slot is a word of data that holds a pointer.
type Slot struct{ At, Addr uint64 }

// Slots lists them all, in order.
func (m *Module) Slots() []Slot { return m.slots() }

func (m *Module) findSlots() []Slot {
	var slots []Slot
	if !m.Image.Fixed() {
		for _, r := range m.Image.Relocs {
			if addr, ok := m.Image.Pointer(r.Addr); ok {
				slots = append(slots, Slot{r.Addr, addr})
			}
		}
		return slots
	}
	for _, load := range m.Image.Loads() {
		for at, addr := range m.Image.Words(load) {
			if m.Image.Span().Contains(addr) && !m.Image.InText(at) {
				slots = append(slots, Slot{at, addr})
			}
		}
	}
	return slots
}
