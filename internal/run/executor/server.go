package executor

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// server is the program's first process, which becomes the fork server.
type server struct {
	pid   int
	ended chan struct{}
	how   syscall.WaitStatus // valid once ended is closed
}

const (
	futexWait, futexWake = 0, 1
	orphaned             = syscall.Signal(63) // tells the server to end its run, and itself
	startTimeout         = 30 * time.Second
	pollPeriod           = 50 * time.Millisecond
)

var errServerDied = errors.New("the fork server died")

func (e *Executor) startServer() error {
	null, err := devNull()
	if err != nil {
		return err
	}
	defer null.Close()
	w, s := e.Workspace, &server{ended: make(chan struct{})}
	process := w.Process(e.Program.Modules[0].File)
	process.Env = append(process.Env, "SIEVERW_CAMPAIGN=1")
	process.Files = []*os.File{null, null, null, e.file}
	replies := atomic.LoadUint32(&e.control.Replies)
	started := make(chan error)
	go func() {
		defer close(s.ended)
		if err := sandbox.Run(process, w.Policy, func(pid int) error {
			s.pid = pid
			started <- nil
			// The process is not reaped until it is known to be over, so that its id is never another's.
			for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			}
			return nil
		}); err != nil {
			started <- err
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	e.server = s
	return e.await(replies, func() time.Duration { return startTimeout })
}

func (e *Executor) stopServer() {
	s := e.server
	if s == nil {
		return
	}
	e.server = nil
	_ = syscall.Kill(s.pid, orphaned) // it may be gone already
	select {
	case <-s.ended:
	case <-time.After(time.Second):
		_ = syscall.Kill(-s.pid, syscall.SIGKILL)
		<-s.ended
	}
	_, _ = syscall.Wait4(s.pid, &s.how, 0, nil)
}

func futex(word *uint32, op, value uint32, timeout *unix.Timespec) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), uintptr(op), uintptr(value), uintptr(unsafe.Pointer(timeout)), 0, 0)
}

// command hands shared memory to a process and waits to get it back.
func (e *Executor) command(process int, command uint32) error {
	c := e.control
	replies := atomic.LoadUint32(&c.Replies)
	if process == abi.SnapshotProcess && atomic.LoadUint32(&c.SnapshotID) == 0 {
		return nil
	}
	c.Command = command
	atomic.AddUint32(&c.Doorbell[process], 1)
	futex(&c.Doorbell[process], futexWake, 1, nil)
	err := e.await(replies, func() time.Duration {
		if command == abi.CommandSnapshot {
			return startTimeout
		}
		return 4*time.Duration(c.TimeoutMillis)*time.Millisecond + 5*time.Second
	})
	if errors.Is(err, errStuck) && process == abi.SnapshotProcess {
		e.killSnapshot()
		return nil
	} else if errors.Is(err, errServerDied) {
		return fmt.Errorf("%w; if the program kills its parent, run it in a way that does not", err)
	}
	return err
}

var errStuck = errors.New("the program stopped answering; run it by hand to see what it waits for")

// await waits for a reply. patience is how long one run may take.
func (e *Executor) await(replies uint32, patience func() time.Duration) error {
	c, period := e.control, unix.NsecToTimespec(int64(pollPeriod))
	current, waited := atomic.LoadUint32(&c.Current), time.Duration(0)
	for atomic.LoadUint32(&c.Replies) == replies {
		if e.interrupted.Load() {
			return ErrInterrupted
		}
		began := time.Now()
		futex(&c.Replies, futexWait, replies, &period)
		if atomic.LoadUint32(&c.Replies) != replies {
			break
		}
		select {
		case <-e.server.ended:
			s := e.server
			e.stopServer()
			e.Interrupt()
			return fmt.Errorf("%w (%s)", errServerDied, describeStatus(s.how))
		default:
		}
		// A wait counts for no more than its period, so that a suspended machine is not taken for a hang.
		if now := atomic.LoadUint32(&c.Current); now != current {
			current, waited = now, 0
		} else if waited += min(time.Since(began), 2*pollPeriod); waited > patience() {
			return errStuck
		}
	}
	return nil
}

// killSnapshot ends the snapshot process, and waits for the word that it is gone.
func (e *Executor) killSnapshot() {
	c := e.control
	replies := atomic.LoadUint32(&c.Replies)
	if id := atomic.LoadUint32(&c.StartingID); id > 1 && e.server != nil && e.isDescendant(int(id)) {
		_ = syscall.Kill(int(id), syscall.SIGKILL)
		_ = e.await(replies, func() time.Duration { return startTimeout }) // a later command meets any error again
	}
}

// isDescendant guards against an id that the program has overwritten: the snapshot process shares our session and leads a group.
func (e *Executor) isDescendant(pid int) bool {
	session, err := unix.Getsid(pid)
	own, _ := unix.Getsid(0)
	group, _ := unix.Getpgid(pid)
	return err == nil && session == own && group == pid && pid != unix.Getpgrp()
}

func describeStatus(status syscall.WaitStatus) string {
	if status.Signaled() {
		return SignalName(int(status.Signal()))
	}
	return fmt.Sprintf("exit status %d", status.ExitStatus())
}

// SignalName gives "SIGSEGV" and the like.
func SignalName(number int) string {
	if name := unix.SignalName(syscall.Signal(number)); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", number)
}

// takeSnapshot runs the program up to its first touch of the input. If it does not get there, the run says what happened.
func (e *Executor) takeSnapshot() (*abi.Run, error) {
	c := e.control
	c.Doorbell[abi.SnapshotProcess], c.Count = 0, 1
	err := e.command(abi.ServerProcess, abi.CommandSnapshot)
	run := &c.Runs[0]
	if errors.Is(err, errStuck) {
		e.killSnapshot()
		run.Status, err = abi.StatusTimedOut, nil
	}
	if err == nil && atomic.LoadUint32(&c.SnapshotID) != 0 {
		e.StartUp = e.CopyTrace(run)
		return nil, nil
	}
	clear(e.counters)
	return run, err
}

// retakeSnapshot replaces a snapshot process that died, keeping the batch that is about to run.
func (e *Executor) retakeSnapshot() error {
	const maxDeaths = 100
	c := e.control
	first, count, options := c.Runs[0], c.Count, c.Options
	failure, err := e.takeSnapshot()
	c.Runs[0], c.Count, c.Options = first, count, options
	if e.deaths++; failure != nil || e.deaths > maxDeaths {
		e.UseFork("the snapshot process keeps dying")
	}
	return err
}
