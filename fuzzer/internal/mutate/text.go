package mutate

import "strconv"

func isDigit(b byte) bool  { return b-'0' < 10 }
func isLetter(b byte) bool { return b|32-'a' < 26 }
func inWord(b byte) bool   { return isLetter(b) || isDigit(b) || b == '_' }

// DigitsAround returns the run of digits that holds a place. It is empty if there is none.
func DigitsAround(data []byte, at int) (start, end int) {
	for end = at; end < len(data) && isDigit(data[end]); {
		end++
	}
	for start = at; start > 0 && end > at && isDigit(data[start-1]); {
		start--
	}
	return start, end
}

// span returns the next run of bytes of one kind, from a random place on.
func (m *Mutator) span(data []byte, ofKind func(byte) bool) (start, end int) {
	return spanFrom(data, m.Below(len(data)), ofKind)
}

func spanFrom(data []byte, start int, ofKind func(byte) bool) (int, int) {
	const patience = 64
	for limit := min(start+patience, len(data)); start < limit && !ofKind(data[start]); {
		start++
	}
	end := start
	for end < len(data) && ofKind(data[end]) {
		end++
	}
	for start > 0 && end > start && ofKind(data[start-1]) {
		start--
	}
	return start, end
}

func (m *Mutator) word(of []byte) []byte {
	start, end := m.span(of, inWord)
	return of[start:end]
}

// replaceWord keeps the syntax around a word, which a parser checks before it looks the word up.
func (m *Mutator) replaceWord() {
	start, end := spanFrom(m.data, m.position(), inWord)
	switch m.Below(8) {
	case 0, 1:
		m.replace(start, end-start, m.word(m.other()))
	case 2: // a name that is declared in one place is used in another
		m.scratch = append(m.scratch[:0], m.word(m.data)...)
		m.replace(start, end-start, m.scratch)
	default:
		m.replace(start, end-start, m.token())
	}
}

// insertPhrase takes a piece from one mark of punctuation to its next, and puts it before the same mark.
func (m *Mutator) insertPhrase() {
	const longest = 256
	other := m.other()
	start, _ := m.span(other, func(b byte) bool { return !inWord(b) })
	end := start + 1
	for skip := m.Below(3); end < min(start+longest, len(other)) && (other[end] != other[start] || skip > 0); end++ {
		if other[end] == other[start] {
			skip--
		}
	}
	if end > len(other) {
		return
	}
	at := m.gap()
	for at < len(m.data) && m.data[at] != other[start] {
		at++
	}
	m.replace(at, 0, other[start:end])
}

func (m *Mutator) changeNumber() {
	start, end := spanFrom(m.data, m.position(), isDigit)
	value := int64(0)
	for _, digit := range m.data[start:end] {
		value = value*10 + int64(digit-'0')
	}
	choices := [...]int64{
		value + 1, value - 1, value * 2, value / 2, -value,
		int64(m.Below(256)), interesting[m.Below(len(interesting))], int64(m.Uint64() >> m.Below(64)),
	}
	value = choices[m.Below(len(choices))]
	m.scratch = strconv.AppendInt(m.scratch[:0], value, 10)
	m.replace(start, end-start, m.scratch)
}
