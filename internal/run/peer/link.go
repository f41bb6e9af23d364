package peer

import (
	"errors"

	"golang.org/x/sys/unix"
)

// link is the peer's end of a connection, or its socket for datagrams. Whoever has made the descriptor closes it.
type link struct {
	fd   int
	kind int           // such as SOCK_STREAM, as the program sees it
	to   unix.Sockaddr // nil if it is connected
	// unread says whether the program has yet to read something.
	unread func() bool
	// reset, if it is set, ends a connection at once, and leaves nothing behind that would hold the program's port.
	reset func()

	unsent   []byte
	hasEnded bool // the program has closed its end, or said its last
}

var typeNames = map[int]string{unix.SOCK_STREAM: "stream", unix.SOCK_DGRAM: "dgram", unix.SOCK_SEQPACKET: "seqpacket"}

// begin notes in a conversation where the two have met.
func (l *link) begin(c *Conversation, at address, isClient bool) *link {
	c.IsClient, c.Address, c.Type = isClient, at.reachable().host(), typeNames[l.kind]
	return l
}

func (l *link) isStream() bool { return l.kind != unix.SOCK_DGRAM }

// awaited returns the descriptor on which more may come, or -1. l may be nil.
func (l *link) awaited() int {
	if l == nil || l.hasEnded {
		return -1
	}
	return l.fd
}

func (l *link) receive(into *Conversation) {
	const mostAtOnce = 64 // a program may never stop
	var buffer [1 << 16]byte
	for n := 0; n < mostAtOnce && !l.hasEnded; n++ {
		size, _, err := unix.Recvfrom(l.fd, buffer[:], unix.MSG_DONTWAIT)
		switch {
		case errors.Is(err, unix.EAGAIN) || err != nil && !l.isStream():
			return
		case err != nil || size == 0 && l.isStream():
			l.hasEnded, l.unsent = true, nil
		default:
			into.add(FromProgram, buffer[:size])
		}
	}
}

func (l *link) send(message []byte) {
	if l.kind != unix.SOCK_STREAM {
		_ = unix.Sendto(l.fd, message, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, l.to) // a datagram may be lost
		return
	}
	l.unsent = message
	l.flush()
}

// flush sends more of a long message, and reports whether that has added nothing to what the program can read.
func (l *link) flush() bool {
	if len(l.unsent) == 0 {
		return true
	}
	size, err := unix.SendmsgN(l.fd, l.unsent, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	l.unsent = l.unsent[max(size, 0):]
	return err != nil
}

func (l *link) wasHeard() bool {
	return l.hasEnded || len(l.unsent) == 0 && !l.unread()
}

func (l *link) hangUp() {
	if l.hasEnded && l.reset != nil {
		l.reset()
		return
	}
	_ = unix.Shutdown(l.fd, unix.SHUT_WR) // it fails if the program has gone
}
