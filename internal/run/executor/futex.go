package executor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const futexWait, futexWake = 0, 1

// wake tells the program that a word of shared memory has changed. It never blocks, so Go's scheduler need not know.
func wake(word *uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1)
}

// sleepOn returns when a word may no longer have a value, or when the time is up.
//
// If Go's scheduler knows of the wait, it polls every 20 µs to hand the processor on, which takes some
// per cent of the program's core. If it does not, it ends the wait with a signal when it needs to.
func (e *Executor) sleepOn(word *uint32, value uint32, limit *unix.Timespec) {
	if e.KeepsProcessor {
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX,
			uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(limit)), 0, 0)
		return
	}
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX,
		uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(limit)), 0, 0)
}
