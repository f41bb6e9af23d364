package stage

import (
	"bytes"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

// A narrower number, or a shorter word, is printable by chance too often.
const narrowestInlined, shortestInlined = 4, 3

// inlinedStrings recovers the string comparisons that a compiler has turned into one or two of wide numbers.
func (s *solver) inlinedStrings(log []abi.Compare) []abi.Compare {
	var found []abi.Compare
	for i := range log {
		c := &log[i]
		if c.Size < narrowestInlined {
			continue
		}
		paired := i+1 < len(log) && s.tools.siteOf(&log[i+1]).Node == s.tools.siteOf(c).Node
		for _, first := range bothWays(c, int(c.Size)) {
			found = appendIfWord(found, c.Site, first)
			if !paired {
				continue
			}
			for _, second := range bothWays(&log[i+1], int(log[i+1].Size)) {
				found = appendIfJoinedWord(found, c.Site, first, second)
				found = appendIfJoinedWord(found, c.Site, second, first)
			}
		}
	}
	return found
}

func appendIfJoinedWord(log []abi.Compare, site uint32, a, b operands) []abi.Compare {
	var have, want [2 * widestNumber]byte
	joined := operands{append(append(have[:0], a.have...), b.have...), append(append(want[:0], a.want...), b.want...)}
	return appendIfWord(log, site, joined)
}

// appendIfWord adds a record of strings, if the wanted bytes are text with at most one zero after it.
func appendIfWord(log []abi.Compare, site uint32, o operands) []abi.Compare {
	word := mutate.CString(o.want)
	if len(word) < max(shortestInlined, len(o.want)-1) || !mutate.IsText(word) || bytes.Equal(o.have, o.want) {
		return log
	}
	c := abi.Compare{Site: site}
	copy(c.A[:], o.have)
	copy(c.B[:], o.want)
	return append(log, c)
}
