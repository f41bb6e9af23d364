package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// lifeline has the kernel kill a process group when we die, however we do.
//
// It is a pipe whose ends we both hold. Whichever closes first, the other reports that to its owner, by SIGKILL.
type lifeline [2]int

func newLifeline() (*lifeline, error) {
	l := &lifeline{}
	if err := unix.Pipe2(l[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	l.set(unix.F_SETSIG, int(unix.SIGKILL))
	l.set(unix.F_SETFL, unix.O_ASYNC)
	return l, nil
}

// tie makes the group with this leader the one to be killed.
func (l *lifeline) tie(leader int) {
	if l != nil {
		l.set(unix.F_SETOWN, -leader)
	}
}

func (l *lifeline) set(command, value int) {
	for _, end := range l {
		_, _ = unix.FcntlInt(uintptr(end), command, value) // at worst, only the leader dies with us
	}
}

func (l *lifeline) close() {
	if l != nil {
		_, _ = unix.Close(l[0]), unix.Close(l[1])
	}
}
