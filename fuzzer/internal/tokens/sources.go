package tokens

import (
	"bytes"
	"encoding/binary"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/compare"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// source ties a token to the block that uses it, or to the function whose pointer lies beside it.
type source struct {
	node  cfg.Node
	token string
	kind  kind
}

// kind says how likely a token is to be of use, the likeliest first.
type kind uint8

const (
	name     kind = iota // the program may look the function up by it
	constant             // a string or a number of the block's
	loose                // a word of one of its messages, or of its function's symbol
)

// reader takes tokens from a program's code, a function at a time.
type reader struct {
	program  *program.Program
	names    []map[int32][]string // by module: see namesOfNumbers
	isRead   []bool               // by block
	code     []program.Instruction
	mentions []program.Mention
	samples  []string
	isTaken  map[string]bool // by sample
}

// read appends the sources in the function that holds a block, unless that was read before.
// It also returns how many blocks it read.
func (r *reader) read(sources []source, n cfg.Node) ([]source, int) {
	if r.isRead[n] {
		return sources, 0
	}
	m, id := r.program.Locate(n)
	f := &m.Funcs[m.Blocks[id].Func]
	for _, part := range partsOf(program.Demangled(f.Name)) {
		sources = append(sources, source{r.program.Graph.Node(m.Index, f.Entry), part, loose})
	}
	for id := f.Entry; id < f.End; id++ {
		block := r.program.Graph.Node(m.Index, id)
		r.isRead[block] = true
		r.code = m.Instructions(id, r.code)
		r.mentions = m.AppendMentions(r.mentions[:0], id, r.code)
		sources = r.appendConstants(r.appendStrings(sources, m, block), m, block)
		if b := &m.Blocks[id]; b.Exit == cfg.CallImport && takesPath.MatchString(m.Imports[b.Callee].Name) {
			sources = append(sources, source{block, os.DevNull, constant})
		}
	}
	return sources, int(f.End - f.Entry)
}

// takesPath matches the imports that look for a file. An input may name one, and the null device is there wherever the input goes.
var takesPath = regexp.MustCompile(`^(__x|l|f)?(open|stat|access)(64)?$`)

// appendStrings appends the strings that the block in hand uses.
// A block that passes one along with a function may be registering it.
func (r *reader) appendStrings(sources []source, m *program.Module, block cfg.Node) []source {
	const beside = 2 // mentions
	for i, mention := range r.mentions {
		text, ok := m.TextAt(mention.Addr)
		if !ok {
			continue
		}
		if sample := sampleOf(text); sample != "" && !r.isTaken[sample] {
			r.isTaken[sample] = true
			r.samples = append(r.samples, sample)
		}
		for _, word := range wordsOf(text) {
			sources = append(sources, source{block, word, loose})
		}
		for _, token := range tokensOf(text) {
			sources = append(sources, source{block, token, constant})
			for _, other := range r.mentions[max(i-beside, 0):min(i+beside+1, len(r.mentions))] {
				if entry, ok := r.program.EntryAt(m, other.Addr); ok {
					sources = append(sources, source{entry, token, name})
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
			sources = append(sources, source{block, token, constant})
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
		if entry, ok := p.EntryAt(t.module, slot.Addr); ok {
			for _, token := range slices.Concat(t.nextStrings(i, -1), t.nextStrings(i, 1), t.ownStrings(i)) {
				sources = append(sources, source{entry, token, name})
			}
		}
	}
	return sources
}

// ownStrings returns the names, or else the keys, that lie in the table itself, between a pointer and those on either side.
func (t tables) ownStrings(i int) (names []string) {
	const pointerSize, keySize, largestRecord = 8, 4, 256
	for k := max(i-1, 0); k <= i && k+1 < len(t.slots); k++ {
		start, end := t.slots[k].At+pointerSize, t.slots[k+1].At
		if gap := t.module.Image.Bytes(start, end-start); end > start && end-start < largestRecord {
			if name := inlineName.Find(gap); name != nil {
				names = append(names, strings.Trim(string(name), "\x00"))
			} else if key := bytes.TrimRight(gap[:min(len(gap), keySize)], "\x00"); len(key) > 0 && len(gap) == pointerSize {
				names = append(names, string(key))
			}
		}
	}
	return names
}

var inlineName = regexp.MustCompile(`(?:^|\x00)[A-Za-z][!-~]{0,30}\x00`)

// nextStrings returns the first string on one side of a pointer, and those right beside that.
func (t tables) nextStrings(from, step int) (names []string) {
	const recordSize, pointerSize = 104, 8
	apart := func(i, k int) uint64 { return max(t.slots[i].At, t.slots[k].At) - min(t.slots[i].At, t.slots[k].At) }
	for k, found := from+step, false; k >= 0 && k < len(t.slots) && apart(k, from) <= recordSize; k += step {
		if found && (!t.isText[k] || apart(k, k-step) > pointerSize) {
			break
		}
		names, found = append(names, t.tokens[k]...), t.isText[k]
	}
	return names
}
