// Package cohort gives the inputs that hit one lead a coverage of their own.
//
// A target often needs several things in one input, such as a chunk and the header that calls for it. Once each has been
// found by itself, no input is news for bringing them together. In the cohort of the first, the second is news again.
package cohort

import (
	"math/bits"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
)

// Config says what cohorts are made of.
type Config struct {
	Queue    *queue.Queue
	Relation cover.Relation
	Blocks   int
	// These are the runner's. See abi.Control.Leads and abi.Setup.Cohorts.
	Leads  *[abi.MaxCohorts]uint32
	Virgin []byte
}

// Table holds one worker's cohorts. Each has a bit in a queue.Cohorts.
type Table struct {
	config  Config
	cohorts [abi.MaxCohorts]Cohort
	leading []queue.Cohorts // by counter: that of which it is the lead
	seen    []queue.Cohorts // by counter: the marks of the entries that hit it
	covered []queue.Cohorts // by block: those in which an entry runs it
}

// Cohort is the entries that hit one lead.
type Cohort struct {
	Lead    abi.Counter // 0 if there is no such cohort
	members int
	bit     queue.Cohorts
	table   *Table
}

// Covered reports whether a member has run a block.
func (c *Cohort) Covered(n cfg.Node) bool { return c.table.covered[n]&c.bit != 0 }

// New returns a table with no cohorts.
func New(c Config) *Table {
	counters := len(c.Virgin)
	t := &Table{
		config: c, leading: make([]queue.Cohorts, counters), seen: make([]queue.Cohorts, counters), covered: make([]queue.Cohorts, c.Blocks),
	}
	for i := range t.cohorts {
		t.cohorts[i] = Cohort{bit: 1 << i, table: t}
	}
	return t
}

// Has reports whether a lead has a cohort.
func (t *Table) Has(lead abi.Counter) bool { return t.leading[lead] != 0 }

// Follow gives cohorts to some leads, of which there may be up to abi.MaxCohorts, and dissolves the others.
func (t *Table) Follow(leads []abi.Counter) {
	for i := range t.cohorts {
		if c := &t.cohorts[i]; c.Lead != 0 && !slices.Contains(leads, c.Lead) {
			t.dissolve(c)
		}
	}
	for _, lead := range leads {
		if !t.Has(lead) {
			t.form(&t.cohorts[slices.IndexFunc(t.cohorts[:], func(c Cohort) bool { return c.Lead == 0 })], lead)
		}
	}
	for i, c := range t.cohorts {
		t.config.Leads[i] = uint32(c.Lead)
	}
}

func (t *Table) dissolve(c *Cohort) {
	for _, sets := range [][]queue.Cohorts{t.seen, t.covered} {
		for i := range sets {
			sets[i] &^= twice(c.bit)
		}
	}
	for _, e := range t.config.Queue.Entries {
		e.Cohorts &^= c.bit
	}
	t.leading[c.Lead] = 0
	c.Lead, c.members = 0, 0
}

func (t *Table) form(c *Cohort, lead abi.Counter) {
	c.Lead, t.leading[lead] = lead, c.bit
	for counter := range t.config.Virgin {
		t.config.Virgin[counter] |= byte(twice(c.bit))
	}
	for _, e := range t.config.Queue.Entries {
		if e.Hits().Has(lead) {
			t.Add(e)
		}
	}
}

func (t *Table) cohortsOf(trace abi.Trace) (cohorts queue.Cohorts) {
	for hit := range trace.Hits() {
		cohorts |= t.leading[hit.Counter()]
	}
	return cohorts
}

// marksOf returns what a hit shows in some cohorts. Of all counts, they tell only one from more: the second record, or the second filter.
func marksOf(hit abi.Hit, cohorts queue.Cohorts) queue.Cohorts {
	if hit.Bucket() > 1 {
		return twice(cohorts)
	}
	return cohorts
}

func twice(cohorts queue.Cohorts) queue.Cohorts { return cohorts | cohorts<<abi.MaxCohorts }

// NewsIn returns the hits of a trace that are the first of their counter in one of its cohorts, and then that cohort's lead.
func (t *Table) NewsIn(trace abi.Trace) (news, leads abi.Trace) {
	var gaining queue.Cohorts
	cohorts := t.cohortsOf(trace)
	for hit := range trace.Hits() {
		if lacking := marksOf(hit, cohorts) &^ t.seen[hit.Counter()]; lacking != 0 {
			news, gaining = append(news, uint32(hit)), gaining|lacking|lacking>>abi.MaxCohorts
		}
	}
	for hit := range trace.Hits() {
		if t.leading[hit.Counter()]&gaining != 0 {
			leads = append(leads, uint32(hit))
		}
	}
	return news, leads
}

// Add takes in an entry's trace, and returns the blocks that no other member of one of its cohorts had run.
func (t *Table) Add(e *queue.Entry) (fresh []cfg.Node) {
	cohorts := t.cohortsOf(e.Hits())
	for joined := cohorts &^ e.Cohorts; joined != 0; joined &= joined - 1 {
		t.cohorts[bits.TrailingZeros8(uint8(joined))].members++
	}
	e.Cohorts = cohorts
	enter := func(n cfg.Node) bool {
		isFresh := cohorts&^t.covered[n] != 0
		if isFresh {
			t.covered[n] |= cohorts
			fresh = append(fresh, n)
		}
		return isFresh
	}
	for hit := range e.Hits().Hits() {
		if counter := hit.Counter(); marksOf(hit, cohorts)&^t.seen[counter] != 0 {
			t.config.Relation.Visit(counter, enter)
			t.seen[counter] |= marksOf(hit, cohorts)
			t.config.Virgin[counter] = ^byte(t.seen[counter])
		}
	}
	return fresh
}

// Forget makes news again of what a trace has had, but no entry.
func (t *Table) Forget(trace abi.Trace) {
	for hit := range trace.Hits() {
		t.config.Virgin[hit.Counter()] = ^byte(t.seen[hit.Counter()])
	}
}

// Smallest returns that of an entry's cohorts which says most about it, or nil if it is in none.
func (t *Table) Smallest(e *queue.Entry) (smallest *Cohort) {
	for i := range t.cohorts {
		if c := &t.cohorts[i]; e.Cohorts&c.bit != 0 && (smallest == nil || c.members < smallest.members) {
			smallest = c
		}
	}
	return smallest
}
