package cpu

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// locks are descriptors that keep other campaigns from a core. They leave no file behind, and end with the process.
type locks []int

// sharedNamespaces are those that containers on one machine usually have in common. Each is then the same file in all of them.
var sharedNamespaces = []string{"/proc/self/ns/user", "/proc/self/ns/time"}

// lock reports false if another campaign has the core. A kind of lock that this kernel lacks is left out.
func lock(core int) (locks, bool) {
	var held locks
	ok := held.takeName(core)
	for _, path := range sharedNamespaces {
		ok = ok && held.takeByte(path, core)
	}
	if !ok {
		held.release()
		return nil, false
	}
	return held, true
}

// takeName binds an abstract socket, on which nothing listens. Only campaigns on the same network see its name.
func (l *locks) takeName(core int) bool {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	*l = append(*l, socket)
	return !errors.Is(unix.Bind(socket, &unix.SockaddrUnix{Name: fmt.Sprintf("@sieverw-core-%d", core)}), unix.EADDRINUSE)
}

// takeByte locks the core's byte of a file that can only be read. Such a lock is shared, so it then looks for another holder.
// Two that come at once may both give way.
func (l *locks) takeByte(path string, core int) bool {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	*l = append(*l, file)
	ours := unix.Flock_t{Type: unix.F_RDLCK, Start: int64(core), Len: 1}
	other := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(core), Len: 1}
	if unix.FcntlFlock(uintptr(file), unix.F_OFD_SETLK, &ours) != nil || unix.FcntlFlock(uintptr(file), unix.F_OFD_GETLK, &other) != nil {
		return true
	}
	return other.Type == unix.F_UNLCK
}

func (l locks) release() {
	for _, descriptor := range l {
		_ = unix.Close(descriptor)
	}
}
