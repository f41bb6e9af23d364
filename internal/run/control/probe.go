package control

import (
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/callee"
)

// Argument is one that an input controls.
type Argument struct {
	Number int         `json:"number"` // from 1
	Role   callee.Role `json:"role"`
}

// Run is what a probe needs of one. Both are nil if it was not made, or did not end by itself.
type Run struct {
	Trace abi.Trace
	Log   []abi.Compare
}

// Runner runs some numbered inputs under a watch's hooks, with no tripwires.
// write appends one to an empty buffer, within its capacity.
type Runner func(count int, write func(buffer []byte, index int) []byte) ([]Run, error)

// Finding is what a probe has shown of one input.
type Finding struct {
	Controlled []Argument // in order, and never nil
	watch      *Watch
	base       *sight
}

// Probe changes up to so many of an input's bytes or stretches, one at a time, and makes it longer at some.
func (w *Watch) Probe(input []byte, most int, run Runner) (*Finding, error) {
	itself := func(buffer []byte, _ int) []byte { return appendWithin(buffer, input) }
	runs, err := run(1, itself)
	if err != nil {
		return nil, err
	}
	f := &Finding{Controlled: []Argument{}, watch: w, base: w.read(runs[0].Log)}
	if !slices.ContainsFunc(f.base.data[:], func(data []datum) bool { return len(data) > 0 }) {
		return f, nil
	}
	changes := append(changesOf(input, most), change{}) // the last shows what changes by itself, such as a time
	way := edgesOf(runs[0].Trace)
	runs, err = run(len(changes), func(buffer []byte, i int) []byte { return changes[i].apply(buffer, input) })
	if err != nil {
		return nil, err
	}
	f.take(changes, runs, way)
	return f, nil
}

// leastOffTheWay is how many new values an argument must take in runs that go another way. Fewer may be the constants of other callers.
const leastOffTheWay = 3

func (f *Finding) take(changes []change, runs []Run, way uint64) {
	var moved [callee.MaxArguments]bool
	var offTheWay [callee.MaxArguments][]datum
	for i, r := range runs {
		seen, isOnTheWay := f.watch.read(r.Log), edgesOf(r.Trace) == way
		for index, role := range f.base.roles {
			switch d, isOther := seen.other(index, f.base); {
			case !isOther:
			case changes[i].isNone():
				moved[index], offTheWay[index] = false, nil
			case role == callee.Destination && !changes[i].replaces: // a longer input moves all that is allocated after it
			case isOnTheWay:
				moved[index] = true
			case len(seen.data[index]) == len(f.base.data[index]) && !slices.Contains(offTheWay[index], d):
				offTheWay[index] = append(offTheWay[index], d)
			}
		}
	}
	for index, role := range f.base.roles {
		if moved[index] || len(offTheWay[index]) >= leastOffTheWay && role != callee.Destination {
			f.Controlled = append(f.Controlled, Argument{index + 1, role})
		}
	}
}

// Covers reports whether it has all of some arguments.
func (f *Finding) Covers(arguments []Argument) bool {
	return !slices.ContainsFunc(arguments, func(a Argument) bool { return !slices.Contains(f.Controlled, a) })
}

// IsKeptIn reports whether another input's run still gives each controlled argument something that this one gave it.
func (f *Finding) IsKeptIn(log []abi.Compare) bool {
	seen := f.watch.read(log)
	return !slices.ContainsFunc(f.Controlled, func(a Argument) bool {
		own := f.base.data[a.Number-1]
		return !slices.ContainsFunc(seen.data[a.Number-1], func(d datum) bool { return slices.Contains(own, d) })
	})
}

// GoesBeyond returns a test of whether a run gives each controlled argument something that a lesser input did not.
func (f *Finding) GoesBeyond(lesser *Finding) func([]abi.Compare) bool {
	return func(log []abi.Compare) bool {
		seen := f.watch.read(log)
		return !slices.ContainsFunc(f.Controlled, func(a Argument) bool {
			was := lesser.base.data[a.Number-1]
			return !slices.ContainsFunc(seen.data[a.Number-1], func(d datum) bool { return !slices.Contains(was, d) })
		})
	}
}

// edgesOf is the same for runs that take the same edges, however often.
func edgesOf(trace abi.Trace) (sum uint64) {
	const oddNumber = 0x9e3779b97f4a7c15
	for hit := range trace.Hits() {
		if mixed := uint64(hit.Counter()) * oddNumber; hit.Counter() >= abi.OwnCounters {
			sum += (mixed ^ mixed>>29) * oddNumber
		}
	}
	return sum
}

// change puts some bytes in the place of as many others, or before them. The zero change is none.
type change struct {
	at       int
	with     []byte
	replaces bool
}

func (c change) isNone() bool { return c.with == nil }

func (c change) apply(buffer, input []byte) []byte {
	rest := input[c.at:]
	if c.replaces {
		rest = rest[len(c.with):]
	}
	return appendWithin(appendWithin(appendWithin(buffer, input[:c.at]), c.with), rest)
}

func appendWithin(buffer, data []byte) []byte {
	return append(buffer, data[:min(len(data), cap(buffer)-len(buffer))]...)
}

// changesOf takes bytes from all over an input. With room to spare, it changes each in a second way, and with too little,
// also the words of whole stretches.
func changesOf(input []byte, most int) []change {
	const insertEvery = 3
	changes := []change{{len(input), []byte("A"), false}, {len(input), []byte("1"), false}}
	count := min(len(input), most)
	for i := range count {
		start, end := i*len(input)/count, (i+1)*len(input)/count
		at := start + max(slices.IndexFunc(input[start:end], func(b byte) bool { return b != 0 }), 0)
		changes = append(changes, change{at, []byte{sibling(input[at])}, true})
		if 2*count <= most {
			changes = append(changes, change{at, []byte{input[at] + 2}, true})
		}
		if i%insertEvery == 0 || 2*count <= most {
			changes = append(changes, change{at, input[at : at+1], false})
		}
		if others := withOtherWords(input[start:end]); end-start > 1 && !slices.Equal(others, input[start:end]) {
			changes = append(changes, change{start, others, true})
		}
	}
	return changes
}

func withOtherWords(data []byte) []byte {
	data = slices.Clone(data)
	for i, b := range data {
		if isInWord(b) {
			data[i] = sibling(b)
		}
	}
	return data
}

func isInWord(b byte) bool { return b >= '0' && b <= '9' || b|' ' >= 'a' && b|' ' <= 'z' }

// sibling returns another byte of the same kind, which a reader is likely to take the same way.
func sibling(b byte) byte {
	switch {
	case b == '9' || b|' ' == 'z':
		return b - 1
	case isInWord(b):
		return b + 1
	}
	return b ^ 1
}
