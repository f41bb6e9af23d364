// Package slow keeps slow mutants from taking a search's time. A mutant is cut once it has run a few times as long
// as its parent. It then waits here for a whole run: at once if it did something new, and otherwise within a share
// of the time. So where slow mutants are rare, none is lost, and where they are common, each kind is still seen.
package slow

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	// A mutant may run for toleratedSlowness times as long as its parent, and never for less than the floor.
	toleratedSlowness = 4
	// A low floor makes the timer tick fast, which costs every run. So it only sinks while cut runs
	// take more than sinkShare of the time, and rises again when they take less than riseShare.
	lowestFloor, highestFloor = 256 * time.Microsecond, 4096 * time.Microsecond
	sinkShare, riseShare      = 0.08, 0.02
	floorPeriod               = 50 * time.Millisecond

	// The shares of the time for whole runs: of mutants that did something new, and of the others.
	novelShare, sampleShare = 0.15, 0.03
	headStart               = time.Second // so that the first ones do not wait
	maxNovel, maxSampled    = 256, 16
	// longestRerun keeps a long --timeout from holding the search up. What outlasts it is tried as a hang, beside it.
	longestRerun = 100 * time.Millisecond
)

// Config says what a lane works with.
type Config struct {
	Clock    clock.Clock
	Runs     *runner.Meter
	Review   func(...*runner.Result) error
	IsQueued func(abi.Counter) bool
	// Cuts is false in a campaign that must repeat, and so may decide nothing by real time.
	Cuts bool
}

// Lane holds one worker's cut mutants.
type Lane struct {
	config         Config
	novel, sampled line
	seen           map[abi.Counter]bool // in cut runs

	floor       time.Duration
	periodBegan time.Duration
	cutTime     time.Duration // in this period
}

// line is some mutants that wait, and the time that their like have had.
type line struct {
	waiting []*runner.Result
	share   float64
	spent   time.Duration
}

// New returns an empty lane.
func New(c Config) *Lane {
	return &Lane{
		config: c, novel: line{share: novelShare}, sampled: line{share: sampleShare},
		seen: map[abi.Counter]bool{}, floor: highestFloor,
	}
}

// CutFor returns how long an entry's mutants may run at first, or 0 for as long as any run.
func (l *Lane) CutFor(e *queue.Entry) time.Duration {
	// Powers of two spare the runtime most changes to its timer.
	micros := uint64(max(toleratedSlowness*e.RunTime(), l.floor).Microseconds())
	cut := time.Microsecond << bits.Len64(micros-1)
	if !l.config.Cuts || cut >= l.config.Runs.Limits.Run {
		return 0
	}
	return cut
}

// Divert takes the runs that were cut out of some results, and returns the others.
func (l *Lane) Divert(results ...*runner.Result) []*runner.Result {
	return slices.DeleteFunc(results, func(r *runner.Result) bool {
		if runner.WasCut(&r.Run) {
			l.add(r)
		}
		return runner.WasCut(&r.Run)
	})
}

func (l *Lane) add(r *runner.Result) {
	l.cutTime += queue.TimeOf(r.Cycles)
	r.Trace, r.Log = l.unseen(r.Trace), nil
	if (len(r.Trace) > 0 || r.Logged()) && len(l.novel.waiting) < maxNovel {
		for hit := range r.Trace.Hits() {
			l.seen[hit.Counter()] = true
		}
		l.novel.waiting = append(l.novel.waiting, r)
		return
	}
	// The newest are kept: they come from where the search is now.
	l.sampled.waiting = append(l.sampled.waiting, r)
	if len(l.sampled.waiting) > maxSampled {
		l.sampled.take()
	}
}

// unseen leaves of a trace the counters that no entry and no other cut run has hit.
// How often they were hit says nothing, as the cut came at any moment.
func (l *Lane) unseen(trace abi.Trace) abi.Trace {
	var unseen abi.Trace
	for hit := range trace.Hits() {
		if !l.config.IsQueued(hit.Counter()) && !l.seen[hit.Counter()] {
			unseen = append(unseen, uint32(hit))
		}
	}
	return unseen
}

func (w *line) take() *runner.Result {
	first := w.waiting[0]
	w.waiting[0] = nil
	w.waiting = w.waiting[1:]
	return first
}

// Work gives whole runs to the mutants for which there is time.
func (l *Lane) Work() error {
	l.moveFloor()
	for _, w := range []*line{&l.novel, &l.sampled} {
		for len(w.waiting) > 0 && float64(w.spent) <= w.share*float64(l.config.Clock.Now()+headStart) {
			began := l.config.Clock.Now()
			if err := l.rerun(w.take()); err != nil {
				return err
			}
			w.spent += l.config.Clock.Now() - began
		}
	}
	return nil
}

func (l *Lane) rerun(cut *runner.Result) error {
	timeout := min(l.config.Runs.Limits.Run, max(longestRerun, toleratedSlowness*queue.TimeOf(cut.Cycles)))
	r, err := l.config.Runs.One(cut.Input, runner.Options{From: cut.From, Arm: cut.Arm, Learn: true, Timeout: timeout})
	if err != nil {
		return err
	}
	return l.config.Review(r)
}

func (l *Lane) moveFloor() {
	passed := l.config.Clock.Now() - l.periodBegan
	if passed < floorPeriod {
		return
	}
	switch share := float64(l.cutTime) / float64(passed); {
	case share > sinkShare:
		l.floor = max(l.floor/2, lowestFloor)
	case share < riseShare:
		l.floor = min(2*l.floor, highestFloor)
	}
	l.periodBegan, l.cutTime = l.config.Clock.Now(), 0
}
