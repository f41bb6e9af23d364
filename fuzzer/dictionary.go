package fuzzer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// dictionary holds the words that mutations insert.
type dictionary struct {
	sources []source // what each block mentions, in order of block
	general [][]byte // from the binary, those of allowed code first
	near    [][]byte // from around the way to the targets, the nearest first
	learned [][]byte // from comparisons
	known   map[string]bool
}

// source ties a token to the block that uses it, or to the function whose pointer lies beside it.
type source struct {
	node  cfg.Node
	token string
	names bool // it may be the name by which the program looks that function up
}

const (
	maxToken   = 32
	nearTokens = 48
	maxLearned = 2048
	maxHeap    = 1 << 20
)

// tokensOf returns a string if it could be part of an input, and its last word if it is a dotted name.
func tokensOf(s string) []string {
	if len(s) > maxToken || strings.Count(s, " ") > 1 || strings.Contains(s, "%") {
		return nil
	} else if at := strings.LastIndexAny(s, ".:"); at > 0 && at < len(s)-2 {
		return []string{s[at+1:], s}
	}
	return []string{s}
}

func (w *worker) buildDictionary() {
	w.known = map[string]bool{}
	if w.uses(Tokens) {
		var tabled []string
		for _, m := range w.program.Modules {
			w.readCode(m)
			tabled = append(tabled, w.readTables(m)...)
		}
		tabled = append(tabled, wordsIn(w.executor.Heap(maxHeap))...)
		var allowed, barred []string
		sound := w.graph.Analyze(w.goals, cfg.SoundView)
		for _, s := range w.sources {
			if !w.uses(Distance) || sound.Allowed(s.node) {
				allowed = append(allowed, s.token)
			} else {
				barred = append(barred, s.token)
			}
		}
		likely := distinct(slices.Concat(allowed, tabled))
		for i := range likely { // the first words of a group are drawn more, and these have no order
			k := w.mutator.Below(i + 1)
			likely[i], likely[k] = likely[k], likely[i]
		}
		w.general = slices.Concat(likely, distinct(barred))
	}
	w.offerTokens()
}

func distinct(tokens []string) [][]byte {
	var list [][]byte
	seen := map[string]bool{}
	for _, token := range tokens {
		if !seen[token] {
			seen[token], list = true, append(list, []byte(token))
		}
	}
	return list
}

func (w *worker) offerTokens() {
	w.mutator.Tokens = slices.DeleteFunc([][][]byte{w.userTokens, w.userTokens, w.general, w.near, w.learned}, func(group [][]byte) bool { return len(group) == 0 })
}

// entryAt returns the function that starts at addr.
func (w *worker) entryAt(m *program.Module, addr uint64) (cfg.Node, bool) {
	f, ok := slices.BinarySearchFunc(m.Funcs, cfg.Addr(addr), func(f cfg.Function, addr cfg.Addr) int { return cmp.Compare(f.Addr, addr) })
	if !ok {
		return cfg.NoNode, false
	}
	return w.graph.Node(m.Index, m.Funcs[f].Entry), true
}

// readCode collects the strings and wide constants that blocks use. A block that passes a string along with a function may be registering it.
func (w *worker) readCode(m *program.Module) {
	mentions := m.Mentions()
	for i, mention := range mentions {
		s, ok := m.TextAt(mention.Addr)
		if !ok {
			continue
		}
		for _, token := range tokensOf(s) {
			w.sources = append(w.sources, source{w.graph.Node(m.Index, mention.Block), token, false})
			for _, other := range mentions[max(i-2, 0):min(i+3, len(mentions))] {
				if entry, ok := w.entryAt(m, other.Addr); ok && other.Block == mention.Block {
					w.sources = append(w.sources, source{entry, token, true})
				}
			}
		}
	}
	var list []program.Instruction
	names := namesOfNumbers(m)
	for id := range cfg.BlockID(len(m.Blocks)) {
		list = m.Instructions(id, list)
		for i := range list {
			if in := &list[i]; isCompare(in) && in.ImmLen >= 2 && in.Imm > 0xfff {
				constant := bytes.TrimRight(binary.LittleEndian.AppendUint32(nil, uint32(in.Imm)), "\x00")
				w.sources = append(w.sources, source{w.graph.Node(m.Index, id), string(constant), false})
			} else if isCompare(in) && in.ImmLen > 0 && len(names[int32(in.Imm)]) <= maxNames {
				for _, name := range names[int32(in.Imm)] {
					w.sources = append(w.sources, source{w.graph.Node(m.Index, id), name, false})
				}
			}
		}
	}
}

// maxNames leaves out the numbers that many records hold, which are flags or sizes.
const maxNames = 8

// namesOfNumbers pairs each string in a table with the numbers beside it. A lexer
// looks a keyword up in such a table, and the parser compares only its number.
func namesOfNumbers(m *program.Module) map[int32][]string {
	names := map[int32][]string{}
	for _, slot := range m.Slots() {
		s, ok := m.TextAt(slot.Addr)
		for _, at := range []uint64{slot.At - 8, slot.At + 8} {
			if beside := m.Image.At(at); ok && len(beside) >= 4 {
				number := int32(binary.LittleEndian.Uint32(beside))
				names[number] = append(names[number], tokensOf(s)...)
			}
		}
	}
	return names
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

// readTables returns the strings that data points to. One in the same record as a function may be its name.
func (w *worker) readTables(m *program.Module) []string {
	const recordSize = 56
	var tokens []string
	slots := m.Slots()
	for i, slot := range slots {
		if s, ok := m.TextAt(slot.Addr); ok {
			tokens = append(tokens, tokensOf(s)...)
		}
		entry, ok := w.entryAt(m, slot.Addr)
		for _, step := range []int{-1, 1} {
			for k := i + step; ok && k >= 0 && k < len(slots) && max(slots[k].At, slot.At)-min(slots[k].At, slot.At) <= recordSize; k += step {
				if s, isText := m.TextAt(slots[k].Addr); isText {
					for _, token := range tokensOf(s) {
						w.sources = append(w.sources, source{entry, token, true})
					}
					break
				}
			}
		}
	}
	return tokens
}

// aimDictionary picks the tokens of the code nearest the targets, and the names of functions on the way that have not run.
func (w *worker) aimDictionary() {
	const reach = 20
	best := map[string]int32{}
	for _, s := range w.sources {
		distance := w.nearest[s.node]
		if s.names && (w.covered[s.node] || distance > reach) || !s.names && distance > min(w.closest+3, reach) {
			continue
		} else if !s.names {
			distance += reach
		}
		if old, ok := best[s.token]; !ok || distance < old {
			best[s.token] = distance
		}
	}
	tokens := slices.Sorted(maps.Keys(best))
	sort.SliceStable(tokens, func(i, j int) bool { return best[tokens[i]] < best[tokens[j]] })
	w.near = distinct(tokens[:min(len(tokens), nearTokens)])
	w.offerTokens()
}

// learnToken remembers something that the program compared with.
func (w *worker) learnToken(token []byte) {
	if len(token) < 2 || len(token) >= maxToken || w.known[string(token)] || len(w.learned) == maxLearned || !w.uses(Tokens) {
		return
	}
	w.known[string(token)], w.learned = true, append(w.learned, bytes.Clone(token))
	w.offerTokens()
}
