package sandbox

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Calls is a descriptor that is readable while a supervised call waits to be taken.
type Calls int

// supervise has some calls of this thread's children wait for an answer. The thread itself must make none of them.
func supervise(numbers []uint32) (Calls, error) {
	f := load(numberField)
	for _, number := range numbers {
		f = append(f, when(number, filter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}})...)
	}
	fd, err := append(f, pass()...).installWith(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		return -1, fmt.Errorf("--socket needs Linux 5.11 and seccomp's notifications, which are refused here (%w)", err)
	}
	return Calls(fd), nil
}

// Calls returns the supervised calls of the box's processes.
func (b *Box) Calls() Calls { return b.calls }

func (c Calls) close() {
	if c >= 0 {
		_ = unix.Close(int(c))
	}
}

func (c Calls) request(number uintptr, argument unsafe.Pointer) (int, bool) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c), number, uintptr(argument))
		if errno != unix.EINTR {
			return int(result), errno == 0
		}
	}
}

// IsPending reports whether one waits to be taken. It must never say so wrongly, as Take would then wait for the next.
func (c Calls) IsPending() bool {
	polled := []unix.PollFd{{Fd: int32(c), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(polled, 0); !errors.Is(err, unix.EINTR) {
			return polled[0].Revents&unix.POLLIN != 0
		}
	}
}

// Call is one that waits for its answer. A signal may end that wait at any time, and then no method has any effect.
type Call struct {
	Thread int
	Number uint32
	Args   [6]uint64

	id    uint64
	calls Calls
}

// Take returns one that is pending, or nil.
func (c Calls) Take() *Call {
	var notice struct { // seccomp_notif
		id                          uint64
		thread, flags, number, arch uint32
		pc                          uint64
		args                        [6]uint64
	}
	if _, ok := c.request(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&notice)); !ok {
		return nil
	}
	return &Call{Thread: int(notice.thread), Number: notice.number, Args: notice.args, id: notice.id, calls: c}
}

// IsWaiting reports whether it still waits.
func (c *Call) IsWaiting() bool {
	_, ok := c.calls.request(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return ok
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func (c *Call) respond(r response) {
	r.id = c.id
	c.calls.request(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

// Pass has the kernel make the call.
func (c *Call) Pass() { c.respond(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) }

// Return ends the call with a value, or with an error if errno is not 0.
func (c *Call) Return(value int, errno unix.Errno) {
	c.respond(response{value: int64(value), errno: -int32(errno)})
}

// Give ends the call with a new descriptor of one of our files. It reports whether the caller has got that.
func (c *Call) Give(fd int, closeOnExec bool) bool {
	gift := struct { // seccomp_notif_addfd
		id                            uint64
		flags, source, number, access uint32
	}{id: c.id, source: uint32(fd)}
	if closeOnExec {
		gift.access = unix.O_CLOEXEC
	}
	number, ok := c.calls.request(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&gift))
	if ok {
		c.Return(number, 0)
	} else {
		c.Return(0, unix.EMFILE)
	}
	return ok
}

// Read fills a buffer from the caller's memory, and reports whether it could.
func (c *Call) Read(addr uint64, into []byte) bool { return c.move(unix.ProcessVMReadv, addr, into) }

// Write is the reverse of Read.
func (c *Call) Write(addr uint64, bytes []byte) bool {
	return c.move(unix.ProcessVMWritev, addr, bytes)
}

func (c *Call) move(call func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), addr uint64, ours []byte) bool {
	if len(ours) == 0 {
		return true
	}
	local, remote := unix.Iovec{Base: &ours[0], Len: uint64(len(ours))}, unix.RemoteIovec{Base: uintptr(addr), Len: len(ours)}
	moved, err := call(c.Thread, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	return err == nil && moved == len(ours)
}
