package fuzzer

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// The least and the most of the time that goes to trimming and solving.
const minStudyShare, maxStudyShare = 0.1, 0.4

// shouldStudy gives solving more time the more it finds, and the most at the obstacles before a target.
func (w *worker) shouldStudy(e *entry) bool {
	const worth = 3 // of an edge that solving found, as havoc might never have
	share := min(max(worth*float64(w.solvedEdges+2)/float64(w.foundEdges+1), minStudyShare), maxStudyShare)
	if e.weight > 2*w.baseWeight(e) {
		share = maxStudyShare
	}
	idle := float64(w.studyClock) < minStudyShare/2*float64(w.clock)
	return (len(e.attempts) > 0 || !e.studied && (e.Favoured || e.weight > 1 || e.spent > 10*turn || idle)) && float64(w.studyClock) <= share*float64(w.clock+50*turn)
}

// study is an entry's first real turns: it is made small, and its comparisons are solved.
func (w *worker) study(e *entry, arm uint32) error {
	began := w.tick()
	defer func() { w.studyClock += w.tick() - began }()
	if w.kind == unarmedTurn {
		arm = w.armFor(e)
	}
	if e.studied {
		return w.attempt(e, arm)
	}
	e.studied = true
	r, err := w.traceOne(e.Data, arm, origin{parent: e})
	if err != nil || r.Status > abi.StatusTripped {
		return err
	}
	p := &probe{worker: w, entry: e, arm: arm, signature: signature(&r.Run, r.trace), trace: r.trace}
	if err := p.trim(); err != nil || !w.uses(Solving) {
		return err
	}
	return p.solve()
}

// probe tries variants of one entry, to see which run as it does.
type probe struct {
	*worker
	entry     *entry
	arm       uint32
	signature uint64
	trace     []uint32
	deadline  time.Duration
}

// allow gives a stage time for so many usual runs.
func (p *probe) allow(runs int) {
	p.deadline = p.tick() + time.Duration(runs)*(p.meanCost()+10*time.Microsecond)
}

func (p *probe) hasTime() bool { return p.tick() < p.deadline }

// runsAlike also keeps whatever news the variant happens to have.
func (p *probe) runsAlike(input []byte, note string) (bool, error) {
	run, err := p.runOne(input, executor.Options{Arm: p.arm, Learn: true, Trace: true, Timeout: p.timeout})
	if err != nil {
		return false, err
	}
	alike := signature(run, p.executor.Trace(run)) == p.signature && (!p.entry.record || run.Length >= p.entry.length)
	if !p.isOrdinary(run) {
		err = p.review(p.take(run, input, p.arm, origin{parent: p.entry, note: note}))
	}
	return alike, err
}

// trim removes the pieces that make no difference, large ones first.
func (p *probe) trim() error {
	e := p.entry
	data, least := e.Data, max(len(e.Data)/64, 2)
	var shorter []byte
	p.allow(128)
	for size := 1 << bits.Len(uint(len(data))) / 4; size >= least && len(e.checksums) == 0; size /= 2 {
		// The last bytes stay: what comes after them is often where the next comparison looks.
		for at := 0; at+size < len(data) && p.hasTime(); {
			shorter = append(append(shorter[:0], data[:at]...), data[at+size:]...)
			alike, err := p.runsAlike(shorter, "op:trim")
			if err != nil {
				return err
			} else if alike && len(shorter) >= shortestTrim {
				data = slices.Clone(shorter)
			} else {
				at += size
			}
		}
	}
	if len(data) == len(e.Data) {
		return nil
	}
	e.Data = data
	if p.queue.Rate(&e.Entry); e.foreign {
		return nil
	}
	return p.folder.Replace(corpus.Queued, e.Name, data)
}

// shortestTrim leaves room for the fields that a run did not get as far as reading.
const shortestTrim = 32

// colour returns a variant that runs alike but differs in as many bytes as can be found, largest stretches first.
func (p *probe) colour() ([]byte, error) {
	data := p.entry.Data
	coloured, other := slices.Clone(data), p.mutator.Colour(data)
	p.allow(96)
	for spans := [][2]int{{0, len(data)}}; len(spans) > 0 && p.hasTime(); spans = spans[1:] {
		start, end := spans[0][0], spans[0][1]
		copy(coloured[start:end], other[start:end])
		if alike, err := p.runsAlike(coloured, "op:colour"); err != nil {
			return nil, err
		} else if !alike {
			if copy(coloured[start:end], data[start:end]); end-start > 1 {
				spans = append(spans, [2]int{start, (start + end) / 2}, [2]int{(start + end) / 2, end})
			}
		}
	}
	return coloured, nil
}
