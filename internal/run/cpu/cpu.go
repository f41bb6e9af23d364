// Package cpu gives a worker a core that no other fuzzer is bound to.
package cpu

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Any stands for no core in particular.
const Any = -1

// Cycles reads the time-stamp counter, as the runtime does.
func Cycles() uint64

// Bind keeps the calling thread, and what it starts, on one core. If that is refused, they only run slower.
func Bind(core int) {
	if core != Any {
		var set unix.CPUSet
		set.Set(core)
		_ = unix.SchedSetaffinity(0, &set)
	}
}

// Claim binds the calling goroutine to a free core, if there is one. A worker
// and its program take turns, and waking each other is far cheaper on one core.
func Claim() (core int, release func()) {
	runtime.LockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 {
		return Any, runtime.UnlockOSThread
	}
	taken := takenByAFL()
	for _, core := range coresFrom(idleCore(), &allowed) {
		if taken[core] {
			continue
		}
		held, ok := lock(core)
		if !ok {
			continue
		}
		Bind(core)
		return core, func() {
			_ = unix.SchedSetaffinity(0, &allowed)
			held.release()
			runtime.UnlockOSThread()
		}
	}
	return Any, runtime.UnlockOSThread
}

// idleCore asks the scheduler, which wakes a thread on an idle core if there is one. Unlike us, it sees every process.
func idleCore() int {
	nap := unix.NsecToTimespec(int64(50 * time.Microsecond))
	_ = unix.Nanosleep(&nap, nil) // a shorter one does as well
	var core uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0) // it fails only on a bad argument
	return int(core)
}

// coresFrom lists a set's cores, from one of them downward and then from the top.
func coresFrom(first int, set *unix.CPUSet) []int {
	const size = int(8 * unsafe.Sizeof(unix.CPUSet{}))
	var cores []int
	for i := range size {
		if core := (first + size - i) % size; set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

var boundToOne = regexp.MustCompile(`(?m)^Cpus_allowed_list:\s+(\d+)$`)

func takenByAFL() map[int]bool {
	taken := map[int]bool{}
	names, _ := filepath.Glob("/proc/[0-9]*/comm")
	for _, path := range names {
		if name, _ := os.ReadFile(path); strings.HasPrefix(string(name), "afl-fuzz") {
			status, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "status"))
			if match := boundToOne.FindSubmatch(status); match != nil {
				core, _ := strconv.Atoi(string(match[1]))
				taken[core] = true
			}
		}
	}
	return taken
}
