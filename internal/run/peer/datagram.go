package peer

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// transfer takes a call of the families of send and recv. The kernel makes most, but would give a datagram the wrong sender.
func (all *standIns) transfer(s *standIn, call *sandbox.Call) {
	switch {
	case s.kind != unix.SOCK_DGRAM:
		call.Pass()
	case isSending(call) && s.family == unix.AF_NETLINK:
		all.name(s, s.local)
		call.Return(s.answerNetlink(call))
	case isSending(call):
		all.noteDestination(s, call)
		call.Pass()
	case s.family == unix.AF_UNIX:
		call.Pass()
	default:
		all.receive(s, call)
	}
}

// noteDestination leaves the sender of the peer's datagrams as it is.
func (all *standIns) noteDestination(s *standIn, call *sandbox.Call) {
	to, isNamed := destinationOf(call)
	if !isNamed {
		to = s.remote
	}
	if !all.said.Met {
		notePlace(&all.said.Connects, to, s.kind)
		s.remote = to
	}
	if to.family == s.family {
		all.name(s, to.withPort(0))
	}
}

func (all *standIns) receive(s *standIn, call *sandbox.Call) {
	e, errno := openEnvelope(call)
	if errno == 0 && e.flags&unix.MSG_ERRQUEUE != 0 {
		errno = unix.EAGAIN
	}
	if errno != 0 {
		call.Return(0, errno)
		return
	}
	var buffer [1 << 16]byte
	size, _, err := unix.Recvfrom(s.theirs, buffer[:], unix.MSG_DONTWAIT|e.flags&unix.MSG_PEEK)
	switch {
	case errors.Is(err, unix.EAGAIN) && e.flags&unix.MSG_DONTWAIT == 0 && s.blocks():
		all.waiting = append(all.waiting, call)
	case err != nil:
		call.Return(0, unix.EAGAIN)
	default:
		call.Return(s.deliver(call, e, buffer[:size]))
	}
}

func (s *standIn) deliver(call *sandbox.Call, e envelope, datagram []byte) (int, unix.Errno) {
	size, isWritten := 0, true
	for _, part := range e.parts {
		piece := datagram[size:][:min(uint64(len(datagram)-size), part.Size)]
		size, isWritten = size+len(piece), isWritten && call.Write(part.Addr, piece)
	}
	flags, roomAt := 0, call.Args[5]
	if size < len(datagram) {
		flags = unix.MSG_TRUNC
	}
	if e.flags&unix.MSG_TRUNC != 0 {
		size = len(datagram)
	}
	if e.at != 0 {
		control := s.destination()
		if uint64(len(control)) > e.ControlSize {
			control, flags = nil, flags|unix.MSG_CTRUNC
		}
		roomAt = e.at + nameSizeAt
		isWritten = isWritten && call.Write(e.Control, control) && call.Write(e.at+flagsAt, le.AppendUint32(nil, uint32(flags))) &&
			call.Write(e.at+controlSizeAt, le.AppendUint64(nil, uint64(len(control))))
	}
	if call.Number == unix.SYS_RECVMMSG {
		isWritten, size = isWritten && call.Write(e.at+lengthAt, le.AppendUint32(nil, uint32(size))), 1
	}
	if !isWritten || e.Name != 0 && s.remote.tell(call, e.Name, roomAt) != 0 {
		return 0, unix.EFAULT
	}
	return size, 0
}

// destination returns the control message that says where a datagram was sent to, if the program has asked for that.
func (s *standIn) destination() []byte {
	to := s.local.reachable().ip
	switch {
	case s.family == unix.AF_INET && s.isOn(unix.IPPROTO_IP, unix.IP_PKTINFO):
		return unix.PktInfo4(&unix.Inet4Pktinfo{Ifindex: channel.LoopbackIndex, Spec_dst: to.As4(), Addr: to.As4()})
	case s.family == unix.AF_INET6 && s.isOn(unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO):
		return unix.PktInfo6(&unix.Inet6Pktinfo{Ifindex: channel.LoopbackIndex, Addr: to.As16()})
	}
	return nil
}

// netlinkRequest is the start of one.
type netlinkRequest struct {
	unix.NlMsghdr
	Family uint8
}

// answerNetlink tells of the loopback, as kernel/interfaces.c does. Any other list is empty, and nothing can be changed.
func (s *standIn) answerNetlink(call *sandbox.Call) (int, unix.Errno) {
	var request netlinkRequest
	e, errno := openEnvelope(call)
	if errno != 0 || len(e.parts) == 0 || !readValue(call, e.parts[0].Addr, &request) {
		return 0, unix.EINVAL
	}
	end := channel.Netlink(unix.NLMSG_ERROR, 0, unix.NlMsgerr{Error: -int32(unix.EPERM), Msg: request.NlMsghdr})
	var listing []byte
	if request.Flags&unix.NLM_F_DUMP == unix.NLM_F_DUMP {
		listing = map[uint16][]byte{unix.RTM_GETLINK: channel.Links(), unix.RTM_GETADDR: channel.Addresses()}[request.Type]
		end = channel.Netlink(unix.NLMSG_DONE, unix.NLM_F_MULTI, int32(0))
	}
	for _, messages := range [][]byte{listing, end} {
		if answer := request.addressed(messages, uint32(s.local.port)); len(answer) > 0 {
			_ = unix.Send(s.ours, answer, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) // a program that reads none loses some
		}
	}
	return int(request.Len), 0
}

// addressed returns those of some messages that a request asks for, with its number and the socket's id.
func (r netlinkRequest) addressed(messages []byte, id uint32) (answer []byte) {
	for len(messages) > 0 {
		var head netlinkRequest
		_, _ = binary.Decode(messages, le, &head) // they are our own
		body, isEnd := messages[unix.SizeofNlMsghdr:head.Len], head.Type < unix.NLMSG_MIN_TYPE
		messages = messages[head.Len:]
		if isEnd || r.Family == 0 || head.Family == 0 || head.Family == r.Family {
			head.Seq, head.Pid = r.Seq, id
			answer, _ = binary.Append(answer, le, head.NlMsghdr)
			answer = slices.Concat(answer, body)
		}
	}
	return answer
}
