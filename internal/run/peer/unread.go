package peer

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/channel"
)

// socketID is the kernel's inet_diag_sockid.
type socketID struct {
	Ports  [2][2]byte
	Hosts  [2][16]byte
	Device uint32
	Cookie [2]uint32
}

// set fills in the source, for side 0, or the destination. It returns the address's family.
func (id *socketID) set(side int, a unix.Sockaddr) uint8 {
	switch a := a.(type) {
	case *unix.SockaddrInet4:
		binary.BigEndian.PutUint16(id.Ports[side][:], uint16(a.Port))
		copy(id.Hosts[side][:], a.Addr[:])
		return unix.AF_INET
	case *unix.SockaddrInet6:
		binary.BigEndian.PutUint16(id.Ports[side][:], uint16(a.Port))
		id.Hosts[side] = a.Addr
	}
	return unix.AF_INET6
}

// hasUnread asks the kernel whether the program's socket holds bytes. One that cannot tell says no, and the peer then goes
// by the program's rest alone.
func hasUnread(diagnosis, kind int, ours, theirs unix.Sockaddr) bool {
	const allStates, noCookie = ^uint32(0), ^uint32(0)
	id, protocol, ourSide := socketID{Cookie: [2]uint32{noCookie, noCookie}}, uint8(unix.IPPROTO_TCP), 1
	if kind == unix.SOCK_DGRAM { // its source is the packet's, and not the socket's
		protocol, ourSide = unix.IPPROTO_UDP, 0
	}
	id.set(ourSide, ours)
	family := id.set(1-ourSide, theirs)
	request := channel.Netlink(unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_REQUEST, [4]uint8{family, protocol}, allStates, id)
	if _, err := unix.Write(diagnosis, request); err != nil {
		return false
	}
	var answer struct { // with an inet_diag_msg
		unix.NlMsghdr
		_              [4]uint8
		_              socketID
		Expires, Queue uint32
	}
	bytes := make([]byte, binary.Size(answer))
	_, _, _ = unix.Recvfrom(diagnosis, bytes, unix.MSG_DONTWAIT) // without an answer, the bytes stay zero
	_, _ = binary.Decode(bytes, le, &answer)
	return answer.Type == unix.SOCK_DIAG_BY_FAMILY && answer.Queue > 0
}
