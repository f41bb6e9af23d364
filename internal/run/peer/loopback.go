package peer

import (
	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// loopback is a network namespace, in which the program's sockets are real and only the peer is with it.
// Its methods do nothing on a nil one.
type loopback struct {
	socket channel.Socket
	kind   int
	box    *sandbox.Box
	said   *Conversation

	bound map[uint64]address // the program's sockets for TCP, by inode
	doors doors[address]
	own   int     // where a client finds the peer, or -1
	ownAt address // and its address
	// The descriptors of the link, and of what tells about the program's end of it; or -1.
	linked, diagnosis int
}

// claimAllAddresses makes every address a local one, so that a program may use those of its real home.
// Without that it can still use the loopback's, so failures are ignored.
func claimAllAddresses(box *sandbox.Box) {
	fd, err := box.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		route := unix.RtMsg{Family: family, Table: unix.RT_TABLE_LOCAL, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL}
		device := channel.Attribute(unix.RTA_OIF, uint32(channel.LoopbackIndex))
		_, _ = unix.Write(fd, channel.Netlink(unix.RTM_NEWROUTE, unix.NLM_F_REQUEST|unix.NLM_F_CREATE, route, device))
	}
}

func newLoopback(socket channel.Socket, box *sandbox.Box, said *Conversation) *loopback {
	l := &loopback{socket: socket, kind: unix.SOCK_STREAM, box: box, said: said, bound: map[uint64]address{}, own: -1, linked: -1, diagnosis: -1}
	if socket.Kind == abi.SocketUDP {
		l.kind = unix.SOCK_DGRAM
	}
	return l
}

func (l *loopback) close() {
	if l != nil {
		closeSocket(&l.own)
		closeSocket(&l.linked)
		closeSocket(&l.diagnosis)
	}
}

// closeSocket resets a connection, which else might hold a port into the next run.
func closeSocket(fd *int) {
	if *fd >= 0 {
		_ = unix.SetsockoptLinger(*fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		_ = unix.Close(*fd)
	}
	*fd = -1
}

// kindOf returns that of the socket of a call, or 0 unless it is one of TCP or UDP.
func kindOf(call *sandbox.Call) int {
	var name [32]byte
	_, _ = unix.Getxattr(fileOf(call), "system.sockprotoname", name[:])
	return map[string]int{"TCP": unix.SOCK_STREAM, "UDP": unix.SOCK_DGRAM}[string(name[:len("TCP")])]
}

// observe sees a call before the kernel makes it.
func (l *loopback) observe(call *sandbox.Call) {
	switch {
	case call.Number == unix.SYS_LISTEN:
		l.openDoor(l.bound[inodeOf(call)], unix.SOCK_STREAM)
	case call.Number == unix.SYS_BIND:
		l.onBind(call)
	case call.Number == unix.SYS_CONNECT:
		a, _ := readAddress(call, call.Args[1], call.Args[2]) // the kernel gives the error
		l.expectClient(a, kindOf(call))
	case isSending(call):
		if a, isNamed := destinationOf(call); isNamed {
			l.expectClient(a, kindOf(call))
		}
	}
}

func (l *loopback) onBind(call *sandbox.Call) {
	a, _ := readAddress(call, call.Args[1], call.Args[2]) // the kernel gives the error
	kind := kindOf(call)
	if a.is(l.socket, kind) {
		closeSocket(&l.own) // it is a server, and has only asked the C library about its address
	}
	switch kind {
	case unix.SOCK_STREAM:
		l.bound[inodeOf(call)] = a
	case unix.SOCK_DGRAM:
		l.openDoor(a, kind)
	}
}

func (l *loopback) openDoor(a address, kind int) {
	notePlace(&l.said.Listens, a, kind)
	if a.is(l.socket, kind) {
		l.doors.open(a.family, &a)
	}
}

func (l *loopback) expectClient(a address, kind int) {
	if kind == 0 {
		return
	}
	notePlace(&l.said.Connects, a, kind)
	if !a.is(l.socket, kind) || l.doors.isOpen() || l.own >= 0 && (a == l.ownAt || hasArrived(l.own)) {
		return
	}
	closeSocket(&l.own)
	family, to := a.reachable().sockaddr()
	l.own, _ = l.box.Socket(family, kind|unix.SOCK_NONBLOCK, 0)
	l.ownAt = a
	// If any of these fails, the program finds nobody there, and the conversation says so.
	_ = unix.SetsockoptInt(l.own, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	_ = unix.SetsockoptInt(l.own, unix.IPPROTO_IP, unix.IP_FREEBIND, 1)
	_ = unix.Bind(l.own, to)
	_ = unix.Listen(l.own, 1)
}

func hasArrived(fd int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// takeClient returns nil until the program has called.
func (l *loopback) takeClient() *link {
	if l == nil || l.own < 0 || !hasArrived(l.own) {
		return nil
	}
	var from unix.Sockaddr
	var err error
	if l.kind == unix.SOCK_STREAM {
		l.linked, from, err = unix.Accept4(l.own, unix.SOCK_CLOEXEC)
		closeSocket(&l.own)
	} else {
		_, from, err = unix.Recvfrom(l.own, nil, unix.MSG_PEEK|unix.MSG_DONTWAIT)
		l.linked, l.own = l.own, -1
	}
	if err != nil {
		closeSocket(&l.linked)
		return nil
	}
	return l.linkTo(from).begin(l.said, l.ownAt, true)
}

// call returns nil if the program does not answer yet.
func (l *loopback) call() *link {
	if l == nil || !l.doors.isOpen() {
		return nil
	}
	const patience = 1 // second; on the loopback, only a full backlog makes a caller wait
	door := *l.doors.best()
	family, to := door.reachable().sockaddr()
	l.linked, _ = l.box.Socket(family, l.kind, 0) // connecting fails too
	_ = unix.SetsockoptTimeval(l.linked, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: patience})
	if l.linked < 0 || l.kind == unix.SOCK_STREAM && unix.Connect(l.linked, to) != nil {
		closeSocket(&l.linked)
		return nil
	}
	return l.linkTo(to).begin(l.said, door, false)
}

func (l *loopback) linkTo(program unix.Sockaddr) *link {
	made := &link{fd: l.linked, kind: l.kind, to: program}
	if l.kind == unix.SOCK_STREAM {
		_ = unix.SetsockoptInt(l.linked, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // it is connected
		made.reset = func() { closeSocket(&l.linked) }
	}
	l.diagnosis, _ = l.box.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG) // see hasUnread
	made.unread = func() bool {
		ours, _ := unix.Getsockname(l.linked)
		return hasUnread(l.diagnosis, l.kind, ours, program)
	}
	return made
}
