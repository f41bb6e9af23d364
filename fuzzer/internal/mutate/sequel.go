package mutate

// A lexer takes a text byte by byte, often through a table, so that no comparison shows what it wants next.
// These are one or more of each kind that lexers tell apart.
const (
	sequelBytes = "1aAx \n_" + marks + "\"'" + brackets
	brackets    = "()[]{}"
	// longestLead is the longest change after which a lexer is likely to be in the middle of something.
	longestLead = 12
)

// sequelTokens are whole ones, for a parser that has taken the change and wants more.
var sequelTokens = []string{` "a"`, " a", " 1", "(a)", "()", "{}", "[1]", "=1", `="a"`, ",a", " a;", "é", "\xff"}

// HasSequels reports whether a change is small enough.
func HasSequels(changed Span) bool { return changed.End-changed.Start <= longestLead }

// Sequels returns edits that each go on from a small change of a text in another way, the likeliest first:
// after its word, in place of the rest of the word, before the next byte, and in place of that.
func Sequels(text []byte, changed Span) []Edit {
	at, end := changed.End, changed.End
	if !HasSequels(changed) {
		return nil
	}
	for end < len(text) && inWord(text[end]) {
		end++
	}
	var edits []Edit
	for _, token := range sequelTokens {
		edits = append(edits, Edit{At: end, With: []byte(token)})
	}
	for _, size := range unique(end-at, 0, min(1, len(text)-at)) {
		if size > 0 {
			edits = append(edits, Edit{At: at, Size: size})
		}
		for i := range len(sequelBytes) {
			edits = append(edits, Edit{at, size, []byte(sequelBytes[i : i+1])})
		}
	}
	return edits
}

// Rejoinings returns edits that each end a text after its change, as a valid one does from some mark or space on.
// A find has often lost the rest that it needs to be accepted. The marks are the first after the two texts part.
func Rejoinings(text []byte, changed Span, valid []byte) (edits []Edit) {
	const most = 32
	for at := Difference(valid, text).Start; at < len(valid) && len(edits) < most; at++ {
		if !inWord(valid[at]) {
			edits = append(edits, Edit{changed.End, len(text) - changed.End, valid[at:]})
		}
	}
	return edits
}
