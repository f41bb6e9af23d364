package cpu

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const stat = "cpu  1 0 0 777 0\ncpu0 5 0 5 100 0\ncpu1 5 0 5 20 0\ncpu2 5 0 5 3 0\nintr 1 2 3 4 5\n"

func TestOnlyAllowedCoresCountAsIdle(t *testing.T) {
	var cores unix.CPUSet
	cores.Set(1)
	cores.Set(2)
	if got := idleTime(stat, &cores); got != 230*time.Millisecond {
		t.Errorf("got %v", got)
	}
}

func TestNoCoreIsFreeIfEachHasAWorker(t *testing.T) {
	if NewWatch(1 << 20).HasFree() {
		t.Error("one is")
	}
}

func FuzzIdleTime(f *testing.F) {
	f.Add(stat)
	f.Fuzz(func(t *testing.T, stat string) {
		if got := idleTime(stat, &unix.CPUSet{}); got != 0 {
			t.Errorf("no cores were idle for %v", got)
		}
	})
}
