package trace

import (
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

// feed is a pipe that brings a run its input. It is filled before the run, so that reads give the same in every run.
// What does not fit follows as the program reads.
type feed struct {
	out      *os.File // the program's end
	in       int      // -1 once all is written
	rest     []byte
	filled   int
	refilled atomic.Bool
}

func newFeed(input []byte) (*feed, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	f := &feed{out: os.NewFile(uintptr(ends[0]), "input"), in: ends[1], rest: input}
	if len(input) > abi.PipeSize {
		_, _ = unix.FcntlInt(uintptr(f.in), unix.F_SETPIPE_SZ, min(len(input), abi.MaxPipeSize)) // or more follows later
	}
	_ = unix.SetNonblock(f.in, true) // it fails only on a bad descriptor
	f.filled = f.write()
	return f, nil
}

func (f *feed) write() int {
	written, _ := unix.Write(f.in, f.rest) // the pipe may be full
	written = max(written, 0)
	f.rest = f.rest[written:]
	if len(f.rest) == 0 {
		f.closeIn()
	}
	return written
}

// isFlowing reports whether some of the input has yet to be written. f may be nil.
func (f *feed) isFlowing() bool { return f != nil && f.in >= 0 }

// refill reports whether there was more to write, and room for it. f may be nil.
func (f *feed) refill() bool {
	if !f.isFlowing() || f.write() == 0 {
		return false
	}
	f.refilled.Store(true)
	return true
}

// wasRead may be called from any goroutine.
func (f *feed) wasRead() bool {
	left, err := unix.IoctlGetUint32(int(f.out.Fd()), unix.TIOCINQ)
	return err == nil && int(left) < f.filled || f.refilled.Load()
}

func (f *feed) closeIn() {
	if f.in >= 0 {
		_ = unix.Close(f.in)
		f.in = -1
	}
}
