package executor

import (
	"bytes"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/sequence"
)

// This file is for the second snapshot, which lies after the messages that most sessions start with, such as a login.
// A run from there shows just what it would from the first, so the search knows nothing of it.

const (
	// The prefix is chosen anew after so many runs, and then after twice as many, up to the last.
	firstChoice, lastChoice = 256, 1 << 16
	// It must serve one run in leastShare, and save half as much again as the one that it replaces.
	leastShare = 8
	// Taking snapshots gets no more than one part in takingParts of the time.
	takingParts = 20
	leastBatch  = 4 // fewer inputs say nothing of what stays fixed
	maxPrefixes = 4096
)

// prefixes chooses one by the messages that it would have saved lately.
type prefixes struct {
	taken     []byte // in stored form; nil if there is none
	wanted    []byte
	saved     map[string]int // messages, by prefix
	refused   map[string]bool
	runs, due int
	notBefore time.Time
	served    uint64 // runs
}

// commonPrefix returns the whole messages that all inputs of a batch start with.
func (b *batch) commonPrefix() []byte {
	common := b.input(0)
	for i := range b.spans {
		if input := b.input(i); !bytes.HasPrefix(input, common) {
			same := 0
			for same < min(len(input), len(common)) && input[same] == common[same] {
				same++
			}
			common = common[:same]
		}
	}
	_, rest := sequence.Split(common, abi.MaxMessages)
	return common[:len(common)-len(rest)]
}

// add counts a batch of so many runs.
func (p *prefixes) add(common []byte, runs int) {
	const longest = 8 // messages; each costs a key
	if p.saved == nil {
		p.saved, p.refused, p.due = map[string]int{}, map[string]bool{}, firstChoice
	}
	rest := common
	for count := 1; len(rest) > 0 && count <= longest && runs >= leastBatch && len(p.saved) < maxPrefixes; count++ {
		_, rest, _ = sequence.Cut(rest)
		p.saved[string(common[:len(common)-len(rest)])] += count * runs
	}
	p.runs += runs
	if p.runs >= p.due {
		p.choose()
	}
}

func (p *prefixes) choose() {
	best, most := "", 0
	for prefix, saved := range p.saved {
		if !p.refused[prefix] && (saved > most || saved == most && prefix < best) {
			best, most = prefix, saved
		}
	}
	p.wanted = nil
	if most*leastShare >= p.runs && 2*most > 3*p.saved[string(p.taken)] {
		p.wanted = []byte(best)
	}
	clear(p.saved)
	p.runs, p.due = 0, min(2*p.due, lastChoice)
}

// processFor returns the snapshot process that is to run the batch. A log must have the comparisons of the prefix too.
func (e *Executor) processFor(o Options) (int, error) {
	p := &e.prefixes
	if !e.Workspace.Channel.HasSocket() || o.Logging.PerSite > 0 || e.KeepsOutput {
		return abi.SnapshotProcess, nil
	}
	common := e.batch.commonPrefix()
	p.add(common, len(e.batch.spans))
	if p.wanted != nil && bytes.HasPrefix(common, p.wanted) && (e.FixedClock || time.Now().After(p.notBefore)) {
		if err := e.takePrefix(); err != nil {
			return 0, err
		}
	}
	if !e.hasSnapshot(abi.PrefixProcess) {
		p.taken = nil
	}
	if p.taken == nil || !bytes.HasPrefix(common, p.taken) {
		return abi.SnapshotProcess, nil
	}
	p.served += uint64(len(e.batch.spans))
	return abi.PrefixProcess, nil
}

// takePrefix refuses one that sleeps, since whoever repeats a run for real must know how long that takes.
func (e *Executor) takePrefix() error {
	p, began := &e.prefixes, time.Now()
	e.killSnapshot(abi.PrefixProcess)
	messages, _ := sequence.Split(p.wanted, abi.MaxMessages)
	e.control.Session.Prefix = uint32(len(messages))
	failure, err := e.takeSnapshot(abi.PrefixProcess)
	e.control.Session.Prefix = 0
	if failure != nil || e.control.Runs[0].Slept > e.record.slept {
		e.killSnapshot(abi.PrefixProcess)
		p.refused[string(p.wanted)] = true
	}
	p.taken, p.wanted, p.notBefore = p.wanted, nil, began.Add(takingParts*time.Since(began))
	return err
}

// PrefixRuns counts the runs that have started after a prefix.
func (e *Executor) PrefixRuns() uint64 { return e.prefixes.served }
