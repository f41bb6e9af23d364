// Package peer talks to a real process on the socket that --socket names: for the judge, and for forked runs.
//
// The sandbox hands it the process's socket calls. With a network namespace it only watches those, and talks over the loopback
// there. Without one, and for Unix sockets, it answers them with stand-ins: ends of socket pairs, which lead only to it.
// Either way it moves as the snapshot's peer does, in kernel/peer.c.
package peer

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// fit returns the policy for a program that a peer is to talk to.
func fit(policy sandbox.Policy, socket channel.Socket, real bool) sandbox.Policy {
	policy.OwnNetwork = real && sandbox.NetworkError() == nil
	policy.Supervised = []uint32{
		unix.SYS_SOCKET, unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_CONNECT, unix.SYS_ACCEPT, unix.SYS_ACCEPT4,
		unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME,
	}
	if !policy.OwnNetwork || socket.Kind != abi.SocketTCP {
		policy.Supervised = append(policy.Supervised, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG)
	}
	if !policy.OwnNetwork {
		policy.Supervised = append(policy.Supervised,
			unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_SETSOCKOPT, unix.SYS_GETSOCKOPT)
	}
	return policy
}

// Script is what the peer does in one run.
type Script struct {
	Messages [][]byte
	// Linger is how long it waits before it hangs up, for what the last message has put off.
	Linger time.Duration
	// Progress, if it is set, is told of each move, and when the program only waits. It must not call the peer.
	Progress func(Progress)
}

// Progress says how far a run has come.
type Progress struct {
	Moves  int
	Last   time.Time // when the latest was
	IsOver bool
}

// Peer serves the processes of one box, a run at a time. Any goroutine may call it.
type Peer struct {
	socket channel.Socket
	box    *sandbox.Box
	wake   int // an eventfd
	done   chan struct{}

	mutex   sync.Mutex
	session *session
	closed  bool
}

// OpenBox opens a box and, if there is a socket, its peer. Only a real one has a network, where the kernel allows that.
func OpenBox(policy sandbox.Policy, socket channel.Socket, real bool) (*sandbox.Box, *Peer, error) {
	if socket.Kind == abi.SocketNone {
		box, err := sandbox.Open(policy)
		return box, nil, err
	}
	box, err := sandbox.Open(fit(policy, socket, real))
	if err != nil {
		return nil, nil, err
	}
	p, err := open(socket, box)
	if err != nil {
		box.Close()
		return nil, nil, err
	}
	return box, p, nil
}

func open(socket channel.Socket, box *sandbox.Box) (*Peer, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	if box.HasOwnNetwork() {
		claimAllAddresses(box)
	}
	p := &Peer{socket: socket, box: box, wake: wake, done: make(chan struct{})}
	p.session = newSession(socket, box, nil)
	go p.serve()
	return p, nil
}

// Begin starts a run.
func (p *Peer) Begin(script Script) { p.replace(newSession(p.socket, p.box, &script)) }

// End returns what was said since Begin. The run's processes must be gone.
func (p *Peer) End() *Conversation { return p.replace(newSession(p.socket, p.box, nil)) }

// Progress says how far the run has come.
func (p *Peer) Progress() Progress {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.session.progress
}

func (p *Peer) replace(next *session) *Conversation {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed { // the box's first process has died
		return &Conversation{}
	}
	said := p.session.close()
	p.closed = next == nil
	if !p.closed {
		p.session = next
	}
	_, _ = unix.Write(p.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // its count never gets near the limit
	return said
}

// Close must come before the box's. It does nothing on a nil peer.
func (p *Peer) Close() {
	if p != nil {
		p.replace(nil)
		<-p.done
		_ = unix.Close(p.wake)
	}
}

func (p *Peer) serve() {
	defer close(p.done)
	for {
		pause, fd, isOpen := p.work()
		if !isOpen {
			return
		}
		polled := []unix.PollFd{
			{Fd: int32(p.box.Calls()), Events: unix.POLLIN}, {Fd: int32(p.wake), Events: unix.POLLIN}, {Fd: int32(fd), Events: unix.POLLIN},
		}
		limit := unix.NsecToTimespec(int64(pause))
		_, _ = unix.Ppoll(polled, &limit, nil) // whatever ends it, work sees what there is to do
		if polled[1].Revents != 0 {
			_, _ = unix.Read(p.wake, make([]byte, 8))
		}
	}
}

// work answers a call or else tries a move. It returns how long to wait for the next call, and for which descriptor besides.
func (p *Peer) work() (pause time.Duration, fd int, isOpen bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return 0, -1, false
	}
	if calls := p.box.Calls(); calls.IsPending() {
		if call := calls.Take(); call != nil {
			p.session.answer(call)
		}
	}
	if p.session.isDue() {
		p.session.step()
	}
	return p.session.pause(), p.session.link.awaited(), true
}
