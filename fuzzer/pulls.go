package fuzzer

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// sharePulls divides weight fairly among the groups, within each by the rank of its obstacles, and then among the entries at each.
func (w *worker) sharePulls(obstacles [][]program.Obstacle, witnesses []int32, weight float64) {
	hitters := w.hitters()
	w.pulls = make([]float64, len(w.seen))
	shares := 0.0
	for group, list := range obstacles {
		if w.distances[group] != nil {
			// Every unresolved call is as near as any other, which says nothing of where to go. Pointers say more, but are guesses.
			w.pullByRank(slices.DeleteFunc(slices.Clone(list), func(o program.Obstacle) bool { return o.Distance >= cfg.Unresolved }), witnesses, hitters, 1)
			w.pullByRank(w.pointerObstacles(w.distances[group]), witnesses, hitters, pointerShare)
			shares++
		}
		if _, reached := w.open(group); w.StopOn != Reach {
			for _, index := range reached {
				w.pullAround(index, hitters, reachedShare/float64(len(reached)))
				shares += reachedShare / float64(len(reached))
			}
		}
	}
	w.favourAt(uint32(slices.Index(w.pulls, slices.Max(w.pulls))))
	hitters = w.hitters()
	for counter, pull := range w.pulls {
		if w.pulls[counter] = 0; hitters[counter] > 0 && pull > 0 {
			w.pulls[counter] = pull / shares * weight / hitters[counter]
		}
	}
}

// hitters sums, by counter, the appeal of the entries that can earn its weight.
func (w *worker) hitters() []float64 {
	sums := make([]float64, len(w.seen))
	for _, e := range w.entries {
		appeal := e.appeal()
		for _, hit := range w.steerable(e) {
			sums[hit>>8] += appeal
		}
	}
	return sums
}

// favourAt marks a few of the entries that hit a counter, which together hit all that those do. The
// cheapest input that sets an option seldom gets to the branch that tests it, so the queue's favourites are not enough.
func (w *worker) favourAt(counter uint32) {
	var there []*entry
	for _, e := range w.entries {
		if e.varies = false; slices.ContainsFunc(e.Trace, func(hit uint32) bool { return hit>>8 == counter }) {
			there = append(there, e)
		}
	}
	slices.SortStableFunc(there, func(a, b *entry) int { return cmp.Compare(b.appeal(), a.appeal()) })
	hit := make([]bool, len(w.seen))
	for _, e := range there {
		for _, h := range e.Trace {
			if !hit[h>>8] {
				hit[h>>8], e.varies = true, true
			}
		}
	}
}

// pullByRank divides a share by rank, not by distance: the nearest obstacle may be one that no input can pass.
func (w *worker) pullByRank(list []program.Obstacle, witnesses []int32, hitters []float64, share float64) {
	list = slices.DeleteFunc(list, func(o program.Obstacle) bool {
		return witnesses[o.Branch] == program.NoCounter || hitters[witnesses[o.Branch]] == 0
	})
	slices.SortStableFunc(list, func(a, b program.Obstacle) int { return int(a.Distance - b.Distance) })
	scores, sum := make([]float64, len(list)), 0.0
	for first, last := 0, 0; first < len(list); first = last {
		for last < len(list) && list[last].Distance == list[first].Distance {
			last++
		}
		for i := first; i < last; i++ {
			scores[i] = math.Pow(float64(first+last+1)/2, -1.3)
			sum += scores[i]
		}
	}
	for i, o := range list {
		w.pulls[witnesses[o.Branch]] += share * scores[i] / sum * w.freshness(uint32(witnesses[o.Branch]))
	}
}

// freshness falls as time goes to an obstacle that does not give way. The weight that it loses goes to the whole queue.
func (w *worker) freshness(counter uint32) float64 {
	patience := 100*turn + w.clock/8
	return float64(patience) / float64(patience+w.tried[counter])
}

// strongestPull returns the counter that earns an entry the most weight, and that weight.
func (w *worker) strongestPull(e *entry) (counter uint32, weight float64) {
	if w.pulls != nil {
		for _, hit := range w.steerable(e) {
			if w.pulls[hit>>8] > weight {
				counter, weight = hit>>8, w.pulls[hit>>8]
			}
		}
	}
	return counter, weight * e.appeal()
}

// noteTried charges a turn to the obstacle that earned it.
func (w *worker) noteTried(e *entry, took time.Duration) {
	if counter, pull := w.strongestPull(e); pull > 0 {
		if w.tried == nil {
			w.tried = map[uint32]time.Duration{}
		}
		w.tried[counter] += time.Duration(float64(took) * min(pull/e.weight, 1))
	}
}

// pullAround gives half of a reached target's share to the inputs that reach it, and
// half to the edges of its function, so that the rare ways through that get as much as the usual ones.
func (w *worker) pullAround(index int, hitters []float64, share float64) {
	if w.around == nil {
		w.around = map[int][]int{}
	}
	if w.around[index] == nil {
		functions := map[cfg.Node]bool{}
		for _, place := range w.targets[index].Places {
			functions[w.graph.Entry(place.Node)] = true
		}
		w.around[index] = []int{index}
		for counter, to := range w.coverage.To {
			if to != cfg.NoNode && functions[w.graph.Entry(to)] {
				w.around[index] = append(w.around[index], counter)
			}
		}
	}
	hit := slices.DeleteFunc(slices.Clone(w.around[index]), func(counter int) bool { return hitters[counter] == 0 })
	w.pulls[index] += share / 2
	for _, counter := range hit {
		w.pulls[counter] += share / 2 / float64(len(hit))
	}
}

// appeal says how the entries at one obstacle divide its weight: the small and the fast get more.
func (e *entry) appeal() float64 { return 1 / math.Sqrt(float64(e.Work)*float64(len(e.Data)+8)) }

// steerable returns the part of an entry's trace that can earn it weight.
func (w *worker) steerable(e *entry) []uint32 {
	if e.Favoured || e.Owned > 0 || e.reached || e.cut || e.varies {
		return e.Trace
	}
	return nil
}

func (w *worker) pull(e *entry) float64 {
	sum := 0.0
	if w.pulls != nil {
		for _, hit := range w.steerable(e) {
			sum += w.pulls[hit>>8]
		}
	}
	return sum * e.appeal()
}
