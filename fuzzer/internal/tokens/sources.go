package tokens

import (
	"bytes"
	"encoding/binary"
	"regexp"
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

// mentionedStrings returns the strings that blocks use.
// A block that passes one along with a function may be registering it.
func mentionedStrings(p *program.Program, m *program.Module) []source {
	const beside = 2 // mentions
	var sources []source
	mentions := m.Mentions()
	for i, mention := range mentions {
		for _, token := range tokensAt(m, mention.Addr) {
			sources = append(sources, source{p.Graph.Node(m.Index, mention.Block), token, false})
			for _, other := range mentions[max(i-beside, 0):min(i+beside+1, len(mentions))] {
				if entry, ok := p.EntryAt(m, other.Addr); ok && other.Block == mention.Block {
					sources = append(sources, source{entry, token, true})
				}
			}
		}
	}
	return sources
}

// comparedConstants returns the wide constants that blocks compare with, and for the small ones, their names.
func comparedConstants(p *program.Program, m *program.Module) []source {
	const (
		small    = 0xfff // havoc finds these by itself
		maxNames = 8     // a number that more records hold is a flag or a size
	)
	var sources []source
	var code []program.Instruction
	names := namesOfNumbers(m)
	for id := range cfg.BlockID(len(m.Blocks)) {
		code = m.Instructions(id, code)
		for i := range code {
			value, size := compare.Constant(&code[i])
			var found []string
			if size > 1 && value > small {
				found = []string{string(bytes.TrimRight(binary.LittleEndian.AppendUint32(nil, uint32(value)), "\x00"))}
			} else if size > 0 && len(names[int32(value)]) <= maxNames {
				found = names[int32(value)]
			}
			for _, token := range found {
				sources = append(sources, source{p.Graph.Node(m.Index, id), token, false})
			}
		}
	}
	return sources
}

// namesOfNumbers pairs each string in a table with the numbers beside it. A lexer
// looks a keyword up in such a table, and the parser compares only its number.
func namesOfNumbers(m *program.Module) map[int32][]string {
	const fieldSize, numberSize = 8, 4
	names := map[int32][]string{}
	for _, slot := range m.Slots() {
		tokens := tokensAt(m, slot.Addr)
		for _, at := range []uint64{slot.At - fieldSize, slot.At + fieldSize} {
			if beside := m.Image.At(at); len(tokens) > 0 && len(beside) >= numberSize {
				number := int32(binary.LittleEndian.Uint32(beside))
				names[number] = append(names[number], tokens...)
			}
		}
	}
	return names
}

// stringsInTables returns the strings that data points to.
func stringsInTables(m *program.Module) []string {
	var tokens []string
	for _, slot := range m.Slots() {
		tokens = append(tokens, tokensAt(m, slot.Addr)...)
	}
	return tokens
}

// namesInTables returns, for each pointer to a function, the strings before and after it that may be in the
// same record.
func namesInTables(p *program.Program, m *program.Module) []source {
	var sources []source
	for i, slot := range m.Slots() {
		entry, ok := p.EntryAt(m, slot.Addr)
		if !ok {
			continue
		}
		for _, step := range []int{-1, 1} {
			for _, token := range nextString(m, i, step) {
				sources = append(sources, source{entry, token, true})
			}
		}
	}
	return sources
}

func nextString(m *program.Module, from, step int) []string {
	const recordSize = 56
	slots := m.Slots()
	for k := from + step; k >= 0 && k < len(slots); k += step {
		if max(slots[k].At, slots[from].At)-min(slots[k].At, slots[from].At) > recordSize {
			break
		}
		if s, ok := m.TextAt(slots[k].Addr); ok {
			return tokensOf(s)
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
