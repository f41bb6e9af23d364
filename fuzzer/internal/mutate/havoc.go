package mutate

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/sieverw/sieverw/internal/base/sequence"
)

// Mutator stacks small random changes.
type Mutator struct {
	*Rand
	// Tokens holds groups of words. Each group that is not empty is drawn from equally often, and its first words more.
	Tokens [][][]byte
	// Other returns an input to splice from.
	Other func() []byte
	// Samples are texts in the program's own language.
	Samples [][]byte
	// Syntax allows the changes that move whole fragments of a text.
	Syntax bool
	// Parts says what inputs are made of. With any but OnePart, they are sequences in their marked form.
	Parts Parts

	data    []byte
	text    bool
	layout  Layout
	near    int // the place around which changes gather, or nowhere
	scratch []byte
	spans   []sequence.Span
	list    [][]byte
}

// Parent is an input to change, with what is known of it.
type Parent struct {
	Data   []byte
	Text   bool
	Layout Layout
	Hot    []int // places where a change is more likely to matter

	// These are worked out for the first mutant of a sequence.
	parts []part
	kept  int // the first so many stay as they are
}

const nowhere = -1

const (
	// One mutant in hotOneIn has its changes around a hot place, and one in gatherOneIn around some other.
	hotOneIn, gatherOneIn = 3, 4
	// The changes then lie within two to the power of up to maxNearBits bytes.
	maxNearBits = 6
	// One mutant in looseOneIn leaves lengths and offsets as they are, since a wrong one is many a bug's cause.
	looseOneIn = 4
	// One byte in textOddOneIn may be unprintable in text, and as many of its mutants and new bytes are binary ones.
	textOddOneIn = 8
	// One mutant of text in oneWordOneIn has only a word replaced.
	oneWordOneIn = 6
	// A mutant has up to two to the power of these changes.
	maxDepth, maxTextDepth = 5, 3
	// One mutant of text in syntaxOneIn keeps to the syntax. It has up to maxSyntaxChanges, and mostly one.
	syntaxOneIn, maxSyntaxChanges = 2, 4
	// A repeat takes up to maxUnit bytes, up to two to the power of maxRepeatBits times, and mostly far fewer.
	maxUnit, maxRepeatBits = 12, 11
	// maxStep is the most that is added to a number, as in AFL.
	maxStep = 35
	// A mutant may be twice as long as its parent and maxGrowth more, so one large input does not spread to all others.
	maxGrowth = 32 << 10
	// shortInput is how much longer than the input a run of one byte may be.
	shortInput = 16
)

// Each is listed as often as it should be drawn.
var (
	pieceLimits = [...]int{2, 4, 8, 8, 16, 32, 64, 512}
	fieldSizes  = [...]int{1, 1, 1, 2, 2, 4, 4, 8}
)

// IsText reports whether an input is mostly printable.
func IsText(data []byte) bool {
	odd := 0
	for _, b := range data {
		if b > '~' || b < '\t' {
			odd++
		}
	}
	return len(data) > 0 && textOddOneIn*odd < len(data)
}

// Havoc writes a changed copy of an input into buffer, never beyond its capacity, and returns it.
func (m *Mutator) Havoc(buffer []byte, p *Parent) []byte {
	if m.Parts != OnePart {
		return m.changeSequence(buffer, p)
	}
	return m.changeBytes(buffer, p)
}

func (m *Mutator) changeBytes(buffer []byte, p *Parent) []byte {
	input, text := p.Data, p.Text
	m.begin(buffer, p)
	if text && m.Syntax && m.OneIn(syntaxOneIn) {
		return m.stack(syntaxChanges[:], 1+m.Below(1+m.Below(maxSyntaxChanges)))
	}
	if text && len(m.data) > 0 && m.OneIn(oneWordOneIn) { // other changes would spoil the syntax around it
		m.replaceWord()
		return m.data
	}
	// Few changes keep a small or a strict input alive; many get through a large or a lax one.
	depth := min(bits.Len(uint(len(input)))/2+1, maxDepth)
	if text {
		depth = min(depth, maxTextDepth)
	}
	table := binaryChanges[:]
	if text && !m.OneIn(textOddOneIn) {
		table = textChanges[:]
	}
	return m.stack(table, 1<<m.Below(depth+1))
}

func (m *Mutator) stack(table []change, count int) []byte {
	for range count {
		if len(m.data) == 0 {
			m.insertBytes()
		} else {
			table[m.Below(len(table))](m)
		}
	}
	return m.data
}

func (m *Mutator) begin(buffer []byte, p *Parent) {
	room := min(cap(buffer), 2*len(p.Data)+maxGrowth)
	m.data, m.text = append(buffer[:0:room], p.Data[:min(len(p.Data), room)]...), p.Text
	m.layout, m.near = m.layout[:0], nowhere
	if len(p.Layout) > 0 && len(m.data) == len(p.Data) && !m.OneIn(looseOneIn) {
		m.layout = append(m.layout, p.Layout...)
	}
	switch {
	case len(p.Hot) > 0 && m.OneIn(hotOneIn):
		m.near = p.Hot[m.Below(len(p.Hot))]
	case m.OneIn(gatherOneIn):
		m.near = m.Below(len(m.data))
	}
}

type change = func(*Mutator)

// A change is listed as often as it should be drawn.
var (
	binaryChanges = [...]change{
		(*Mutator).flipBit, (*Mutator).flipBit, (*Mutator).flipBit, (*Mutator).setByte, (*Mutator).setByte, (*Mutator).setByte,
		(*Mutator).setInteresting, (*Mutator).setInteresting, (*Mutator).setInteresting, (*Mutator).add, (*Mutator).add, (*Mutator).add,
		(*Mutator).add, (*Mutator).remove, (*Mutator).remove, (*Mutator).insertBytes, (*Mutator).fill, (*Mutator).insertOwn,
		(*Mutator).overwriteOwn, (*Mutator).overwriteOwn, (*Mutator).insertOther, (*Mutator).overwriteOther, (*Mutator).overwriteToken,
		(*Mutator).insertToken, (*Mutator).repeat, (*Mutator).crossOver,
		(*Mutator).growRegion, (*Mutator).growRegion, (*Mutator).shrinkRegion, (*Mutator).repeatChunk, (*Mutator).swap,
	}
	textChanges = [...]change{
		(*Mutator).flipBit, (*Mutator).setByte, (*Mutator).setByte, (*Mutator).setByte, (*Mutator).remove, (*Mutator).remove,
		(*Mutator).insertBytes, (*Mutator).insertBytes, (*Mutator).insertOwn, (*Mutator).overwriteOwn, (*Mutator).insertOther,
		(*Mutator).insertOther, (*Mutator).overwriteOther, (*Mutator).overwriteToken, (*Mutator).insertToken, (*Mutator).insertToken,
		(*Mutator).replaceWord, (*Mutator).replaceWord, (*Mutator).replaceWord, (*Mutator).changeNumber, (*Mutator).repeat,
		(*Mutator).crossOver, (*Mutator).insertPhrase, (*Mutator).insertPhrase, (*Mutator).join, (*Mutator).join,
		(*Mutator).swap,
	}
	syntaxChanges = [...]change{
		(*Mutator).replaceWord, (*Mutator).replaceWord, (*Mutator).replaceWord, (*Mutator).replaceFragment, (*Mutator).replaceFragment,
		(*Mutator).replaceFragment, (*Mutator).extendList, (*Mutator).extendList, (*Mutator).frameFragment, (*Mutator).frameFragment,
		(*Mutator).frameFragment, (*Mutator).insertWord, (*Mutator).replaceOperator, (*Mutator).removeFragment, (*Mutator).insertPhrase,
		(*Mutator).changeNumber,
	}
	interesting = [...]int64{
		0, 1, 2, 4, 8, 16, 32, 64, 100, 127, -1, -128, 128, 255, 256, 512, 1000, 1024, 4096, 32767, -129, -32768,
		32768, 65535, 65536, -32769, 1<<31 - 1, -1 << 31, 1 << 24, 1<<32 - 1, 1<<63 - 1, -1 << 63,
	}
)

// place draws a number below a limit, which is above zero.
func (m *Mutator) place(limit int) int {
	if m.near == nowhere {
		return m.Below(limit)
	}
	reach := 1 << m.Below(maxNearBits)
	return min(max(m.near-reach/2+m.Below(reach+reach/2), 0), limit-1) // a reader goes on, so what follows matters more
}

func (m *Mutator) position() int { return m.place(len(m.data)) }

// gap is a place to insert at.
func (m *Mutator) gap() int { return m.place(len(m.data) + 1) }

// size is the size of a piece, usually small, of at least one and at most limit.
func (m *Mutator) size(limit int) int {
	return 1 + m.Below(min(limit, pieceLimits[m.Below(len(pieceLimits))]))
}

func (m *Mutator) piece(of []byte) []byte {
	if len(of) == 0 {
		return nil
	}
	size := m.size(len(of))
	start := m.Below(len(of) - size + 1)
	return of[start : start+size]
}

// replace puts with in the place of size bytes at at. with must not be part of the input.
func (m *Mutator) replace(at, size int, with []byte) { m.splice(resize{at, size, len(with), at}, with) }

func (m *Mutator) splice(r resize, with []byte) {
	old := len(m.data)
	grown := old - r.removed + r.added
	if grown > cap(m.data) {
		return
	}
	if grown == old {
		copy(m.data[r.at:], with)
		return
	}
	m.data = m.data[:max(old, grown)]
	copy(m.data[r.at+r.added:], m.data[r.at+r.removed:old])
	copy(m.data[r.at:], with)
	m.data = m.data[:grown]
	m.layout = m.layout.follow(m.data, r)
}

func (m *Mutator) overwrite(with []byte) {
	at := m.place(max(len(m.data)-len(with), 0) + 1)
	m.replace(at, min(len(with), len(m.data)-at), with)
}

func (m *Mutator) own() []byte {
	m.scratch = append(m.scratch[:0], m.piece(m.data)...)
	return m.scratch
}

func (m *Mutator) anyByte() byte {
	if m.text && !m.OneIn(textOddOneIn) {
		return byte(' ' + m.Below('~'-' '+1))
	}
	return byte(m.Uint64())
}

func (m *Mutator) token() []byte {
	if len(m.Tokens) > 0 {
		if group := m.Tokens[m.Below(len(m.Tokens))]; len(group) > 0 {
			return group[m.Below(min(1+m.Below(2*len(group)), len(group)))]
		}
	}
	return m.word(m.other())
}

func (m *Mutator) flipBit()        { m.data[m.position()] ^= 1 << m.Below(8) }
func (m *Mutator) setByte()        { m.data[m.position()] = m.anyByte() }
func (m *Mutator) insertOwn()      { m.replace(m.gap(), 0, m.own()) }
func (m *Mutator) overwriteOwn()   { m.overwrite(m.own()) }
func (m *Mutator) insertOther()    { m.replace(m.gap(), 0, m.piece(m.other())) }
func (m *Mutator) overwriteOther() { m.overwrite(m.piece(m.other())) }
func (m *Mutator) insertToken()    { m.replace(m.gap(), 0, m.token()) }
func (m *Mutator) overwriteToken() { m.overwrite(m.token()) }

func (m *Mutator) remove() {
	size := m.size(len(m.data))
	m.replace(m.place(len(m.data)-size+1), size, nil)
}

// run returns one byte, repeated.
func (m *Mutator) run(limit int) []byte {
	b := m.anyByte()
	if len(m.data) > 0 && m.OneIn(3) {
		b = m.data[m.position()]
	}
	m.scratch = append(m.scratch[:0], b)
	for n := m.size(limit); n > 1 && (!m.text || m.OneIn(2)); n-- {
		m.scratch = append(m.scratch, b)
	}
	return m.scratch
}

func (m *Mutator) insertBytes() { m.replace(m.gap(), 0, m.run(len(m.data)+shortInput)) }
func (m *Mutator) fill()        { m.overwrite(m.run(len(m.data))) }

// repeat makes many of a short piece, for nesting and for overflows.
func (m *Mutator) repeat() {
	at := m.position()
	unit := m.data[at:min(at+1+m.Below(1+m.Below(maxUnit)), len(m.data))]
	m.scratch = m.scratch[:0]
	for n := 1 + m.Below(1<<m.Below(1+m.Below(maxRepeatBits))); n > 0; n-- {
		m.scratch = append(m.scratch, unit...)
	}
	m.replace(at, 0, m.scratch)
}

// swap has two neighbouring pieces change places, for what goes wrong only in one order. Records are often of one size.
func (m *Mutator) swap() {
	first := m.size(len(m.data))
	second := first
	if m.OneIn(2) {
		second = m.size(len(m.data))
	}
	if room := len(m.data) - first - second; room >= 0 {
		both := m.data[m.place(room+1):][:first+second]
		slices.Reverse(both[:first])
		slices.Reverse(both[first:])
		slices.Reverse(both)
	}
}

// crossOver keeps the input's head and takes another's tail.
func (m *Mutator) crossOver() {
	at, other := m.gap(), m.other()
	from := m.Below(len(other) + 1)
	if at <= len(other) && m.OneIn(2) {
		from = at
	}
	m.replace(at, len(m.data)-at, other[from:])
}

// join puts the head of another input before this one, or a short one after it.
// Two short inputs are often two features that have not met.
func (m *Mutator) join() {
	other := m.other()
	if second := m.other(); len(second) < len(other) {
		other = second
	}
	if m.OneIn(4) {
		m.replace(len(m.data), 0, other)
		return
	}
	if len(other) > 0 && !m.OneIn(4) {
		_, end := m.span(other, func(b byte) bool { return !inWord(b) })
		other = other[:end]
	}
	m.replace(0, 0, other)
}

// field returns a number's place: 1, 2, 4 or 8 bytes, and its byte order.
func (m *Mutator) field() ([]byte, bool) {
	size := fieldSizes[m.Below(len(fieldSizes))]
	for size > len(m.data) {
		size /= 2
	}
	at := m.place(len(m.data) - size + 1)
	return m.data[at : at+size], m.OneIn(2)
}

func load(field []byte, big bool) uint64 {
	var word [8]byte
	copy(word[:], field)
	if big {
		return binary.BigEndian.Uint64(word[:]) >> (64 - 8*len(field))
	}
	return binary.LittleEndian.Uint64(word[:])
}

func store(field []byte, big bool, value uint64) {
	var word [8]byte
	if big {
		binary.BigEndian.PutUint64(word[:], value<<(64-8*len(field)))
	} else {
		binary.LittleEndian.PutUint64(word[:], value)
	}
	copy(field, word[:])
}

func (m *Mutator) setInteresting() {
	field, big := m.field()
	fitting := [...]int{1: 14, 2: 24, 4: 30, 8: 32}[len(field)] // how many of the first values fit each size
	store(field, big, uint64(interesting[m.Below(fitting)]))
}

func (m *Mutator) add() {
	field, big := m.field()
	step := uint64(1 + m.Below(1+m.Below(maxStep)))
	if m.OneIn(2) {
		step = -step
	}
	store(field, big, load(field, big)+step)
}
