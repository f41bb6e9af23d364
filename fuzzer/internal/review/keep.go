package review

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// An entry's Work is workPerRun, workPerEntry for each function entered, and the buckets of its hits.
const workPerRun, workPerEntry = 256, 2

// workPerFork is about a millisecond, for a run that the snapshot passes on.
const workPerFork = 40_000

// recordParts says by how much a run must beat the longest so far: by one part in so many.
const recordParts = 4

// setsRecord reports whether a run is much longer than any before, which is the way to stack exhaustion.
func (v *Reviewer) setsRecord(run *abi.Run) bool {
	return run.Length > v.longest+v.longest/recordParts && v.config.Tripwires.Directed()
}

// newsIn returns the hits of a run that no entry has.
func (v *Reviewer) newsIn(r *runner.Result) (news abi.Trace) {
	for hit := range r.Trace.Hits() {
		if v.config.Cover.IsNews(hit, runner.Accepted(&r.Run)) {
			news = append(news, uint32(hit))
		}
	}
	return news
}

func (v *Reviewer) hasNews(r *runner.Result) bool {
	accepted := runner.Accepted(&r.Run)
	return slices.ContainsFunc(r.Trace, func(hit uint32) bool { return v.config.Cover.IsNews(abi.Hit(hit), accepted) })
}

// consider queues an input that has news, a new indirect edge, or a record length.
func (v *Reviewer) consider(r *runner.Result, newEdge bool) error {
	c := &v.config
	news, record := v.hasNews(r), v.setsRecord(&r.Run)
	if record {
		v.longest = r.Length
	}
	if r.Trace == nil || !news && !newEdge && !record {
		return nil
	}
	c.Oracle.ExamineReach(r)
	e, err := v.keep(r, &queue.Entry{})
	if err != nil {
		return err
	}
	e.Record, e.Foreign = record && !news, r.From.Parent == nil
	if r.Tripped() && c.Widen && len(e.Fresh) > 0 {
		v.work.unended = append(v.work.unended, unended{e, effortOf(&r.Run)})
	}
	if r.From.Name == "" || c.Seeds && c.Tripwires.State() == sieve.Init {
		c.Outbox.Input(e.Name, e.Data)
	}
	// It ran under other tripwires than its turns will: those of another set, or of an earlier analysis.
	if r.Arm != c.Tripwires.Arm(sieve.Usual) && c.Tripwires.State() != sieve.Init || v.wouldGoOn(e) {
		v.work.addEntry(e)
	}
	return nil
}

// KeepRestored queues an input that has some of an entry's hits, and is nearer to its root. What it runs of the entry's new code is now its own.
func (v *Reviewer) KeepRestored(r *runner.Result, of *queue.Entry, news abi.Trace) error {
	e := &queue.Entry{Restored: true, News: news}
	if len(of.Fresh) > 0 {
		own := v.config.Cover.Blocks(r.Trace)
		of.Fresh = slices.DeleteFunc(of.Fresh, func(n cfg.Node) bool {
			isOwn := slices.Contains(own, n)
			if isOwn {
				e.Fresh = append(e.Fresh, n)
			}
			return isOwn
		})
	}
	r.From.Parent = of.Root
	_, err := v.keep(r, e)
	return err
}

// KeepMover queues an input with no news, which has given an obstacle other operands than many before it.
func (v *Reviewer) KeepMover(r *runner.Result) error {
	_, err := v.keep(r, &queue.Entry{Restored: true})
	return err
}

// KeepEmpty queues an empty input that has no file, for a campaign whose every seed crashed or hung.
func (v *Reviewer) KeepEmpty() {
	v.add(&runner.Result{Input: []byte{}, TrippedAt: cfg.NoNode}, &queue.Entry{Foreign: true})
}

// Shorten gives an entry the shorter input of a run, which must hit every counter for which the entry is the cheapest.
func (v *Reviewer) Shorten(e *queue.Entry, r *runner.Result) error {
	v.adopt(e, r)
	v.config.Queue.Shorten(e, r.Input)
	if v.wouldGoOn(e) { // the tripwires have moved since that run
		v.work.addEntry(e)
	}
	if !e.Foreign {
		if err := v.config.Files.Replace(e.Name, r.Input); err != nil {
			return err
		}
	}
	return v.drain()
}

// keep saves a run's input, unless it has a file already, and makes an entry of it.
func (v *Reviewer) keep(r *runner.Result, e *queue.Entry) (*queue.Entry, error) {
	e.Name = r.From.Name
	if e.Name == "" {
		name, err := v.config.Files.Add(r.From.String(), r.Input)
		if err != nil {
			return nil, err
		}
		e.Name = name
	}
	v.add(r, e)
	return e, nil
}

func (v *Reviewer) add(r *runner.Result, e *queue.Entry) {
	e.Data, e.News = r.Input, append(e.News, v.newsIn(r)...)
	v.adopt(e, r)
	e.RunCost = max(v.config.Runs.MeanCost(), e.RunTime()/2) // most mutants end sooner than their parent
	v.config.Queue.Add(e, r.From)
	v.config.Schedule.Add(e)
}

// adopt makes a run the one that describes an entry.
func (v *Reviewer) adopt(e *queue.Entry, r *runner.Result) {
	e.Trace, e.Length, e.TrippedAt, e.Reached = r.Trace, r.Length, r.TrippedAt, r.Reached()
	e.Work = workPerRun + workPerEntry*r.Length
	for hit := range r.Trace.Hits() {
		e.Work += uint64(hit.Bucket())
	}
	e.Work = max(e.Work, r.Cycles/queue.CyclesPerWork) // a bucket says little of a long loop
	if r.Forked {
		e.Work += workPerFork
	}
	e.Accepted = runner.Accepted(&r.Run) || e.Accepted && r.Tripped()
	fresh := v.config.Cover.Add(r.Trace, e.Accepted)
	e.Fresh = append(e.Fresh, fresh...)
	v.tellOf(fresh)
}

// CoverStartUp adds the trace of the program's start to what has been seen.
func (v *Reviewer) CoverStartUp(trace abi.Trace) { v.tellOf(v.config.Cover.AddStartUp(trace)) }

// tellOf takes the blocks that have run for the first time.
func (v *Reviewer) tellOf(fresh []cfg.Node) {
	v.config.Schedule.NoteCovered(fresh)
	if v.config.OnCovered != nil {
		v.config.OnCovered(fresh)
	}
}

// seeToEnd runs an entry that has tripped once with no tripwires. That shows whether the program accepts it, how much the
// tripwires save, and any edge, reach or crash beyond them.
func (v *Reviewer) seeToEnd(tripped unended) error {
	e := tripped.entry
	r, err := v.config.Runs.One(e.Data, runner.Options{From: queue.Origin{Parent: e, Op: queue.Rerun}, Trace: true})
	if err != nil {
		return err
	}
	v.absorbEdges()
	v.config.Oracle.Examine(r)
	v.config.Oracle.ExamineReach(r)
	if r.Finished() {
		e.Accepted = runner.Accepted(&r.Run)
		v.config.Queue.Rate(e)
		v.config.Schedule.NoteSaving(1 - min(tripped.effort/effortOf(&r.Run), 1))
	}
	return nil
}

func effortOf(run *abi.Run) float64 {
	return float64(max(1+workPerEntry*run.Length, run.Cycles/queue.CyclesPerWork))
}
