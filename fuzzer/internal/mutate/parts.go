package mutate

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/internal/base/sequence"
)

// Parts is how many parts an input has beyond its first, or Session.
type Parts int

// The usual input is one string of bytes, and a session is any number of messages.
const (
	OnePart Parts = 0
	Session Parts = -1
)

const (
	// One mutant of a session in wholeOneIn has whole messages moved. Half of those then have one changed within.
	wholeOneIn = 4
	// The mutants of one turn in freeOneIn may change any message. The others keep the first few, which a second snapshot can skip.
	freeOneIn = 3
	// A message is repeated up to two to the power of maxRepeatMessageBits times, and mostly once.
	maxRepeatMessageBits = 6
)

// part is one of a parent's, as a parent of its own.
type part struct {
	Parent
	end int // in the whole
}

// other returns another input to splice from, or one of its parts.
func (m *Mutator) other() []byte {
	data := m.Other()
	if m.Parts == OnePart {
		return data
	}
	m.spans = sequence.AppendSpans(m.spans[:0], data)
	span := m.spans[m.Below(len(m.spans))]
	return data[span.Start:span.End]
}

func (m *Mutator) divide(p *Parent) {
	spans := sequence.AppendSpans(nil, p.Data)
	for len(spans) <= int(m.Parts) {
		spans = append(spans, sequence.Span{Start: len(p.Data), End: len(p.Data)})
	}
	if m.Parts != Session {
		spans = spans[:m.Parts+1]
	}
	for _, span := range spans {
		p.parts = append(p.parts, part{p.within(span), span.End})
	}
	if m.Parts == Session && !m.OneIn(freeOneIn) {
		p.kept = max(m.Below(len(spans)), m.Below(len(spans)))
	}
}

// within returns what is known of a stretch of it.
func (p *Parent) within(span sequence.Span) Parent {
	own := Parent{Data: p.Data[span.Start:span.End]}
	own.Text = IsText(own.Data) || len(own.Data) == 0 && p.Text
	for _, at := range p.Hot {
		if at >= span.Start && at <= span.End {
			own.Hot = append(own.Hot, at-span.Start)
		}
	}
	for _, f := range p.Layout {
		if min(f.At, f.Start) >= span.Start && max(f.At+f.Size, f.End(p.Data)) <= span.End {
			f.At, f.Start = f.At-span.Start, f.Start-span.Start
			own.Layout = append(own.Layout, f)
		}
	}
	return own
}

func (m *Mutator) changeSequence(buffer []byte, p *Parent) []byte {
	if p.parts == nil {
		m.divide(p)
	}
	m.list = m.list[:0]
	for i := range p.parts {
		m.list = append(m.list, p.parts[i].Data)
	}
	at := m.choosePart(p)
	changed := &p.parts[at].Parent
	if m.Parts == Session && m.OneIn(wholeOneIn) {
		at, changed = m.moveMessages(p.kept), nil
		if at < len(m.list) && m.OneIn(2) {
			changed = &Parent{Data: m.list[at], Text: IsText(m.list[at])}
		}
	}
	buffer = buffer[:0]
	put := func(bytes []byte) { buffer = append(buffer, bytes[:min(len(bytes), cap(buffer)-len(buffer))]...) }
	for i, data := range m.list {
		if i > 0 {
			put([]byte(sequence.Mark))
		}
		if i == at && changed != nil {
			data = m.changeBytes(buffer[len(buffer):], changed)
			buffer = buffer[:len(buffer)+len(data)]
		} else {
			put(data)
		}
	}
	return buffer
}

// choosePart prefers one with a hot place.
func (m *Mutator) choosePart(p *Parent) int {
	if len(p.Hot) > 0 && m.OneIn(2) {
		hot := p.Hot[m.Below(len(p.Hot))]
		if at := slices.IndexFunc(p.parts, func(own part) bool { return hot <= own.end }); at >= p.kept {
			return at
		}
	}
	return p.kept + m.Below(len(p.parts)-p.kept)
}

// moveMessages changes the list from one message on. It returns the index of a message that is new in its place.
func (m *Mutator) moveMessages(first int) int {
	at, gap := first+m.Below(len(m.list)-first), first+m.Below(len(m.list)-first+1)
	if m.OneIn(2) { // a session goes on from its end
		gap = len(m.list)
	}
	switch m.Below(8) {
	case 0:
		m.list = slices.Delete(m.list, at, at+1)
		return at
	case 1:
		m.list = slices.Insert(m.list, at+1, slices.Repeat(m.list[at:at+1], 1+m.Below(1<<m.Below(maxRepeatMessageBits+1)))...)
		return at + 1
	case 2:
		m.list = slices.Insert(m.list, gap, m.list[m.Below(len(m.list))])
	case 3: // the rest is that of another session
		others := bytes.Split(m.Other(), []byte(sequence.Mark))
		m.list = append(m.list[:gap], others[m.Below(len(others)):]...)
	case 4:
		m.list[at] = m.other()
		return at
	case 5: // a reader must put the two halves together
		whole := m.list[at]
		cut := m.Below(len(whole) + 1)
		m.list = slices.Replace(m.list, at, at+1, whole[:cut], whole[cut:])
		return at + 1
	default:
		m.list = slices.Insert(m.list, gap, m.other())
	}
	return gap
}

// InPart returns an edit that replaces nothing beyond the part in which it starts.
func (e Edit) InPart(input []byte) Edit {
	reach := input[e.At:min(e.At+e.Size+len(sequence.Mark)-1, len(input))]
	if end := bytes.Index(reach, []byte(sequence.Mark)); end >= 0 {
		e.Size = end
	}
	return e
}

// Removals returns the edits that each take one message out of a session, in order. Its last has the only one in a list of its own,
// as that would overlap the one before.
func Removals(session []byte, ofLast bool) (edits []Edit) {
	spans := sequence.AppendSpans(nil, session)
	for i, span := range spans[1:] {
		edits = append(edits, Edit{At: spans[i].Start, Size: span.Start - spans[i].Start})
	}
	if ofLast && len(edits) > 0 {
		start := spans[len(spans)-2].End
		return []Edit{{At: start, Size: len(session) - start}}
	}
	return edits
}
