// Package tokens owns the words that mutations insert: the user's, the binary's, and those that runs compared with.
package tokens

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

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
	sampleSize = 128  // a longer sample is drawn so many times as often
	maxNear    = 48   // few enough that each is tried in a turn or two
	nearby     = 20   // the distance beyond which code is not near a target
	beyondBest = 3    // how much further than the nearest block that has run a token's block may be

	// How much further than the name of a function a string counts, and a word of a message.
	constantsLater, looseLater = 1, 8

	// blocksAtOnce is how much code is read in about a tenth of a second. Of a larger program, only the functions
	// that have run or lie near a target are read, as they come.
	blocksAtOnce = 100_000
)

// Dictionary keeps a mutator's tokens up to date.
type Dictionary struct {
	mutator  *mutate.Mutator
	user     [][]byte
	reader   *reader // nil before Gather, and once it has read all
	allowed  func(cfg.Node) bool
	sources  []source
	general  [][]byte        // from the binary, those of allowed code first
	likely   int             // how many of those there are
	isLikely map[string]bool // has all that are in general
	loose    [][]byte        // from its messages and symbols
	inOrder  neighbours
	byBlock  map[cfg.Node][]string // the strings and numbers that each uses
	aims     int
	near     [][]byte // from around the way to the targets, the nearest first
	learned  [][]byte // from comparisons
	known    map[string]bool
	gathered bool
}

// New offers a mutator the user's tokens. It gets no others unless Gather is called.
func New(m *mutate.Mutator, user [][]byte) *Dictionary {
	d := &Dictionary{mutator: m, user: user, known: map[string]bool{}, isLikely: map[string]bool{}, byBlock: map[cfg.Node][]string{}}
	d.offer()
	return d
}

// SetUser replaces the user's tokens.
func (d *Dictionary) SetUser(user [][]byte) {
	d.user = user
	d.offer()
}

// Gather takes tokens from a program's files and from its heap. Those of blocks that are not allowed are drawn least.
func (d *Dictionary) Gather(p *program.Program, heap []byte, allowed, covered func(cfg.Node) bool) {
	d.reader, d.allowed = &reader{program: p, isRead: make([]bool, p.Graph.Blocks()), isTaken: map[string]bool{}}, allowed
	for _, m := range p.Modules {
		inData := readTables(m)
		d.reader.names = append(d.reader.names, inData.namesOfNumbers())
		named := inData.namesOfFunctions(p)
		d.sources = slices.Concat(d.sources, named, inData.qualifiedNames(p, named))
		for _, tokens := range inData.tokens {
			d.addGeneral(true, tokens...)
		}
	}
	d.addGeneral(true, wordsIn(heap)...)
	isSmall := p.Graph.Blocks() <= blocksAtOnce
	for n := range cfg.Node(p.Graph.Blocks()) {
		if isSmall || covered(n) {
			d.sources, _ = d.reader.read(d.sources, n)
		}
	}
	d.gathered = true
	d.addSources(0)
	if isSmall {
		d.reader = nil
	}
}

// NoteCovered takes in blocks that have run for the first time.
func (d *Dictionary) NoteCovered(blocks []cfg.Node) {
	if d.reader == nil {
		return
	}
	known := len(d.sources)
	for _, n := range blocks {
		d.sources, _ = d.reader.read(d.sources, n)
	}
	d.addSources(known)
}

// readWithin reads the functions that have a block within some distance of a target, or as many as there is time for.
func (d *Dictionary) readWithin(distances []int32, limit int32) {
	known, blocks := len(d.sources), 0
	for n := 0; n < len(d.reader.isRead) && blocks < blocksAtOnce; n++ {
		if distances[n] <= limit {
			var read int
			d.sources, read = d.reader.read(d.sources, cfg.Node(n))
			blocks += read
		}
	}
	d.addSources(known)
}

// addSources offers the tokens of the sources from an index on.
func (d *Dictionary) addSources(first int) {
	for _, s := range d.sources[first:] {
		if s.kind == constant {
			d.byBlock[s.node] = append(d.byBlock[s.node], s.token)
		}
		switch {
		case s.kind != loose:
			d.addGeneral(d.allowed(s.node), s.token)
		case d.inOrder.add(s.token):
			d.loose = append(d.loose, []byte(s.token))
			last := len(d.loose) - 1
			other := d.mutator.Below(last + 1)
			d.loose[last], d.loose[other] = d.loose[other], d.loose[last]
		}
	}
	for _, sample := range d.reader.samples {
		d.mutator.Samples = append(d.mutator.Samples, slices.Repeat([][]byte{[]byte(sample)}, 1+len(sample)/sampleSize)...)
	}
	d.reader.samples = nil
	d.offer()
}

// addGeneral puts a likely token at a random place among its like: the first words of a group are drawn more,
// and these have no order.
func (d *Dictionary) addGeneral(likely bool, tokens ...string) {
	swap := func(i, k int) { d.general[i], d.general[k] = d.general[k], d.general[i] }
	for _, token := range tokens {
		if wasLikely, known := d.isLikely[token]; wasLikely || known && !likely {
			continue
		}
		d.isLikely[token] = likely
		d.inOrder.add(token)
		d.general = append(d.general, []byte(token))
		if likely {
			swap(d.likely, len(d.general)-1)
			swap(d.likely, d.mutator.Below(d.likely+1))
			d.likely++
		}
	}
}

// Aim picks the names of functions on the way that have not run, and then the tokens of the code nearest the targets.
// distances is by block, and closest is the least of them among the blocks that have run.
func (d *Dictionary) Aim(distances []int32, closest int32, covered func(cfg.Node) bool) {
	limit := min(closest+beyondBest, nearby)
	if d.reader != nil {
		d.readWithin(distances, limit)
	}
	ranks := map[string]int32{}
	for _, s := range d.sources {
		rank := distances[s.node]
		switch {
		case s.kind == name && rank <= nearby && !covered(s.node):
		case s.kind == constant && rank <= limit:
			rank += constantsLater
		case s.kind == loose && rank <= limit && !covered(s.node):
			rank += looseLater
		default:
			continue
		}
		if old, ok := ranks[s.token]; !ok || rank < old {
			ranks[s.token] = rank
		}
	}
	best := slices.SortedFunc(maps.Keys(ranks), func(a, b string) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(substance(b), substance(a)), cmp.Compare(a, b))
	})
	old := d.near
	d.near = nil
	for _, token := range best[:min(len(best), maxNear)] {
		d.near = append(d.near, []byte(token))
	}
	if !slices.EqualFunc(old, d.near, bytes.Equal) {
		d.aims++
	}
	d.offer()
}

// substance is higher for a token that says more: one byte says least, and a name with its owner's most.
func substance(token string) int {
	const more = 2
	if at := strings.IndexByte(token, '.'); at > 0 && isName(token[:at]) && isName(token[at+1:]) {
		return more + 1
	}
	return min(len(token), more)
}

// Keywords returns up to so many of the program's tokens that could be words of a language.
func (d *Dictionary) Keywords(most int) (words [][]byte) {
	for _, token := range d.general {
		if len(words) < most && keyword.Match(token) {
			words = append(words, token)
		}
	}
	return words
}

var keyword = regexp.MustCompile(`^(?:[a-z]{2,12}|[A-Z]{2,12})$`)

// Near returns the tokens that Aim has picked.
func (d *Dictionary) Near() [][]byte { return d.near }

// IsNearest reports whether a word is among the first few of those.
func (d *Dictionary) IsNearest(word []byte) bool {
	const few = 8
	return slices.ContainsFunc(d.near[:min(len(d.near), few)], func(token []byte) bool { return bytes.Equal(token, word) })
}

// Aims returns how often those have changed.
func (d *Dictionary) Aims() int { return d.aims }

// Beside returns the tokens that lie around a word in the program, or none if it is no token.
func (d *Dictionary) Beside(word []byte) [][]byte { return d.inOrder.around(word) }

// UsedBy returns the first few tokens that some blocks use.
func (d *Dictionary) UsedBy(blocks []cfg.Node) (used [][]byte) {
	const few = 16
	for _, n := range blocks {
		for _, token := range d.byBlock[n] {
			if len(used) < few {
				used = append(used, []byte(token))
			}
		}
	}
	return used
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

// offer lists each group as often as it is to be drawn.
func (d *Dictionary) offer() {
	groups := [][][]byte{d.user, d.user, d.user, d.user, d.general, d.general, d.near, d.near, d.learned, d.loose}
	d.mutator.Tokens = slices.DeleteFunc(groups, func(group [][]byte) bool { return len(group) == 0 })
}
