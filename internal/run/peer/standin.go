package peer

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// maxStandIns is how many sockets a run may open.
const maxStandIns = 1024

// standIn is a socket of the program's that is really one end of a pair. One for datagrams is a pair for packets,
// which goes nowhere else whatever address it is given.
type standIn struct {
	family, kind  int
	ours          int
	theirs        int // -1 once it is connected, so that its closing shows
	local, remote address
	isBound       bool
	isConnected   bool
	isListening   bool
	caller        *standIn // the peer's connection, until it is accepted
	options       map[[2]uint64][]byte
}

// standIns are those of one run.
type standIns struct {
	socket  channel.Socket
	said    *Conversation
	byInode map[uint64]*standIn
	all     []*standIn
	doors   doors[standIn]
	client  *standIn        // the one by which the program has called the peer
	waiting []*sandbox.Call // for the peer to call or to send
}

func newStandIns(socket channel.Socket, said *Conversation) *standIns {
	return &standIns{socket: socket, said: said, byInode: map[uint64]*standIn{}}
}

func (all *standIns) close() {
	for _, s := range all.all {
		closeSocket(&s.ours)
		closeSocket(&s.theirs)
	}
}

// open returns nil if there are too many.
func (all *standIns) open(family, kind int) *standIn {
	real := unix.SOCK_SEQPACKET
	if kind == unix.SOCK_STREAM {
		real = kind
	}
	if len(all.all) == maxStandIns {
		return nil
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, real|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	var info unix.Stat_t
	_ = unix.Fstat(ends[1], &info) // it is open
	s := &standIn{family: family, kind: kind, ours: ends[0], theirs: ends[1], options: map[[2]uint64][]byte{}}
	s.local, s.remote = anyAddress(family), anyAddress(family)
	all.byInode[info.Ino], all.all = s, append(all.all, s)
	return s
}

func (s *standIn) give(call *sandbox.Call, flags uint64) bool {
	_ = unix.SetNonblock(s.theirs, flags&unix.SOCK_NONBLOCK != 0) // it is open
	return call.Give(s.theirs, flags&unix.SOCK_CLOEXEC != 0)
}

func (s *standIn) blocks() bool {
	flags, _ := unix.FcntlInt(uintptr(s.theirs), unix.F_GETFL, 0)
	return flags&unix.O_NONBLOCK == 0
}

// answer reports false for a call that is none of theirs. With a network, only Unix sockets are.
func (all *standIns) answer(call *sandbox.Call, hasNetwork bool) bool {
	if call.Number == unix.SYS_SOCKET {
		return all.create(call, hasNetwork)
	}
	s := all.byInode[inodeOf(call)]
	if s == nil {
		return false
	}
	switch call.Number {
	case unix.SYS_BIND:
		call.Return(0, all.bind(s, call))
	case unix.SYS_LISTEN:
		call.Return(0, all.listen(s))
	case unix.SYS_CONNECT:
		call.Return(0, all.connect(s, call))
	case unix.SYS_ACCEPT, unix.SYS_ACCEPT4:
		all.accept(s, call)
	case unix.SYS_GETSOCKNAME:
		call.Return(0, s.local.tell(call, call.Args[1], call.Args[2]))
	case unix.SYS_GETPEERNAME:
		call.Return(0, s.tellPeer(call))
	case unix.SYS_SETSOCKOPT:
		s.setOption(call)
	case unix.SYS_GETSOCKOPT:
		s.getOption(call)
	default:
		all.transfer(s, call)
	}
	return true
}

func (all *standIns) create(call *sandbox.Call, hasNetwork bool) bool {
	family, kind := int(int32(call.Args[0])), int(call.Args[1]&typeBits)
	errno := checkKind(family, kind, int(int32(call.Args[2])))
	if errno == 0 && hasNetwork && family != unix.AF_UNIX {
		return false
	}
	if family == unix.AF_NETLINK {
		kind = unix.SOCK_DGRAM
	}
	if errno != 0 {
		call.Return(0, errno)
	} else if s := all.open(family, kind); s == nil {
		call.Return(0, unix.EMFILE)
	} else {
		s.give(call, call.Args[1])
	}
	return true
}

func (all *standIns) name(s *standIn, a address) {
	if s.isBound {
		return
	}
	if !a.isNamed() && a.family != unix.AF_UNIX {
		a.port = abi.SparePort + uint16(slices.Index(all.all, s))
	}
	s.local, s.isBound = a, true
}

func (all *standIns) openDoor(s *standIn) {
	notePlace(&all.said.Listens, s.local, s.kind)
	if s.local.is(all.socket, s.kind) {
		all.doors.open(s.family, s)
	}
}

func (all *standIns) bind(s *standIn, call *sandbox.Call) unix.Errno {
	a, errno := readAddress(call, call.Args[1], call.Args[2])
	switch {
	case errno != 0:
		return errno
	case a.family != s.family:
		return unix.EAFNOSUPPORT
	case s.isBound:
		return unix.EINVAL
	}
	all.name(s, a)
	if s.kind == unix.SOCK_DGRAM && a.isNamed() {
		all.openDoor(s)
	}
	return 0
}

func (all *standIns) listen(s *standIn) unix.Errno {
	if s.kind == unix.SOCK_DGRAM {
		return unix.EOPNOTSUPP
	}
	all.name(s, s.local)
	s.isListening = true
	all.openDoor(s)
	return 0
}

func (all *standIns) connect(s *standIn, call *sandbox.Call) unix.Errno {
	a, errno := readAddress(call, call.Args[1], call.Args[2])
	if errno != 0 || a.family == unix.AF_UNSPEC {
		return errno
	}
	isStream, isPeer := s.kind != unix.SOCK_DGRAM, a.is(all.socket, s.kind)
	if isStream {
		notePlace(&all.said.Connects, a, s.kind)
		isPeer = isPeer && all.client == nil && !all.doors.isOpen()
	}
	switch {
	case a.family != s.family:
		return unix.EAFNOSUPPORT
	case s.isListening || isStream && s.isConnected:
		return unix.EISCONN
	case !isPeer && a.family == unix.AF_UNIX:
		return unix.ENOENT
	case !isPeer && isStream:
		return unix.ECONNREFUSED
	case isStream:
		all.client = s
		closeSocket(&s.theirs)
	}
	all.name(s, a.withPort(0))
	s.remote, s.isConnected = a, true
	return 0
}

func (s *standIn) tellPeer(call *sandbox.Call) unix.Errno {
	if !s.isConnected {
		return unix.ENOTCONN
	}
	return s.remote.tell(call, call.Args[1], call.Args[2])
}

func (all *standIns) accept(door *standIn, call *sandbox.Call) {
	s, flags := door.caller, call.Args[3]
	if call.Number == unix.SYS_ACCEPT {
		flags = 0
	}
	switch {
	case !door.isListening:
		call.Return(0, unix.EINVAL)
	case s == nil && door.blocks():
		all.waiting = append(all.waiting, call)
	case s == nil:
		call.Return(0, unix.EAGAIN)
	case call.Args[1] != 0 && s.remote.tell(call, call.Args[1], call.Args[2]) != 0:
		call.Return(0, unix.EFAULT)
	default:
		_, _, _ = unix.Recvfrom(door.theirs, make([]byte, 1), unix.MSG_DONTWAIT) // the knock
		if s.give(call, flags) {
			door.caller = nil
			closeSocket(&s.theirs)
		}
	}
}

func (s *standIn) link() *link {
	return &link{fd: s.ours, kind: s.kind, unread: func() bool {
		size, _ := unix.IoctlGetInt(s.ours, unix.SIOCOUTQ)
		return size > 0
	}}
}

// call returns nil if no stand-in is the door. A knock on that makes it readable, as a listener with a caller is.
func (all *standIns) call() *link {
	door := all.doors.best()
	if door == nil {
		return nil
	}
	s := door
	if door.isListening {
		s = all.open(door.family, door.kind)
		if s == nil {
			return nil
		}
		s.local, s.isBound, s.isConnected, door.caller = door.local.reachable(), true, true, s
		_, _ = unix.Write(door.ours, []byte{0})
	}
	s.remote = door.local.reachable().withPort(abi.PeerPort)
	return s.link().begin(all.said, door.local, false)
}

// takeClient returns nil until the program has called. With datagrams, that is when it has sent one to the peer.
func (all *standIns) takeClient() *link {
	for _, s := range all.all {
		if all.client == nil && s.kind == unix.SOCK_DGRAM && s.remote.is(all.socket, s.kind) && hasArrived(s.ours) {
			all.client = s
		}
	}
	if all.client == nil {
		return nil
	}
	return all.client.link().begin(all.said, all.client.remote, true)
}

// serve drops the datagrams that were sent to others, and tries the calls that wait again.
func (all *standIns) serve(peers *link) {
	for _, s := range all.all {
		isForPeer := s.ours == peers.awaited() || peers == nil && s.remote.is(all.socket, s.kind)
		for s.kind == unix.SOCK_DGRAM && !isForPeer {
			if size, _, err := unix.Recvfrom(s.ours, nil, unix.MSG_DONTWAIT|unix.MSG_TRUNC); err != nil || size == 0 {
				break
			}
		}
	}
	waiting := all.waiting
	all.waiting = nil
	for _, call := range waiting {
		if call.IsWaiting() && !all.answer(call, false) {
			call.Pass()
		}
	}
}
