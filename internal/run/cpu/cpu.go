// Package cpu gives a worker a core that no other fuzzer is bound to.
package cpu

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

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
	for core := 64 * len(allowed); core >= 0; core-- {
		if !allowed.IsSet(core) || taken[core] {
			continue
		}
		// The name of an abstract socket is a lock that leaves no file behind. Nothing listens on it.
		lock, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			break
		} else if unix.Bind(lock, &unix.SockaddrUnix{Name: fmt.Sprintf("@sieverw-core-%d", core)}) != nil {
			_ = unix.Close(lock)
			continue
		}
		Bind(core)
		return core, func() {
			_ = unix.SchedSetaffinity(0, &allowed)
			_ = unix.Close(lock)
			runtime.UnlockOSThread()
		}
	}
	return Any, runtime.UnlockOSThread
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
