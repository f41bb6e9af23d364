package diff

import (
	"strconv"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Line is an instruction of a block that has changed, or some bytes of data.
type Line struct {
	Addr    cfg.Addr `json:"addr"`
	Text    string   `json:"text"`
	Note    string   `json:"note,omitempty"`    // the string, import or function that it names
	Differs bool     `json:"differs,omitempty"` // the other build has none like it there
}

// MaxLines is the most that a listing has.
const MaxLines = 80

func listBoth(old, current stretch) (before, after []Line) {
	return old.list(current), current.list(old)
}

func (s stretch) list(other stretch) (lines []Line) {
	available := map[uint64]int{}
	for _, id := range other.blocks {
		for _, in := range other.Instructions(id, nil) {
			available[other.printAlone(id, &in)]++
		}
	}
	for _, id := range s.blocks {
		for _, in := range s.Instructions(id, nil) {
			if in.IsPadding() || len(lines) == MaxLines {
				continue
			}
			print := s.printAlone(id, &in)
			available[print]--
			lines = append(lines, Line{cfg.Addr(in.Addr), program.Spell(&in), s.noteFor(id, &in), available[print] < 0})
		}
	}
	return lines
}

// printAlone is the loose print of one instruction of a block.
func (b *build) printAlone(id cfg.BlockID, in *program.Instruction) uint64 {
	var p print
	b.addInstruction(&p, in)
	if name := b.importOf(id, in); name != "" {
		return printText(name)
	}
	return p.loose
}

func (b *build) importOf(id cfg.BlockID, in *program.Instruction) string {
	if block := &b.Blocks[id]; isLast(block, in) && (block.Exit == cfg.CallImport || block.Exit == cfg.JumpImport) {
		return b.Imports[block.Callee].Name
	}
	return ""
}

func isLast(block *cfg.Block, in *program.Instruction) bool {
	return in.Next(in.Addr) == uint64(block.Addr)+uint64(block.Size)
}

func (b *build) noteFor(id cfg.BlockID, in *program.Instruction) string {
	if name := b.importOf(id, in); name != "" {
		return program.Demangled(name)
	}
	if block := &b.Blocks[id]; isLast(block, in) && block.Exit == cfg.Call {
		return b.FunctionName(b.Blocks[block.Callee].Func)
	}
	if addr, ok := b.Image.Named(in.Addr, &in.Inst); ok {
		return b.noteOn(addr)
	}
	return ""
}

func (b *build) noteOn(addr uint64) string {
	const longest = 80
	if f, ok := b.functionAt(addr); ok {
		return b.FunctionName(f)
	}
	if s, ok := b.TextAt(addr); ok {
		return strconv.Quote(text.Shorten(s, longest))
	}
	return ""
}
