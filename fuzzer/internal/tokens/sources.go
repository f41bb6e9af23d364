package tokens

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/compare"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// source ties a token to the block that uses it, or to the function whose pointer lies beside it.
type source struct {
	node   cfg.Node
	token  string
	isName bool // it may be the name by which the program looks that function up
}

// tokensOf returns a string if it could be part of an input, and its last word if it is a dotted name.
func tokensOf(s string) []string {
	isMessage := strings.Count(s, " ") > 1 || strings.Contains(s, "%")
	if len(s) > MaxSize || isMessage {
		return nil
	}
	if at := strings.LastIndexAny(s, ".:"); at > 0 && at < len(s)-2 {
		return []string{s[at+1:], s}
	}
	return []string{s}
}

func tokensAt(m *program.Module, addr uint64) []string {
	s, ok := m.TextAt(addr)
	if !ok {
		return nil
	}
	return tokensOf(s)
}

// reader takes tokens from a program's code, a function at a time.
type reader struct {
	program  *program.Program
	names    []map[int32][]string // by module: see namesOfNumbers
	isRead   []bool               // by block
	code     []program.Instruction
	mentions []program.Mention
}

// read appends the sources in the function that holds a block, unless that was read before.
// It also returns how many blocks it read.
func (r *reader) read(sources []source, n cfg.Node) ([]source, int) {
	if r.isRead[n] {
		return sources, 0
	}
	m, id := r.program.Locate(n)
	f := &m.Funcs[m.Blocks[id].Func]
	for id := f.Entry; id < f.End; id++ {
		block := r.program.Graph.Node(m.Index, id)
		r.isRead[block] = true
		r.code = m.Instructions(id, r.code)
		r.mentions = m.AppendMentions(r.mentions[:0], id, r.code)
		sources = r.appendConstants(r.appendStrings(sources, m, block), m, block)
	}
	return sources, int(f.End - f.Entry)
}

// appendStrings appends the strings that the block in hand uses.
// A block that passes one along with a function may be registering it.
func (r *reader) appendStrings(sources []source, m *program.Module, block cfg.Node) []source {
	const beside = 2 // mentions
	for i, mention := range r.mentions {
		for _, token := range tokensAt(m, mention.Addr) {
			sources = append(sources, source{block, token, false})
			for _, other := range r.mentions[max(i-beside, 0):min(i+beside+1, len(r.mentions))] {
				if entry, ok := r.program.EntryAt(m, other.Addr); ok {
					sources = append(sources, source{entry, token, true})
				}
			}
		}
	}
	return sources
}

// appendConstants appends the wide constants that the block in hand compares with, and for the small ones, their names.
func (r *reader) appendConstants(sources []source, m *program.Module, block cfg.Node) []source {
	const (
		small    = 0xfff // havoc finds these by itself
		maxNames = 8     // a number that more records hold is a flag or a size
	)
	names := r.names[m.Index]
	for i := range r.code {
		value, size := compare.Constant(&r.code[i])
		var found []string
		if size > 1 && value > small {
			found = []string{string(bytes.TrimRight(binary.LittleEndian.AppendUint32(nil, uint32(value)), "\x00"))}
		} else if size > 0 && len(names[int32(value)]) <= maxNames {
			found = names[int32(value)]
		}
		for _, token := range found {
			sources = append(sources, source{block, token, false})
		}
	}
	return sources
}

// tables is a module's pointers in data, with the strings that they point to.
type tables struct {
	module *program.Module
	slots  []program.Slot
	isText []bool     // by slot
	tokens [][]string // by slot
}

func readTables(m *program.Module) tables {
	slots := m.Slots()
	t := tables{m, slots, make([]bool, len(slots)), make([][]string, len(slots))}
	for i, slot := range slots {
		if s, ok := m.TextAt(slot.Addr); ok {
			t.isText[i], t.tokens[i] = true, tokensOf(s)
		}
	}
	return t
}

// namesOfNumbers pairs each string in a table with the numbers beside it. A lexer
// looks a keyword up in such a table, and the parser compares only its number.
func (t tables) namesOfNumbers() map[int32][]string {
	const fieldSize, numberSize = 8, 4
	names := map[int32][]string{}
	for i, slot := range t.slots {
		if len(t.tokens[i]) == 0 {
			continue
		}
		for _, at := range []uint64{slot.At - fieldSize, slot.At + fieldSize} {
			if beside := t.module.Image.At(at); len(beside) >= numberSize {
				number := int32(binary.LittleEndian.Uint32(beside))
				names[number] = append(names[number], t.tokens[i]...)
			}
		}
	}
	return names
}

// namesOfFunctions returns, for each pointer to a function, the strings before and after it that may be in the
// same record.
func (t tables) namesOfFunctions(p *program.Program) []source {
	var sources []source
	for i, slot := range t.slots {
		beside := slices.Concat(t.nextString(i, -1), t.nextString(i, 1))
		if len(beside) == 0 {
			continue
		}
		if entry, ok := p.EntryAt(t.module, slot.Addr); ok {
			for _, token := range beside {
				sources = append(sources, source{entry, token, true})
			}
		}
	}
	return sources
}

func (t tables) nextString(from, step int) []string {
	const recordSize = 56
	for k := from + step; k >= 0 && k < len(t.slots); k += step {
		if max(t.slots[k].At, t.slots[from].At)-min(t.slots[k].At, t.slots[from].At) > recordSize {
			break
		}
		if t.isText[k] {
			return t.tokens[k]
		}
	}
	return nil
}

var heapWord = regexp.MustCompile(`\x00([A-Za-z_][a-z][A-Za-z_]*)\x00`)

// wordsIn returns the names in a program's memory. Some interpreters unpack their keywords at the start.
func wordsIn(memory []byte) []string {
	var words []string
	for _, match := range heapWord.FindAllSubmatch(memory, maxLearned) {
		words = append(words, tokensOf(string(match[1]))...)
	}
	return words
}
