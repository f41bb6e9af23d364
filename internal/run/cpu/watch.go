package cpu

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	watchPeriod = 100 * time.Millisecond
	statTick    = 10 * time.Millisecond // the unit of /proc/stat
	// A core counts as free if the cores together were idle for this share of the last period.
	leastIdle = 0.2
)

// Watch tells whether one of the cores that this process may use has nothing to do. Goroutines may share it.
type Watch struct {
	allowed unix.CPUSet
	spare   bool // there are more cores than workers

	mutex sync.Mutex
	at    time.Time
	idle  time.Duration
	free  bool
}

// NewWatch returns a watch for a process with so many workers. The calling thread must not be bound to a core.
func NewWatch(workers int) *Watch {
	w := &Watch{}
	w.spare = unix.SchedGetaffinity(0, &w.allowed) == nil && w.allowed.Count() > workers
	return w
}

// HasFree reports whether a core was free a moment ago.
func (w *Watch) HasFree() bool {
	if !w.spare {
		return false
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if passed := time.Since(w.at); passed >= watchPeriod {
		stat, _ := os.ReadFile("/proc/stat") // without it, no core is ever free
		idle := idleTime(string(stat), &w.allowed)
		w.free = !w.at.IsZero() && float64(idle-w.idle) >= leastIdle*float64(passed)
		w.at, w.idle = time.Now(), idle
	}
	return w.free
}

// idleTime adds up what /proc/stat says of some cores.
func idleTime(stat string, cores *unix.CPUSet) time.Duration {
	var total time.Duration
	for line := range strings.Lines(stat) {
		if !strings.HasPrefix(line, "cpu") {
			break
		}
		var core uint16
		var user, nice, system, idle int64
		_, err := fmt.Sscanf(line, "cpu%d %d %d %d %d", &core, &user, &nice, &system, &idle)
		if isTotal := strings.HasPrefix(line, "cpu "); err == nil && !isTotal && cores.IsSet(int(core)) {
			total += time.Duration(idle) * statTick
		}
	}
	return total
}
