// Package tokens owns the words that mutations insert: the user's, the binary's, and those that runs compared with.
package tokens

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const (
	// MaxSize is the length of the longest token that is taken from a program.
	MaxSize = 32
	// HeapSearched is how much of the program's heap is worth giving to Gather.
	HeapSearched = 1 << 20

	maxLearned = 2048 // more would make each too rare to be drawn
	maxNear    = 48   // few enough that each is tried in a turn or two
	nearby     = 20   // the distance beyond which code is not near a target
	beyondBest = 3    // how much further than the nearest block that has run a token's block may be
)

// Dictionary keeps a mutator's tokens up to date.
type Dictionary struct {
	mutator  *mutate.Mutator
	user     [][]byte
	sources  []source
	general  [][]byte // from the binary, those of allowed code first
	near     [][]byte // from around the way to the targets, the nearest first
	learned  [][]byte // from comparisons
	known    map[string]bool
	gathered bool
}

// New offers a mutator the user's tokens. It gets no others unless Gather is called.
func New(m *mutate.Mutator, user [][]byte) *Dictionary {
	d := &Dictionary{mutator: m, user: user, known: map[string]bool{}}
	d.offer()
	return d
}

// Gather takes tokens from a program's files and from its heap. Those of blocks that are not allowed are drawn least.
func (d *Dictionary) Gather(p *program.Program, heap []byte, allowed func(cfg.Node) bool) {
	var inData []string
	for _, m := range p.Modules {
		d.sources = append(d.sources, mentionedStrings(p, m)...)
		d.sources = append(d.sources, comparedConstants(p, m)...)
		d.sources = append(d.sources, namesInTables(p, m)...)
		inData = append(inData, stringsInTables(m)...)
	}
	var inAllowed, inTripwired []string
	for _, s := range d.sources {
		if allowed(s.node) {
			inAllowed = append(inAllowed, s.token)
		} else {
			inTripwired = append(inTripwired, s.token)
		}
	}
	likely := distinct(slices.Concat(inAllowed, inData, wordsIn(heap)))
	for i := range likely { // the first words of a group are drawn more, and these have no order
		k := d.mutator.Below(i + 1)
		likely[i], likely[k] = likely[k], likely[i]
	}
	d.general = slices.Concat(likely, distinct(inTripwired))
	d.gathered = true
	d.offer()
}

// Aim picks the names of functions on the way that have not run, and then the tokens of the code nearest the targets.
// distances is by block, and closest is the least of them among the blocks that have run.
func (d *Dictionary) Aim(distances []int32, closest int32, covered func(cfg.Node) bool) {
	ranks := map[string]int32{}
	for _, s := range d.sources {
		rank := distances[s.node]
		switch {
		case s.isName && rank <= nearby && !covered(s.node):
		case !s.isName && rank <= min(closest+beyondBest, nearby):
			rank += nearby
		default:
			continue
		}
		if old, ok := ranks[s.token]; !ok || rank < old {
			ranks[s.token] = rank
		}
	}
	best := slices.SortedFunc(maps.Keys(ranks), func(a, b string) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a, b))
	})
	d.near = distinct(best[:min(len(best), maxNear)])
	d.offer()
}

// Learn remembers something that the program compared with.
func (d *Dictionary) Learn(token []byte) {
	const shortest = 2 // havoc finds single bytes by itself
	if !d.gathered || len(token) < shortest || len(token) >= MaxSize || d.known[string(token)] || len(d.learned) == maxLearned {
		return
	}
	d.known[string(token)] = true
	d.learned = append(d.learned, bytes.Clone(token))
	d.offer()
}

// offer lists the user's tokens twice, so that they are drawn twice as often.
func (d *Dictionary) offer() {
	groups := [][][]byte{d.user, d.user, d.general, d.near, d.learned}
	d.mutator.Tokens = slices.DeleteFunc(groups, func(group [][]byte) bool { return len(group) == 0 })
}

func distinct(tokens []string) [][]byte {
	var list [][]byte
	seen := map[string]bool{}
	for _, token := range tokens {
		if !seen[token] {
			seen[token] = true
			list = append(list, []byte(token))
		}
	}
	return list
}
