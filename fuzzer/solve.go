package fuzzer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// solver passes comparisons by finding one operand in the input and putting the other in its place.
type solver struct {
	compares     []site
	sitesByBlock map[cfg.Node][]siteID
	tries        map[uint64]uint8 // by site and wanted value
	studyClock   time.Duration
	waiting      int // attempts, in all entries
	// How many entries were the first to hit some counter, and how many of those came from solving.
	foundEdges, solvedEdges int
	hashSeed                maphash.Seed
}

const (
	solvedNote = "op:solve"
	maxEdits   = 3000
	maxWaiting = 200_000
	// How many entries try one value at one site, if its branch has gone both ways and if it has not.
	closedTries = 3
	openTries   = 40
)

// sitesOn returns the comparisons in the blocks of a trace.
func (w *worker) sitesOn(trace []uint32) []siteID {
	var ids []siteID
	visited := map[cfg.Node]bool{}
	enter := func(n cfg.Node) bool {
		if visited[n] {
			return false
		}
		visited[n] = true
		ids = append(ids, w.sitesOf(n)...)
		return true
	}
	for _, hit := range trace {
		w.coverage.Visit(abi.Hit(hit).Counter(), enter)
	}
	return ids
}

// logging patches in hooks at some sites. Ordinary runs get their own hooks back when it is undone.
func (w *worker) logging(ids []siteID) (undo func()) {
	var sites []hooks.Block
	index := map[cfg.Node]int{}
	for _, id := range ids {
		s := &w.compares[id]
		if _, ok := index[s.node]; !ok {
			index[s.node], sites = len(sites), append(sites, hooks.Block{Node: s.node, Hooks: slices.Clone(w.hooks[s.node])})
		}
		sites[index[s.node]].Hooks = append(sites[index[s.node]].Hooks, s.hook)
	}
	for _, s := range sites {
		slices.SortStableFunc(s.Hooks, func(a, b hooks.Hook) int { return cmp.Compare(a.Addr, b.Addr) })
	}
	usual := slices.DeleteFunc(slices.Clone(w.sites), func(s hooks.Block) bool {
		_, replaced := index[s.Node]
		return replaced
	})
	w.executor.SetHooks(append(usual, sites...))
	return func() { w.executor.SetHooks(w.sites) }
}

// logOf runs an input while some sites are logging.
func (w *worker) logOf(input []byte, arm uint32) ([]abi.Compare, error) {
	w.executor.ResetCompares()
	_, err := w.runOne(input, executor.Options{Arm: arm, Timeout: 4 * w.timeout})
	log := slices.Clone(w.executor.Compares())
	return slices.DeleteFunc(log, func(c abi.Compare) bool {
		return int(c.Site) >= len(w.compares) || c.Size > 8 || c.Length > abi.OperandSize
	}), err
}

// urgency is low for a site whose branch has a way that no run took, and lowest if that way is near a target.
func (w *worker) urgency(s *site) (rank int32, open bool) {
	m, id := w.program.Locate(s.node)
	ways := m.Blocks[id].Succs
	for _, to := range ways {
		if len(ways) == 1 || m.Blocks[to].Exit == cfg.Switch { // the branch on a call's result, or the cases behind a range check
			ways = slices.Concat(m.Blocks[id].Succs, m.Blocks[to].Succs)
		}
	}
	rank = cfg.Far + 1
	for _, to := range ways {
		if n := w.graph.Node(m.Index, to); !w.covered[n] {
			if open, rank = true, min(rank, cfg.Far); w.uses(Distance) && w.nearest != nil {
				rank = min(rank, w.nearest[n])
			}
		}
	}
	return rank, open
}

// attempt is an edit that may pass a comparison.
type attempt struct {
	mutate.Edit
	delay int // the lowest runs first, and those below zero at once
}

func (p *probe) solve() error {
	e := p.entry
	coloured, err := p.colour()
	if err != nil {
		return err
	}
	undo := p.logging(p.sitesOn(p.trace))
	log, err := p.logOf(coloured, p.arm)
	if undo(); err != nil {
		return err
	} else if err := p.findChecksums(coloured, log); err != nil {
		return err
	}
	attempts, err := p.spell(coloured, log)
	if err != nil {
		return err
	}
	attempts = append(attempts, p.attemptsFor(coloured, log)...)
	e.attempts = slices.Clone(attempts[:min(len(attempts), maxEdits)])
	p.waiting += len(e.attempts)
	return p.attempt(e, p.arm)
}

// aim solves only the comparisons at an entry's obstacle. That costs a
// few runs, so every entry that gets there can have it, long before it is studied.
func (w *worker) aim(e *entry, counter, arm uint32) error {
	const maxRuns = 96
	e.aimedAt = counter
	ids := w.sitesOn([]uint32{counter << 8})
	if len(ids) == 0 || len(e.checksums) > 0 {
		return nil
	}
	undo := w.logging(ids)
	log, err := w.logOf(e.Data, arm)
	if undo(); err != nil {
		return err
	}
	attempts := (&probe{worker: w, entry: e, arm: arm}).attemptsFor(e.Data, log)
	if len(attempts) > 0 {
		_, err = w.batch(min(len(attempts), maxRuns), arm, origin{parent: e, note: solvedNote}, func(buffer []byte) []byte {
			buffer, attempts = attempts[0].Apply(buffer, e.Data), attempts[1:]
			return buffer
		})
	}
	return err
}

// attempt runs an entry's urgent edits, and at least a turn's worth. The rest wait, so an entry that a better one replaces costs little.
func (w *worker) attempt(e *entry, arm uint32) (err error) {
	from := origin{parent: e, note: solvedNote}
	for more := true; more && len(e.attempts) > 0 && err == nil; more = w.waiting > maxWaiting || len(e.attempts) > 0 && e.attempts[0].delay < 0 {
		next, ran := 0, 0
		edit := func(buffer []byte) []byte {
			next++
			return e.attempts[next-1].Apply(buffer, e.Data)
		}
		if len(e.checksums) > 0 {
			ran, err = w.batchWithRepair(min(len(e.attempts), repairBatch), arm, from, edit)
		} else {
			ran, err = w.batch(min(len(e.attempts), e.runsPerTurn()), arm, from, edit)
		}
		if e.attempts, w.waiting = e.attempts[max(ran, 1):], w.waiting-max(ran, 1); len(e.attempts) == 0 {
			e.attempts = nil
		}
	}
	return err
}

func (p *probe) hash(parts ...[]byte) uint64 {
	var h maphash.Hash
	if p.tries == nil {
		p.tries, p.hashSeed = map[uint64]uint8{}, maphash.MakeSeed()
	}
	h.SetSeed(p.hashSeed)
	for _, part := range parts {
		_, _ = h.Write(part) // it never fails
	}
	return h.Sum64()
}

func word(value uint64) []byte { return binary.LittleEndian.AppendUint64(nil, value) }

// delayOf orders the edits. Each later edit for one value waits one more, so the first of every value comes early.
func (p *probe) delayOf(rank int32, open bool, tries uint8) int {
	switch {
	case !open:
		return 16 + 16*int(tries)
	case rank <= p.closest && rank < cfg.Unresolved:
		return -48
	case tries == 0:
		return -16
	case rank < cfg.Unresolved:
		return int(tries) - 8
	}
	return int(tries) - 4
}

// attemptsFor turns a log into edits, in the order in which to run them.
func (p *probe) attemptsFor(coloured []byte, log []abi.Compare) []attempt {
	const maxRemembered = 1 << 20
	var attempts []attempt
	finder, listed, counted := mutate.Finder{Rand: p.mutator.Rand, Input: coloured}, map[uint64]bool{}, map[uint64]int{}
	if len(p.tries) > maxRemembered {
		clear(p.tries)
	}
	late := false
	p.allow(64)
	log = append(log, p.inlinedStrings(log)...)
	for i := range log {
		c := &log[i]
		s := &p.compares[c.Site]
		rank, open := p.urgency(s)
		if late = late || i%16 == 0 && !p.hasTime(); late && !open {
			continue
		}
		for _, sides := range [][2][]byte{{c.A[:], c.B[:]}, {c.B[:], c.A[:]}} {
			wanted := sides[1][:c.Size]
			if c.Size == 0 {
				wanted = mutate.CString(sides[1])
			}
			key := p.hash(word(uint64(c.Site)), wanted)
			if tries := p.tries[key]; counted[key] > 0 || tries < closedTries || open && (tries < openTries || rank <= p.closest && p.uses(Distance)) {
				if counted[key] > 0 {
					tries--
				}
				delay := p.delayOf(rank, open, tries)
				p.findEdits(&finder, c, s, sides[0], sides[1], func(edit mutate.Edit) {
					if id := p.hash(word(uint64(edit.At)<<32|uint64(edit.Size)), edit.With); !listed[id] {
						// The edit is made on the entry itself, whose other bytes may matter to later comparisons.
						listed[id], attempts = true, append(attempts, attempt{edit, delay + counted[key]})
						counted[key], p.tries[key] = counted[key]+1, min(tries, 254)+1
					}
				})
			}
			if s.constant {
				break
			}
		}
	}
	slices.SortStableFunc(attempts, func(a, b attempt) int { return cmp.Compare(a.delay, b.delay) })
	return attempts
}

// inlinedStrings recovers the string comparisons that a compiler has turned into one or two of wide numbers.
func (p *probe) inlinedStrings(log []abi.Compare) []abi.Compare {
	var found []abi.Compare
	sides := func(c *abi.Compare) [][2][]byte {
		return [][2][]byte{{c.A[:c.Size], c.B[:c.Size]}, {c.B[:c.Size], c.A[:c.Size]}}
	}
	add := func(site uint32, have, want []byte) {
		if word := mutate.CString(want); len(word) >= max(3, len(want)-1) && mutate.IsText(word) && !bytes.Equal(have, want) {
			c := abi.Compare{Site: site}
			copy(c.A[:], have)
			copy(c.B[:], want)
			found = append(found, c)
		}
	}
	for i := range log {
		for _, first := range sides(&log[i]) {
			if log[i].Size < 4 {
				break
			} else if add(log[i].Site, first[0], first[1]); i+1 == len(log) || p.compares[log[i+1].Site].node != p.compares[log[i].Site].node {
				continue
			}
			for _, second := range sides(&log[i+1]) {
				add(log[i].Site, slices.Concat(first[0], second[0]), slices.Concat(first[1], second[1]))
				add(log[i].Site, slices.Concat(second[0], first[0]), slices.Concat(second[1], first[1]))
			}
		}
	}
	return found
}

func (p *probe) findEdits(finder *mutate.Finder, c *abi.Compare, s *site, have, want []byte, emit func(mutate.Edit)) {
	if c.Size == 0 {
		if length := int(c.Length); length > 0 && !bytes.Equal(have[:length], want[:length]) || !bytes.Equal(mutate.CString(have), mutate.CString(want)) {
			if finder.Text(have, want, length, emit); mutate.IsText(mutate.CString(want)) && !bytes.Contains(finder.Input, mutate.CString(want)) {
				p.learnToken(mutate.CString(want))
			}
		}
		return
	}
	size := int(c.Size)
	mask := ^uint64(0) >> (64 - 8*size)
	from, to := binary.LittleEndian.Uint64(have), binary.LittleEndian.Uint64(want)
	first, last := to, to
	if s.cases {
		first = 0
	} else if s.ordered {
		first, last = to-1, to+1
	}
	for value := first; value != last+1; value++ {
		if value&mask != from {
			finder.Number((from+s.bias)&mask, (value+s.bias)&mask, size, emit)
		}
	}
}
