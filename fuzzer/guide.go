package fuzzer

import (
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// guide moves the schedule's weight to the entries that get as far as an
// obstacle: a branch toward a target that no run has taken.
type guide struct {
	distances  [][]int32 // by group of targets, then by node
	nearest    []int32   // by node: the least of them, among the groups that are not reached
	measureAt  time.Duration
	pulls      []float64 // by counter: the weight that hitting it earns, for each unit of appeal
	closest    int32     // the distance of the nearest block that has run
	groupsDone int
	tried      map[uint32]time.Duration // by counter: the time that it has earned
	around     map[int][]int            // by target: its own counter, and those of its function
	pointers   *pointers
	hinted     int // how many hints there were when the distances were measured
}

const (
	maxGroups = 16
	// guidedShare is how much of the weight goes by distance. The rest keeps the queue broad, for ways that the graph misjudges.
	guidedShare = 0.75
	// pointerShare is what the obstacles that are guessed from pointers get, beside 1 for branches.
	pointerShare = 0.25
	// reachedShare is what a target still gets once it is reached, beside 1 for one that is not.
	reachedShare = 0.25
)

func (w *worker) groups() int { return min(len(w.targets), maxGroups) }

// open returns a group's targets that are not reached, and the indexes of those that are.
func (w *worker) open(group int) (unreached []target.Target, reached []int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for i := group; i < len(w.targets); i += maxGroups {
		if w.targetStatus[i].Reached {
			reached = append(reached, i)
		} else if w.aimsAt(i) {
			unreached = append(unreached, w.targets[i])
		}
	}
	return unreached, reached
}

// measure works out distances under the sound graph, which also has a way to the target in EXP.
func (w *worker) measure() {
	done := 0
	for group := range w.groups() {
		_, reached := w.open(group)
		done += len(reached)
	}
	if w.pointers == nil {
		w.pointers = w.findPointers()
	}
	hints, size := w.hints()
	if w.distancesOutdated = w.distancesOutdated || size != w.hinted; w.distances != nil && done == w.groupsDone && (!w.distancesOutdated || w.clock < w.measureAt) {
		return
	}
	w.distances, w.nearest = make([][]int32, w.groups()), slices.Repeat([]int32{cfg.Far}, w.graph.Blocks())
	for group := range w.distances {
		if unreached, _ := w.open(group); len(unreached) > 0 {
			w.distances[group] = w.graph.Analyze(target.Goals(unreached), cfg.SoundView).Distances(hints)
			for n := range w.nearest {
				w.nearest[n] = min(w.nearest[n], w.distances[group][n])
			}
		}
	}
	if done != w.groupsDone {
		w.placeHooks()
	}
	w.groupsDone, w.distancesOutdated, w.hinted = done, false, size
	w.measureAt = w.clock + time.Duration(4000*w.groups()*w.graph.Blocks())
}

// noteCovered has the weights set again as soon as a run gets nearer than any before.
func (w *worker) noteCovered(n cfg.Node) {
	if w.grewAt = w.clock; w.nearest != nil && w.nearest[n] < min(w.closest, cfg.Unresolved) {
		w.closest, w.weighAt = w.nearest[n], 0
	}
}

// steer adds to the entries' weights, which so far sum to total.
func (w *worker) steer(total float64) {
	if len(w.targets) == 0 || !w.uses(Distance) && w.index != 0 {
		return
	}
	w.measure()
	witnesses := w.coverage.Evidence(w.seen)
	obstacles := make([][]program.Obstacle, w.groups())
	w.closest, w.obstacle = cfg.Far, nil
	for group, distances := range w.distances {
		if distances != nil {
			// No input changes a branch of the start-up code.
			obstacles[group] = slices.DeleteFunc(w.program.Obstacles(witnesses, distances), func(o program.Obstacle) bool { return !w.queue.Hits(int(witnesses[o.Branch])) })
		}
		if list := obstacles[group]; len(list) > 0 && list[0].Distance < w.closest {
			w.closest, w.obstacle = list[0].Distance+1, &list[0]
		}
	}
	if !w.uses(Distance) {
		w.closest = 0 // the obstacle is only for the user to see
		return
	}
	w.sharePulls(obstacles, witnesses, total*guidedShare/(1-guidedShare))
	for _, e := range w.entries {
		e.weight += w.pull(e)
	}
	w.aimDictionary()
}
