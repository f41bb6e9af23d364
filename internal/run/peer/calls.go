package peer

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// This file reads the arguments of the program's calls.

const typeBits = 0xf // of a socket's type; the rest are flags

// checkKind has the rules of the snapshot, in kernel/network.c.
func checkKind(family, kind, protocol int) unix.Errno {
	usual := map[int]int{unix.SOCK_STREAM: unix.IPPROTO_TCP, unix.SOCK_DGRAM: unix.IPPROTO_UDP}[kind]
	isInternet := family == unix.AF_INET || family == unix.AF_INET6
	switch {
	case family == unix.AF_UNIX && usual == 0 && kind != unix.SOCK_SEQPACKET:
		return unix.ESOCKTNOSUPPORT
	case isInternet && usual == 0:
		return unix.EPERM
	case family == unix.AF_NETLINK && protocol != unix.NETLINK_ROUTE, isInternet && protocol != 0 && protocol != usual:
		return unix.EPROTONOSUPPORT
	case !isInternet && family != unix.AF_UNIX && family != unix.AF_NETLINK:
		return unix.EAFNOSUPPORT
	}
	return 0
}

func isSettingUp(call *sandbox.Call) bool {
	return call.Number == unix.SYS_SOCKET || call.Number == unix.SYS_BIND || call.Number == unix.SYS_LISTEN
}

// fileOf returns a path to the file that a call's first argument names.
func fileOf(call *sandbox.Call) string {
	return fmt.Sprintf("/proc/%d/fd/%d", call.Thread, int32(call.Args[0]))
}

// inodeOf returns 0 unless that is a socket.
func inodeOf(call *sandbox.Call) uint64 {
	var info unix.Stat_t
	if unix.Stat(fileOf(call), &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return 0
	}
	return info.Ino
}

// header is a msghdr of the program's.
type header struct {
	Name                 uint64
	NameSize, _          uint32
	Parts, PartCount     uint64
	Control, ControlSize uint64
	Flags, _             uint32
}

// Where the kernel writes in a msghdr, and in the mmsghdr that starts with one.
const nameSizeAt, controlSizeAt, flagsAt, lengthAt = 8, 40, 48, 56

// span is an iovec of the program's.
type span struct{ Addr, Size uint64 }

// envelope is what a call of the families of send and recv is given. Of several messages, it is the first.
type envelope struct {
	header
	at    uint64 // of the header, or 0 if the call has none
	parts []span
	flags int
}

func openEnvelope(call *sandbox.Call) (e envelope, _ unix.Errno) {
	const mostParts = 1024
	args := call.Args
	switch call.Number {
	case unix.SYS_SENDTO, unix.SYS_RECVFROM:
		return envelope{header: header{Name: args[4], NameSize: uint32(args[5])}, parts: []span{{args[1], args[2]}}, flags: int(args[3])}, 0
	case unix.SYS_SENDMSG, unix.SYS_RECVMSG:
		e.at, e.flags = args[1], int(args[2])
	default:
		e.at, e.flags = args[1], int(args[3])
	}
	if !readValue(call, e.at, &e.header) {
		return e, unix.EFAULT
	}
	if e.PartCount > mostParts {
		return e, unix.EMSGSIZE
	}
	e.parts = make([]span, e.PartCount)
	if !readValue(call, e.Parts, e.parts) {
		return e, unix.EFAULT
	}
	return e, 0
}

func readValue(call *sandbox.Call, addr uint64, value any) bool {
	bytes := make([]byte, binary.Size(value))
	if !call.Read(addr, bytes) {
		return false
	}
	_, err := binary.Decode(bytes, le, value)
	return err == nil
}

// destinationOf returns the address that a call of the family of send names, if it names one.
func destinationOf(call *sandbox.Call) (address, bool) {
	e, errno := openEnvelope(call)
	if errno != 0 || e.Name == 0 {
		return address{}, false
	}
	a, errno := readAddress(call, e.Name, uint64(e.NameSize))
	return a, errno == 0
}

func isSending(call *sandbox.Call) bool {
	return call.Number == unix.SYS_SENDTO || call.Number == unix.SYS_SENDMSG || call.Number == unix.SYS_SENDMMSG
}
