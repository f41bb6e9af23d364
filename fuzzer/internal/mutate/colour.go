package mutate

// Colour returns a copy in which every byte differs but keeps its kind, so that where a value came from can be told.
func (r *Rand) Colour(input []byte) []byte {
	coloured := make([]byte, len(input))
	for i, b := range input {
		other := func(first byte, count int) byte { return first + byte((int(b-first)+1+r.Below(count-1))%count) }
		switch {
		case isDigit(b):
			coloured[i] = other('0', 10)
		case isLetter(b):
			coloured[i] = other('A'|b&32, 26)
		default:
			coloured[i] = other(0, 256)
		}
	}
	return coloured
}
