package infer

import (
	"iter"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
)

const (
	// maxSwept is the most bytes that get all of their values, for a question that is not thorough.
	maxSwept = 1
	// patience is how many bytes in a row may gain nothing. After that it is no table, or its field has ended.
	patience = 3
)

// throughTable solves for an operand whose parts each come from one byte, by any rule: base64, hex, a change of case.
// It gives one byte after another the value that leaves the fewest bits wrong.
func (in Inquiry) throughTable(g goal) (bool, error) {
	if !g.Thorough && len(g.Bytes) > maxSwept || g.want != g.wants()[0] { // the sweep for one value tries all others
		return false, nil
	}
	t := tableWalk{Inquiry: in, goal: g, wrong: g.difference(&g.Seen).count()}
	t.Input = slices.Clone(in.Input)
	if !g.Thorough {
		err := t.walk(slices.Values(g.Bytes))
		return t.wrong == 0, err
	}
	// A table gives most values the same meaning, so the probes miss some bytes: between those found, and on either side.
	first := max(g.Bytes[0]-1, 0) // it may share a byte with the check before, and most changes of that fail there
	err := t.walk(onwardFrom(first, g.Bytes))
	if err == nil && t.wrong < g.difference(&g.Seen).count() {
		err = t.walk(backFrom(first - 1))
	}
	return t.wrong == 0, err
}

// tableWalk changes its own copy of the input.
type tableWalk struct {
	Inquiry
	goal  goal
	wrong int // bits
}

func (t *tableWalk) walk(places iter.Seq[int]) error {
	failures := 0
	for at := range places {
		if t.wrong == 0 || failures > patience {
			break
		}
		if at == len(t.Input) {
			t.Input = append(t.Input, t.resized(1).With...)
		}
		edits := t.valuesAt(at)
		seen, err := t.probe(t.goal, t.Input, edits...)
		if err != nil {
			return err
		}
		failures++
		for i, c := range seen {
			if c != nil && t.goal.difference(c).count() < t.wrong {
				t.Input[at], t.wrong, failures = edits[i].With[0], t.goal.difference(c).count(), 0
			}
		}
	}
	return nil
}

// onwardFrom yields one place after another, without end. It skips only a long way to the next of some known ones.
func onwardFrom(at int, known []int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for yield(at) {
			at++
			if i, _ := slices.BinarySearch(known, at); i < len(known) && known[i] > at+patience {
				at = known[i]
			}
		}
	}
}

func backFrom(at int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at >= 0 && yield(at) {
			at--
		}
	}
}

func (in Inquiry) valuesAt(at int) []mutate.Edit {
	first, last := 0, 0xff
	if in.Text {
		first, last = '\t', '~'
	}
	var edits []mutate.Edit
	for value := first; value <= last; value++ {
		edits = append(edits, mutate.Edit{At: at, Size: 1, With: []byte{byte(value)}})
	}
	return edits
}
