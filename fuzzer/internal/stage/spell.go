package stage

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/tokens"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	leastSpelled    = 2 // bytes that must match already
	spellingsPerLog = 4 // each costs a run for every byte
	// marker is a byte that words seldom have, so a comparison with it is one with the byte that we put there.
	marker = '`'
)

// spell finishes the words that a loop compares byte by byte. Coverage cannot
// lead there, as the fifth, sixth and seventh rounds of a loop fall in one bucket.
func (s *solver) spell(input []byte, arm uint32, log []abi.Compare) ([]attempt, error) {
	var attempts []attempt
	matched, spelled := map[hooks.ComparisonID][]byte{}, 0
	ended := append(slices.Clone(input), 0) // a loop that runs past the input often finds a zero
	for i := 0; i < len(log) && spelled < spellingsPerLog; i++ {
		c, id := &log[i], idOf(&log[i])
		if site := s.tools.siteOf(c); !ofNumbers(c) || site.Constant || site.Ordered {
			continue
		}
		if c.A[0] == c.B[0] {
			matched[id] = append(matched[id], c.A[0])
			continue
		}
		start := matched[id]
		delete(matched, id)
		at, wanted, ok := s.findMismatch(ended, start, c)
		if !ok {
			continue
		}
		rest, err := s.spellRest(id, arm, input[:at], input[at:], wanted)
		if err != nil {
			return nil, err
		}
		spelled++
		s.tools.Words.Learn(slices.Concat(start, rest))
		inserted, overwritten := mutate.Edit{At: at, With: rest}, mutate.Edit{At: at, Size: len(rest), With: rest}
		attempts = append(attempts, attempt{inserted, delaySpelled, true}, attempt{overwritten, delaySpelled, false})
	}
	return attempts, nil
}

// findMismatch returns where in the input a word that began with start went wrong, and the byte that was wanted there.
func (s *solver) findMismatch(input, start []byte, c *abi.Compare) (at int, wanted byte, ok bool) {
	if len(start) < leastSpelled {
		return 0, 0, false
	}
	for _, o := range bothWays(c, 1) {
		at, key := bytes.Index(input, slices.Concat(start, o.have)), s.hash(uint64(c.Site), start, o.want)
		if at >= 0 && s.tries[key] < closedTries {
			s.tries[key]++
			return at + len(start), o.want[0], true
		}
	}
	return 0, 0, false
}

// spellRest asks a comparison for one byte after another, to go between head and tail.
func (s *solver) spellRest(id hooks.ComparisonID, arm uint32, head, tail []byte, first byte) ([]byte, error) {
	defer s.tools.logging([]hooks.ComparisonID{id})()
	rest := []byte{first}
	for len(rest) < tokens.MaxSize && len(head)+len(rest)+len(tail) < s.tools.MaxLen {
		log, err := s.tools.logOf(slices.Concat(head, rest, []byte{marker}, tail), arm)
		i := slices.IndexFunc(log, func(c abi.Compare) bool { return (c.A[0] == marker) != (c.B[0] == marker) })
		if i < 0 {
			return rest, err
		}
		rest = append(rest, log[i].A[0]^log[i].B[0]^marker)
	}
	return rest, nil
}
