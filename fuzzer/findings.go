package fuzzer

import (
	"fmt"
	"slices"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// suspects remembers which crashes a worker has looked into, by the cheap description that the runtime gives.
type suspects struct {
	familiar   map[suspect]int
	slow       []*result // runs that timed out, and are not yet confirmed
	nextCheck  uint64
	mismatches int
}

type suspect struct {
	places       [4]uint64
	signal, exit uint32
	reached      bool
}

const (
	triesPerStack  = 3  // a crash that does not repeat gets this many chances
	stacksPerPlace = 24 // stale words on the stack make one crash look like many
	reachesKept    = 16 // for each target
)

func suspectOf(run *abi.Run) (stack, place suspect) {
	stack = suspect{run.Places, run.Handled, run.Code, run.Facts&abi.FactReached != 0}
	place = stack
	place.places[2], place.places[3], place.signal = 0, 0, ^run.Handled
	return stack, place
}

func (w *worker) isFamiliar(run *abi.Run) bool {
	stack, place := suspectOf(run)
	return w.familiar[stack] >= triesPerStack && (run.Places[0] != 0 || w.runs%64 != 0) || w.familiar[place] >= stacksPerPlace && run.Places[0] != 0
}

// runFresh repeats an input in a new process, with no tripwires. That is a check, and is not counted as a run.
func (w *worker) runFresh(r *result, timeout time.Duration) (*result, error) {
	run, err := w.executor.RunOne(r.input, executor.Options{Fresh: true, Trace: true, Timeout: timeout + time.Duration(r.Slept)*time.Millisecond})
	if err != nil {
		return nil, err
	}
	return w.take(run, r.input, 0, r.origin), nil
}

func (w *worker) patience() time.Duration { return max(2*w.hangTimeout, seedTimeout) }

// considerCrash keeps a crash if it repeats in the original program and its cause is new.
func (w *worker) considerCrash(r *result) error {
	if w.isFamiliar(&r.Run) {
		return nil
	} else if w.familiar == nil {
		w.familiar = map[suspect]int{}
	}
	stack, place := suspectOf(&r.Run)
	w.familiar[stack]++
	w.familiar[place]++
	fresh, err := w.runFresh(r, w.patience())
	if err != nil {
		return err
	}
	crash, outcome, err := w.judge.Try(r.input, w.patience()+time.Duration(r.Slept)*time.Millisecond)
	if err != nil {
		return err
	}
	reachErr := w.confirmReach(fresh)
	if crash == nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if r.Status == abi.StatusCrashed {
			w.unconfirmed++
		}
		if outcome.OutOfMemory && reachErr == nil && w.familiar[place] == 1 {
			return w.keepHang(r, "memory")
		}
		return reachErr
	}
	w.familiar[stack] = triesPerStack
	key := causeKey{crash.Cause(), fresh.Facts&abi.FactReached != 0}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.causes[key] && !w.causes[causeKey{key.cause, true}] {
		description := fmt.Sprintf("sig:%02d,cause:%s", crash.Signal, key.cause)
		if key.reached {
			description += ",reached:1"
		}
		name, err := w.keep(corpus.Crashes, description, r.input)
		if err != nil {
			return err
		}
		w.causes[key], w.crashes, w.lastCrash = true, w.crashes+1, time.Now()
		w.tell("crash: %s, saved as crashes/%s", crash.Title(), name)
	}
	if w.StopOn == Crash && (key.reached || len(w.targets) == 0) {
		return w.finish()
	}
	return reachErr
}

// tell logs a finding and lists it in the status. The caller holds the mutex.
func (c *campaign) tell(format string, args ...any) {
	const listed = 20
	c.findings = append(c.findings[max(len(c.findings)-listed+1, 0):], fmt.Sprintf(format, args...))
	c.log(format, args...)
}

// noteReach confirms and keeps a run that reached a target for which few inputs are kept yet.
func (w *worker) noteReach(r *result) error {
	if r.Facts&abi.FactReached == 0 {
		return nil
	}
	w.mutex.Lock()
	wanted := slices.ContainsFunc(target.In(r.trace, w.targets), func(t int) bool { return w.targetStatus[t].Inputs < reachesKept })
	w.mutex.Unlock()
	if !wanted {
		return nil
	}
	fresh, err := w.runFresh(r, max(w.timeout, minHangTimeout))
	if err != nil {
		return err
	} else if fresh.Facts&abi.FactReached == 0 {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.unconfirmed++
		return nil
	}
	return w.confirmReach(fresh)
}

// confirmReach records the targets that a fresh process reached.
func (w *worker) confirmReach(fresh *result) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	name, saved := "", false
	for _, index := range target.In(fresh.trace, w.targets) {
		t := &w.targetStatus[index]
		if t.Inputs < reachesKept && !saved {
			var err error
			if name, err = w.keep(corpus.Reached, fmt.Sprintf("target:%d", index), fresh.input); err != nil {
				return err
			}
			saved = true
		}
		if t.Inputs++; t.Reached {
			continue
		}
		seconds := w.seconds()
		if t.Reached, t.FirstSeconds = true, &seconds; t.earlier != nil {
			t.FirstSeconds = t.earlier
		}
		if w.weighAt = 0; name != "" {
			w.tell("reached %s after %.1f s, saved as reached/%s", t.Name, seconds, name)
		} else {
			w.tell("reached %s with an input that reached/ already holds", t.Name)
		}
		w.forgetDropped()
	}
	if w.StopOn == Reach && !slices.ContainsFunc(w.targetStatus, func(t TargetStatus) bool { return !t.Reached }) {
		return w.finish()
	}
	return nil
}

// crossCheck compares a run of the snapshot with the same in a fresh process, and gives up a snapshot that keeps differing.
func (w *worker) crossCheck(e *entry, arm uint32) error {
	const period, tolerated = 20_000, 3
	w.nextCheck = w.runs + min(max(w.runs/4, 500), period)
	if kind, _ := w.executor.Active(); kind != executor.Snapshot {
		return nil
	}
	input := w.mutator.Havoc(make([]byte, 0, min(len(e.Data)+256, w.MaxLen)), e.Data, e.text)
	type ending struct{ status, code, reached uint32 }
	var endings []ending
	// A difference counts only if each executor agrees with itself: some programs are random.
	for _, fresh := range []bool{false, true, false, true, true} {
		run, err := w.executor.RunOne(input, executor.Options{Arm: arm, Fresh: fresh, Timeout: w.timeout})
		if err != nil || run.Status > abi.StatusTripped || run.Slept > 0 {
			return err
		}
		n := len(endings)
		endings = append(endings, ending{run.Status, run.Code, run.Facts & abi.FactReached})
		if n == 1 && endings[0] == endings[1] || n > 1 && endings[n] != endings[min(n-2, 1)] {
			w.checks++
			return nil
		}
	}
	if w.mismatches++; w.mismatches >= tolerated && w.Executor == string(executor.Auto) {
		w.executor.UseFork("runs from the snapshot differed from runs in a fresh process")
	}
	return nil
}
