package stage

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// The shares of the time for the call sites that have no proof, and for asking other entries about those that have.
	proveShare, reproveShare = 0.3, 0.03
	// How many bytes of an input are changed, for all sites together and for each, at least and at most.
	probedInAll, leastProbed, mostProbed = 4096, 32, 256
	// The same for the runs that cut an input down. One that controls something gets the most.
	cutInAll, leastCut, mostCut = 16384, 16, 600
)

// Sites is what stages need to know of the targets that are call sites. See finding.Book.
type Sites interface {
	Unproven() (target int, input []byte, ok bool)
	Controlled(target int) []control.Argument
	Prove(target int, input []byte, controlled []control.Argument) error
}

// prove gives each call site that is reached a small input, and finds which arguments that controls.
// Later it asks other entries, since a site in a helper is often first reached with a constant.
type prove struct {
	tools        *Tools
	first, later timeShare
	next         int // the target to ask about
	looked       int // at so many entries, for counts that were not asked about
	asked        map[abi.Hit]bool
}

func newProve(t *Tools) *prove {
	return &prove{tools: t, first: timeShare{tools: t}, later: timeShare{tools: t}, asked: map[abi.Hit]bool{}}
}

func (s *prove) Wants(*schedule.Turn) bool {
	if s.tools.Sites == nil {
		return false
	}
	if _, _, ok := s.tools.Sites.Unproven(); ok {
		return s.first.isWithin(proveShare)
	}
	return s.later.isWithin(reproveShare)
}

func (s *prove) Run(turn *schedule.Turn) error {
	if target, input, ok := s.tools.Sites.Unproven(); ok {
		return s.proveFirst(target, input)
	}
	defer s.later.measure()()
	t, e := s.tools, turn.Entry
	if target, other, ok := s.withNewCount(); ok {
		return s.on(target, other).improve(t.Sites.Controlled(target))
	}
	for range t.Watches {
		s.next = (s.next + 1) % len(t.Watches)
		if known := t.Sites.Controlled(s.next); known != nil && e.Hits().Has(abi.Counter(s.next)) {
			return s.on(s.next, e).improve(known)
		}
	}
	return nil
}

// withNewCount finds an entry that passes a site with no known control as often as none that was asked. It is likely to have another caller.
func (s *prove) withNewCount() (target int, _ *queue.Entry, ok bool) {
	t := s.tools
	for ; s.looked < len(t.Queue.Entries); s.looked++ {
		e := t.Queue.Entries[s.looked]
		for hit := range e.Hits().Hits() {
			target := int(hit.Counter())
			if target >= len(t.Watches) || s.asked[hit] {
				continue
			}
			if known := t.Sites.Controlled(target); known != nil && len(known) == 0 {
				s.asked[hit] = true
				return target, e, true
			}
		}
	}
	return 0, nil, false
}

func (s *prove) proveFirst(target int, input []byte) error {
	defer s.first.measure()()
	t := s.tools
	if cheapest := t.Queue.Cheapest(abi.Counter(target)); cheapest != nil {
		input = cheapest.Data
	}
	standIn := &queue.Entry{Entry: corpus.Entry{Name: t.Queue.Entries[0].Name, Data: input}, RunCost: t.Runs.MeanCost()}
	if err := s.on(target, standIn).improve(nil); err != nil || t.Sites.Controlled(target) != nil {
		return err
	}
	return t.Sites.Prove(target, nil, []control.Argument{}) // it does not reach the site every time
}

// proving is the work on one site with one entry.
type proving struct {
	tools  *Tools
	target int
	watch  *control.Watch
	entry  *queue.Entry
}

func (s *prove) on(target int, e *queue.Entry) proving {
	return proving{s.tools, target, s.tools.Watches[target], e}
}

// improve makes a proof of the entry, if there is none or the entry controls more.
func (p proving) improve(known []control.Argument) error {
	whole, err := p.probe(p.entry.Data)
	if err != nil || known != nil && (len(whole.Controlled) <= len(known) || !whole.Covers(known)) {
		return err
	}
	runs := mostCut
	if len(whole.Controlled) == 0 {
		runs = min(max(cutInAll/len(p.tools.Watches), leastCut), mostCut)
	}
	// The least input that gets there may have lost the bytes that matter. The next must give the call more than that one,
	// and the last what the entry gave it.
	var keeps func([]abi.Compare) bool
	for try := range 3 {
		least, err := p.cutDown(keeps, runs)
		if err != nil {
			return err
		}
		if len(least) == len(p.entry.Data) {
			break
		}
		small, err := p.probe(least)
		if err != nil {
			return err
		}
		keeps = whole.IsKeptIn
		if try == 0 {
			keeps = whole.GoesBeyond(small)
		}
		if small.Covers(whole.Controlled) {
			if isKept, err := p.keep(least, small); isKept || err != nil {
				return err
			}
		}
	}
	_, err = p.keep(p.entry.Data, whole)
	return err
}

func (p proving) probe(input []byte) (*control.Finding, error) {
	most := min(max(probedInAll/len(p.tools.Watches), leastProbed), mostProbed)
	return p.watch.Probe(input, most, func(count int, write func([]byte, int) []byte) ([]control.Run, error) {
		return p.run(p.watch.Hooks(), count, write)
	})
}

// run is as a control.Runner. Whatever news the inputs have is kept.
func (p proving) run(logging []*hooks.Comparison, count int, write func([]byte, int) []byte) ([]control.Run, error) {
	t, runs := p.tools, make([]control.Run, count)
	options := runner.Options{From: queue.Origin{Parent: p.entry, Op: queue.Prove}, Learn: true, Trace: true, Log: control.Logging}
	for done := 0; done < count; {
		undo := t.Runs.Logging(logging)
		batch := runner.Batch{Options: options, Size: count - done, Next: from(done, write), Keep: func(*abi.Run) bool { return true }}
		results, ran, err := t.Runs.Run(batch)
		undo() // the review may move the tripwires
		for _, r := range results {
			if r.Status != abi.StatusTimedOut && r.Trace.Has(abi.Counter(p.target)) {
				runs[done+r.Index] = control.Run{Trace: r.Trace, Log: r.Log}
			}
		}
		if err := cmp.Or(t.admitNews(results), err); err != nil {
			return nil, err
		}
		done += max(ran, 1)
	}
	return runs, nil
}

// cutDown removes ever smaller pieces in about so many runs, for as long as the site is reached and its log passes a test, if there is one.
func (p proving) cutDown(keeps func([]abi.Compare) bool, left int) ([]byte, error) {
	data, end := p.entry.Data, p.tools.allowOwn(p.entry, 2*left)
	var logging []*hooks.Comparison
	if keeps != nil {
		logging = p.watch.Hooks()
	}
	passing := func(count int, write func([]byte, int) []byte) (passed []int, _ error) {
		left -= count
		runs, err := p.run(logging, count, write)
		for i, r := range runs {
			if r.Trace != nil && (keeps == nil || keeps(r.Log)) {
				passed = append(passed, i)
			}
		}
		return passed, err
	}
	for size := nextPowerOfTwo(len(data)) / 2; size > 0 && len(data) > 0 && left > 0 && !end.passed(); {
		pieces := lastPieces(data, size, left)
		alone, err := passing(len(pieces), func(buffer []byte, i int) []byte { return pieces[i].Apply(buffer, data) })
		if err != nil {
			return nil, err
		}
		needless := make([]mutate.Edit, len(alone))
		for i, index := range alone {
			needless[i] = pieces[index]
		}
		// All of them, the later half, the last quarter and so on.
		tail := func(halvings int) []mutate.Edit { return needless[len(needless)-len(needless)>>halvings:] }
		together, err := passing(bits.Len(uint(len(needless))), func(buffer []byte, i int) []byte { return mutate.ApplyAll(buffer, data, tail(i)) })
		if err != nil {
			return nil, err
		}
		if len(together) > 0 {
			data = mutate.ApplyAll(make([]byte, 0, len(data)), data, tail(together[0]))
		}
		if len(together) == 0 || together[0] == 0 { // or else more of this size may go
			size /= 2
		}
	}
	return data, nil
}

// lastPieces returns up to so many of one size, from the end of some data. The first may be shorter.
func lastPieces(data []byte, size, most int) []mutate.Edit {
	var pieces []mutate.Edit
	for end := len(data); end > 0 && len(pieces) < most; end -= size {
		pieces = append(pieces, mutate.Edit{At: max(end-size, 0), Size: min(size, end)})
	}
	slices.Reverse(pieces)
	return pieces
}

// keep hands an input to the book, with its checksums right, if it gets to the site in a fresh process.
func (p proving) keep(input []byte, shown *control.Finding) (isKept bool, err error) {
	t := p.tools
	if t.checksums.arePassed() {
		input, _, err = t.checksums.mend(input, runner.Options{})
		if err != nil {
			return false, err
		}
	}
	defer t.checksums.setBlind(false)()
	r, err := t.Runs.Check(input, runner.Options{Fresh: true, Trace: true, Timeout: t.Runs.Limits.Hang})
	if err != nil || !r.Trace.Has(abi.Counter(p.target)) {
		return false, err
	}
	return true, t.Sites.Prove(p.target, append([]byte{}, input...), slices.Clone(shown.Controlled))
}
