// Package infer passes comparisons whose operands are computed from the input, and are nowhere in it. It finds the bytes
// that an operand depends on, and how, by changing them and reading the log. It needs no solver, and sees no code.
package infer

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

// Program runs the changed inputs, and keeps whatever they find.
type Program interface {
	// Probe runs an input with each edit, while some sites log every visit, and returns the logs.
	Probe(sites []uint32, input []byte, edits []mutate.Edit) ([][]abi.Compare, error)
	// Settle hears of an input that gives a question a wanted value.
	Settle(answer []byte) error
}

const (
	// maxBytes is the most that an operand may depend on. More make a checksum, or a count of something.
	maxBytes = 48
	// growth is how much longer an input is made, to see whether an operand depends on its end.
	growth = 32
	// maxResize is the most by which an input is made longer, to give an operand its value.
	maxResize = 64 << 10
)

// Inquiry works on one input.
type Inquiry struct {
	Program Program
	Rand    *mutate.Rand
	Input   []byte
	Text    bool

	grown bool // Input has been made longer
}

// Solve tries to give some questions their wanted values, in the order given. It sets their Bytes and Varies.
func (in Inquiry) Solve(questions []*Question) error {
	if err := in.FindBytes(questions); err != nil {
		return err
	}
	flips := flips{}
	for i, q := range questions {
		if len(q.Bytes) == 0 || len(q.Bytes) > maxBytes {
			continue
		}
		if err := in.flipBits(flips, q.Bytes, questions[i:]); err != nil {
			return err
		}
		if err := in.answer(q, flips.of(q)); err != nil {
			return err
		}
	}
	return in.grow(questions)
}

// answer tries one method after another, the cheapest first.
func (in Inquiry) answer(q *Question, flips []flip) error {
	for _, want := range q.wants() {
		goal := goal{q, want}
		for _, method := range []func() (bool, error){
			func() (bool, error) { return in.byAlgebra(goal, flips) },
			func() (bool, error) { return in.asDecimal(goal) },
			func() (bool, error) { return in.byBisection(goal, flips) },
			func() (bool, error) { return in.throughTable(goal) },
		} {
			solved, err := method()
			if err != nil {
				return err
			}
			if solved {
				break
			}
		}
	}
	return nil
}

// probe returns what a goal's visit compares under each edit, or nil where the run does not get there.
func (in Inquiry) probe(g goal, input []byte, edits ...mutate.Edit) ([]*abi.Compare, error) {
	logs, err := in.Program.Probe([]uint32{g.Seen.Site}, input, edits)
	seen := make([]*abi.Compare, len(edits))
	for i, log := range logs {
		seen[i] = g.findIn(log)
	}
	if i := slices.IndexFunc(seen, g.isMet); i >= 0 && err == nil {
		err = in.Program.Settle(edits[i].Apply(make([]byte, 0, len(input)+len(edits[i].With)), input))
	}
	return seen, err
}

// grow takes the questions whose operands depend on where the input ends.
func (in Inquiry) grow(questions []*Question) error {
	if in.grown {
		return nil
	}
	longer := in.resized(growth)
	logs, err := in.Program.Probe(sitesOf(questions), in.Input, []mutate.Edit{longer})
	if err != nil {
		return err
	}
	var again []*Question
	var resizes []mutate.Edit
	for _, q := range questions {
		seen := q.findIn(logs[0])
		if seen == nil || !q.differsIn(seen) {
			continue
		}
		q.Varies = true
		if edits := in.resizesFor(q, seen); len(edits) > 0 {
			resizes = append(resizes, edits...)
		} else {
			again = append(again, &Question{Seen: *seen, Wanted: q.Wanted, Thorough: q.Thorough})
		}
	}
	if _, err := in.Program.Probe(nil, in.Input, resizes); err != nil || len(again) == 0 {
		return err
	}
	in.Input, in.grown = slices.Concat(in.Input, longer.With), true
	return in.Solve(again)
}

// resizesFor returns the lengths that give a question its values, if its operand counts the input's bytes.
func (in Inquiry) resizesFor(q *Question, longer *abi.Compare) []mutate.Edit {
	var edits []mutate.Edit
	for _, want := range q.Wanted {
		g := goal{q, want}
		step := g.signed(g.gap(longer) - g.gap(&q.Seen))
		if step != growth && step != -growth {
			return nil
		}
		if by := -g.signed(g.gap(&q.Seen)) * (step / growth); by >= -int64(len(in.Input)) && by <= maxResize {
			edits = append(edits, in.resized(int(by)))
		}
	}
	return edits
}

func (in Inquiry) resized(by int) mutate.Edit {
	if by < 0 {
		return mutate.Edit{At: len(in.Input) + by, Size: -by}
	}
	filler := []byte{'A'}
	if by > growth && !in.Text { // a header's unknown fields are most often right as zeros
		filler[0] = 0
	}
	return mutate.Edit{At: len(in.Input), With: bytes.Repeat(filler, by)}
}
