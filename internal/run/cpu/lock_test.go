package cpu

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// unusedCore is one that no machine has, and that no other test process uses.
var unusedCore = 1<<16 + os.Getpid()

func isFree(core int) bool {
	held, ok := lock(core)
	held.release()
	return ok
}

func TestCoreIsLockedUntilItIsReleased(t *testing.T) {
	held, ok := lock(unusedCore)
	if !ok || isFree(unusedCore) || !isFree(2*unusedCore) {
		t.Error("the lock is not for just its core")
	}
	held.release()
	if !isFree(unusedCore) {
		t.Error("the core stays locked")
	}
}

func TestLockIsSeenFromAnotherContainer(t *testing.T) {
	held, _ := lock(unusedCore)
	defer held.release()
	runtime.LockOSThread() // for good, so that the thread ends with the test
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	if isFree(unusedCore) {
		t.Error("the core seems free")
	}
}

func TestSearchStartsAtTheIdleCore(t *testing.T) {
	var allowed unix.CPUSet
	for _, core := range []int{0, 2, 3, 70} {
		allowed.Set(core)
	}
	if got := coresFrom(2, &allowed); !slices.Equal(got, []int{2, 0, 70, 3}) {
		t.Errorf("got %v", got)
	}
}
