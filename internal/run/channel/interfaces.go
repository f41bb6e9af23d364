package channel

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// An emulated network has one interface, the loopback. This file has what netlink says of it.

// LoopbackIndex is the number of that interface.
const LoopbackIndex = 1

// Links returns the answer to RTM_GETLINK.
func Links() []byte {
	const mtu, hardwareAddressSize = 65536, 6
	const flags = unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING | unix.IFF_LOWER_UP
	return Netlink(unix.RTM_NEWLINK, unix.NLM_F_MULTI, unix.IfInfomsg{Type: unix.ARPHRD_LOOPBACK, Index: LoopbackIndex, Flags: flags},
		Attribute(unix.IFLA_IFNAME, []byte("lo\x00")), Attribute(unix.IFLA_MTU, uint32(mtu)),
		Attribute(unix.IFLA_ADDRESS, [hardwareAddressSize]byte{}))
}

// Addresses returns the answer to RTM_GETADDR.
func Addresses() []byte {
	const prefix4, prefix6 = 8, 128
	head := func(family, prefix uint8) unix.IfAddrmsg {
		return unix.IfAddrmsg{Family: family, Prefixlen: prefix, Flags: unix.IFA_F_PERMANENT, Scope: unix.RT_SCOPE_HOST, Index: LoopbackIndex}
	}
	four, six := [4]byte{127, 0, 0, 1}, [16]byte{15: 1}
	return slices.Concat(
		Netlink(unix.RTM_NEWADDR, unix.NLM_F_MULTI, head(unix.AF_INET, prefix4),
			Attribute(unix.IFA_ADDRESS, four), Attribute(unix.IFA_LOCAL, four), Attribute(unix.IFA_LABEL, []byte("lo\x00"))),
		Netlink(unix.RTM_NEWADDR, unix.NLM_F_MULTI, head(unix.AF_INET6, prefix6), Attribute(unix.IFA_ADDRESS, six)))
}

// Netlink returns one message. Its body is values of a fixed size.
func Netlink(kind, flags uint16, body ...any) []byte {
	bytes := encode(body...)
	return encode(unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(bytes)), Type: kind, Flags: flags}, bytes)
}

// Attribute returns one of a message, with its padding.
func Attribute(kind uint16, value any) []byte {
	size := unix.SizeofRtAttr + binary.Size(value)
	return encode(unix.RtAttr{Len: uint16(size), Type: kind}, value, make([]byte, -size&(unix.RTA_ALIGNTO-1)))
}

func encode(values ...any) (bytes []byte) {
	for _, value := range values {
		bytes, _ = binary.Append(bytes, binary.LittleEndian, value) // it fails only for a type of no fixed size
	}
	return bytes
}
