package sandbox

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASignalIsNoPendingCall(t *testing.T) {
	silent, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(silent)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := unix.Gettid()
	var isOver atomic.Bool
	go func() {
		for range 20_000 {
			_ = unix.Tgkill(os.Getpid(), thread, unix.SIGURG) // as Go's scheduler does
		}
		isOver.Store(true)
	}()
	for !isOver.Load() {
		if Calls(silent).IsPending() {
			t.Fatal("one is said to be pending")
		}
	}
}
