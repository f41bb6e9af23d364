package trace

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/procfs"
)

// How a wait for one of glibc's mutexes looks from outside. No other common lock says who holds it.
const (
	mutexContended = 2  // the value of its futex
	mutexOwner     = 8  // how far behind that the holder's id lies
	maxCircle      = 16 // of threads that wait for each other; a longer one is not seen
)

func (c blockedCall) waitsForMutex() bool {
	return c.number == unix.SYS_FUTEX && c.args[1]&futexCommand == futexWait && uint32(c.args[2]) == mutexContended && c.args[3] == 0
}

// isInCircle reports whether a thread that is in this call waits, by way of other threads or not, for a mutex that it holds.
func (c blockedCall) isInCircle(pid int, t thread) bool {
	for range maxCircle {
		if !c.waitsForMutex() {
			return false
		}
		word, _ := thread(pid).word(c.args[0] + mutexOwner)
		holder := thread(uint32(word))
		if holder == t {
			return true
		}
		c, _ = parseBlockedCall(procfs.Text(fmt.Sprintf("/proc/%d/task/%d/syscall", pid, holder)))
	}
	return false
}
