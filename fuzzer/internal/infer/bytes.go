package infer

import (
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	// An input is changed in so many pieces at first, and each piece that matters in so many more, down to single bytes.
	firstPieces, laterPieces = 32, 8
	// maxProbes bounds the runs at one size of piece.
	maxProbes = 256
)

// effect is what a change of the input does to some questions. The greater says more.
type effect int

const (
	none  effect = iota
	hides        // the run no longer gets to one, so it may hide a dependence
	shows
)

type piece struct{ at, size int }

// FindBytes sets the Bytes and Varies of some questions.
func (in Inquiry) FindBytes(questions []*Question) error {
	changed := in.Rand.Colour(in.Input) // text keeps its syntax that way
	for i, b := range in.Input {
		if !in.Text {
			changed[i] = ^b
		}
	}
	var hidden []piece
	for pieces := split(piece{0, len(in.Input)}, firstPieces); len(pieces) > 0; {
		pieces = pieces[:min(len(pieces), maxProbes)]
		effects, err := in.change(questions, pieces, changed)
		if err != nil {
			return err
		}
		var next [shows + 1][]piece
		for i, p := range pieces {
			if p.size > 1 {
				next[effects[i]] = append(next[effects[i]], split(p, laterPieces)...)
			} else if effects[i] == hides {
				hidden = append(hidden, p)
			}
		}
		pieces = append(next[shows], next[hides]...)
	}
	// The least change often passes the checks that a large one fails.
	for _, p := range hidden {
		changed[p.at] = in.Input[p.at] ^ 1
	}
	_, err := in.change(questions, hidden[:min(len(hidden), maxProbes)], changed)
	for _, q := range questions {
		slices.Sort(q.Bytes)
		q.Bytes = slices.Compact(q.Bytes)
	}
	return err
}

func split(p piece, parts int) []piece {
	var pieces []piece
	for at, size := p.at, (p.size+parts-1)/parts; at < p.at+p.size; at += size {
		pieces = append(pieces, piece{at, min(size, p.at+p.size-at)})
	}
	return pieces
}

// change puts each piece of changed into the input by itself, and notes what that does.
func (in Inquiry) change(questions []*Question, pieces []piece, changed []byte) ([]effect, error) {
	edits := make([]mutate.Edit, len(pieces))
	for i, p := range pieces {
		edits[i] = mutate.Edit{At: p.at, Size: p.size, With: changed[p.at:][:p.size]}
	}
	logs, err := in.Program.Probe(sitesOf(questions), in.Input, edits)
	effects := make([]effect, len(pieces))
	for i, log := range logs {
		for _, q := range questions {
			effects[i] = max(effects[i], q.note(pieces[i], log))
		}
	}
	return effects, err
}

func (q *Question) note(p piece, log []abi.Compare) effect {
	seen := q.findIn(log)
	switch {
	case seen == nil:
		return hides
	case !q.differsIn(seen):
		return none
	case len(q.Bytes) > maxBytes:
		return none // it will not be solved, so no more runs are spent on it
	case p.size == 1:
		q.Bytes = append(q.Bytes, p.at)
	}
	q.Varies = true
	return shows
}

// flip is one bit of the input, and what a question's visit compares once it is changed.
type flip struct {
	at   int
	bit  byte
	seen *abi.Compare
}

// flips holds the logs of runs with one bit changed, by the place of its byte.
type flips map[int][][]abi.Compare

// flipBits adds some bytes. The logs serve all of the questions.
func (in Inquiry) flipBits(known flips, places []int, questions []*Question) error {
	places = slices.DeleteFunc(slices.Clone(places), func(at int) bool { return known[at] != nil })
	var edits []mutate.Edit
	for _, at := range places {
		for bit := range 8 {
			edits = append(edits, mutate.Edit{At: at, Size: 1, With: []byte{in.Input[at] ^ 1<<bit}})
		}
	}
	logs, err := in.Program.Probe(sitesOf(questions), in.Input, edits)
	if err != nil {
		return err
	}
	for i, at := range places {
		known[at] = logs[8*i:][:8]
	}
	return nil
}

// of returns the flips that change what a question compares, and still get there.
func (known flips) of(q *Question) []flip {
	var list []flip
	for _, at := range q.Bytes {
		for bit, log := range known[at] {
			if seen := q.findIn(log); seen != nil && q.differsIn(seen) {
				list = append(list, flip{at, 1 << bit, seen})
			}
		}
	}
	return list
}

// flipped returns the edit that changes some of a question's bits.
func (in Inquiry) flipped(q *Question, chosen []flip) mutate.Edit {
	first, end := q.Bytes[0], q.Bytes[len(q.Bytes)-1]+1
	with := slices.Clone(in.Input[first:end])
	for _, f := range chosen {
		with[f.at-first] ^= f.bit
	}
	return mutate.Edit{At: first, Size: end - first, With: with}
}
