package executor

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// server is the program's first process, which becomes the fork server.
type server struct {
	pid   int
	peer  *peer.Peer // of forked runs; nil without a socket
	ended chan struct{}
	how   syscall.WaitStatus // valid once it has been stopped
}

const (
	orphaned     = syscall.Signal(63) // tells the server to end its run, and itself
	stopTimeout  = time.Second
	startTimeout = 30 * time.Second
	pollPeriod   = 50 * time.Millisecond
)

// deathError says that the fork server has ended.
type deathError struct{ how syscall.WaitStatus }

func (e *deathError) Error() string { return "the fork server died (" + describeStatus(e.how) + ")" }

var errStuck = errors.New("the program stopped answering; run it by hand to see what it waits for")

func (e *Executor) startServer() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	e.describeLaunch()
	e.describeFiles()
	files, err := e.welcome(e.Program.Modules[0])
	if err != nil {
		return err
	}
	if files[0] != e.file {
		defer files[0].Close()
	}
	process := e.Workspace.Process(e.Program.Modules[0].File)
	process.Env = append(process.Env, "SIEVERW_CAMPAIGN=1")
	if e.bindsAtStart() {
		process.Env = append(process.Env, "LD_BIND_NOW=1")
	}
	process.Files = append(e.streams.standardFiles(null), files...)
	replies := atomic.LoadUint32(&e.control.Replies)
	e.server, err = launch(process, e.Workspace.Policy, e.Workspace.Channel)
	if err != nil {
		return err
	}
	return e.await(replies, startTimeout)
}

func launch(process sandbox.Process, policy sandbox.Policy, c channel.Channel) (*server, error) {
	s := &server{ended: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(s.ended)
		box, talker, err := peer.OpenBox(policy, c.Socket, false)
		if err != nil {
			started <- err
			return
		}
		defer box.Close()
		defer talker.Close()
		err = box.Run(process, func(child sandbox.Child) error {
			s.pid, s.peer = child.ID, talker
			started <- nil
			// The process is not reaped until it is known to be over, so that its id is never another's.
			for errors.Is(unix.Waitid(unix.P_PID, child.ID, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			}
			return nil
		})
		if err != nil {
			started <- err
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return s, nil
}

func (s *server) stop() {
	_ = syscall.Kill(s.pid, orphaned) // it may be gone already
	select {
	case <-s.ended:
	case <-time.After(stopTimeout):
	}
	_ = syscall.Kill(-s.pid, syscall.SIGKILL) // the group may have other members
	<-s.ended
	_, _ = syscall.Wait4(s.pid, &s.how, 0, nil)
}

func (s *server) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (e *Executor) stopServer() {
	if e.server != nil {
		e.server.stop()
	}
	e.server = nil
}

// command hands shared memory to a process and waits to get it back. patience is how long one run may take.
func (e *Executor) command(process int, command uint32, patience time.Duration) error {
	return e.commandSince(atomic.LoadUint32(&e.control.Replies), process, command, patience)
}

// commandSince takes any reply that has come since Replies had the given value as the answer.
func (e *Executor) commandSince(replies uint32, process int, command uint32, patience time.Duration) error {
	defer e.Workspace.Hold()()
	c := e.control
	c.Command = command
	atomic.AddUint32(&c.Doorbell[process], 1)
	wake(&c.Doorbell[process])
	err := e.await(replies, patience)
	var death *deathError
	if errors.As(err, &death) {
		return fmt.Errorf("%w; if the program kills its parent, run it in a way that does not", err)
	}
	return err
}

func (e *Executor) await(replies uint32, patience time.Duration) error {
	c, period := e.control, unix.NsecToTimespec(int64(pollPeriod))
	current, waited := e.pulse(), time.Duration(0)
	for atomic.LoadUint32(&c.Replies) == replies {
		if e.stopsWith.Load() || e.server == nil { // its death has been told once
			return ErrInterrupted
		}
		began := time.Now()
		e.sleepOn(&c.Replies, replies, &period)
		if atomic.LoadUint32(&c.Replies) != replies {
			break
		}
		if s := e.server; s.hasEnded() {
			e.stopServer()
			return &deathError{s.how}
		}
		// A wait counts for no more than its period, so that a suspended machine is not taken for a hang.
		waited += min(time.Since(began), 2*pollPeriod)
		if now := e.pulse(); now != current {
			current, waited = now, 0
		}
		if waited > patience {
			return errStuck
		}
	}
	return nil
}

// pulse changes whenever a run begins, or its peer moves.
func (e *Executor) pulse() uint32 {
	return atomic.LoadUint32(&e.control.Current) + atomic.LoadUint32(&e.control.Session.Moves)
}
