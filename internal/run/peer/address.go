package peer

import (
	"encoding/binary"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

var le = binary.LittleEndian

// address is that of a socket of any family.
type address struct {
	family int
	ip     netip.Addr
	port   uint16
	path   string // an abstract name starts with an at sign
}

// Where the fields lie in a sockaddr.
const (
	familySize     = 2
	ip4At, ip6At   = 4, 8
	longestAddress = unix.SizeofSockaddrUnix
)

func readAddress(call *sandbox.Call, addr, size uint64) (address, unix.Errno) {
	bytes := make([]byte, min(uint32(size), longestAddress))
	if !call.Read(addr, bytes) {
		return address{}, unix.EFAULT
	}
	return parseAddress(bytes)
}

func parseAddress(bytes []byte) (a address, _ unix.Errno) {
	if len(bytes) < familySize {
		return a, unix.EINVAL
	}
	a.family = int(le.Uint16(bytes))
	switch rest := bytes[familySize:]; {
	case a.family == unix.AF_INET && len(bytes) >= unix.SizeofSockaddrInet4:
		a.ip, a.port = netip.AddrFrom4([4]byte(bytes[ip4At:])), binary.BigEndian.Uint16(rest)
	case a.family == unix.AF_INET6 && len(bytes) >= ip6At+16:
		a.ip, a.port = netip.AddrFrom16([16]byte(bytes[ip6At:])), binary.BigEndian.Uint16(rest)
	case a.family == unix.AF_INET || a.family == unix.AF_INET6:
		return a, unix.EINVAL
	case a.family == unix.AF_UNIX && len(rest) > 0 && rest[0] == 0:
		a.path = "@" + unix.ByteSliceToString(rest[1:])
	case a.family == unix.AF_UNIX:
		a.path = unix.ByteSliceToString(rest)
	}
	return a, 0
}

func anyAddress(family int) address {
	ips := map[int]netip.Addr{unix.AF_INET: netip.IPv4Unspecified(), unix.AF_INET6: netip.IPv6Unspecified()}
	return address{family: family, ip: ips[family]}
}

// bytes returns it as a sockaddr. For netlink, the port is the socket's id.
func (a address) bytes() []byte {
	bytes := le.AppendUint16(nil, uint16(a.family))
	switch a.family {
	case unix.AF_INET:
		bytes = append(binary.BigEndian.AppendUint16(bytes, a.port), a.ip.AsSlice()...)
		return append(bytes, make([]byte, unix.SizeofSockaddrInet4-len(bytes))...)
	case unix.AF_INET6:
		return le.AppendUint32(append(le.AppendUint32(binary.BigEndian.AppendUint16(bytes, a.port), 0), a.ip.AsSlice()...), 0)
	case unix.AF_NETLINK:
		return le.AppendUint32(le.AppendUint32(le.AppendUint16(bytes, 0), uint32(a.port)), 0)
	}
	if name, isAbstract := strings.CutPrefix(a.path, "@"); isAbstract {
		return append(append(bytes, 0), name...)
	}
	if a.path == "" {
		return bytes
	}
	return append(append(bytes, a.path...), 0)
}

// tell gives the program as much of it as there is room for, and its whole size.
func (a address) tell(call *sandbox.Call, to, roomAt uint64) unix.Errno {
	return writeSized(call, a.bytes(), to, roomAt, false)
}

// writeSized writes a value and a size: its whole one, or if isCut, that of what was written.
func writeSized(call *sandbox.Call, value []byte, to, roomAt uint64, isCut bool) unix.Errno {
	var room [4]byte
	if !call.Read(roomAt, room[:]) {
		return unix.EFAULT
	}
	written := value[:min(len(value), int(le.Uint32(room[:])))]
	if isCut {
		value = written
	}
	if !call.Write(to, written) || !call.Write(roomAt, le.AppendUint32(nil, uint32(len(value)))) {
		return unix.EFAULT
	}
	return 0
}

// reachable puts the loopback's address in the place of any.
func (a address) reachable() address {
	switch {
	case a.ip == netip.IPv4Unspecified():
		a.ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case a.ip == netip.IPv6Unspecified():
		a.ip = netip.IPv6Loopback()
	}
	return a
}

// withPort leaves a Unix socket without its name.
func (a address) withPort(port uint16) address {
	return address{family: a.family, ip: a.ip, port: port}
}

func (a address) isNamed() bool { return a.ip.IsValid() && a.port != 0 || a.path != "" }

func (a address) host() string {
	if a.family == unix.AF_UNIX {
		return a.path
	}
	return a.ip.Unmap().String()
}

func (a address) socket(kind int) channel.Socket {
	switch {
	case a.family == unix.AF_UNIX:
		return channel.Socket{Kind: abi.SocketUnix, Path: a.path}
	case kind == unix.SOCK_STREAM:
		return channel.Socket{Kind: abi.SocketTCP, Port: a.port}
	}
	return channel.Socket{Kind: abi.SocketUDP, Port: a.port}
}

// is reports whether a socket of some kind at this address is the one that the user has named.
func (a address) is(wanted channel.Socket, kind int) bool {
	return a.isNamed() && (a.socket(kind) == wanted || a.family == unix.AF_UNIX && wanted.HasPath(a.path))
}

// sockaddr returns an address of the network as Go takes it.
func (a address) sockaddr() (family int, _ unix.Sockaddr) {
	if ip := a.ip.Unmap(); ip.Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(a.port)}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: a.ip.As16(), Port: int(a.port)}
}

// doors are the latest sockets at which a server can be called. The second is of IPv6, and the second choice.
type doors[T any] [2]*T

func (d *doors[T]) open(family int, door *T) {
	if family == unix.AF_INET6 {
		d[1] = door
	} else {
		d[0] = door
	}
}

func (d *doors[T]) isOpen() bool { return d.best() != nil }

func (d *doors[T]) best() *T {
	if d[0] != nil {
		return d[0]
	}
	return d[1]
}
