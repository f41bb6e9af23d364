package peer

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// This file is for the options of stand-ins. Those of TCP and IP are only remembered, as in kernel/socket_options.c.

const intSize = 4

func (s *standIn) setOption(call *sandbox.Call) {
	level, name := uint64(uint32(call.Args[1])), uint64(uint32(call.Args[2]))
	hasEffect := slices.Contains([]uint64{unix.SO_RCVBUF, unix.SO_SNDBUF, unix.SO_RCVTIMEO, unix.SO_SNDTIMEO}, name)
	if level == unix.SOL_SOCKET && hasEffect {
		call.Pass()
		return
	}
	value := make([]byte, intSize)
	if !call.Read(call.Args[3], value[:min(uint32(call.Args[4]), intSize)]) {
		call.Return(0, unix.EFAULT)
		return
	}
	s.options[[2]uint64{level, name}] = value
	call.Return(0, 0)
}

func (s *standIn) isOn(level, name uint64) bool {
	value := s.options[[2]uint64{level, name}]
	return value != nil && le.Uint32(value) != 0
}

func (s *standIn) getOption(call *sandbox.Call) {
	const segmentSize, established, originalDestination = 32768, 1, 80
	number := func(value int) []byte { return le.AppendUint32(nil, uint32(value)) }
	option := [2]uint64{uint64(uint32(call.Args[1])), uint64(uint32(call.Args[2]))}
	value, isKnown := map[[2]uint64][]byte{
		{unix.SOL_SOCKET, unix.SO_TYPE}:     number(s.kind),
		{unix.SOL_SOCKET, unix.SO_DOMAIN}:   number(s.family),
		{unix.IPPROTO_IP, unix.IP_OPTIONS}:  {},
		{unix.IPPROTO_TCP, unix.TCP_MAXSEG}: number(segmentSize),
		{unix.IPPROTO_TCP, unix.TCP_INFO}:   append([]byte{established}, make([]byte, unix.SizeofTCPInfo-1)...),
	}[option]
	switch {
	case isKnown:
	case s.options[option] != nil:
		value = s.options[option]
	case option == [2]uint64{unix.SOL_SOCKET, unix.SO_ACCEPTCONN} && s.isListening:
		value = number(1)
	case option[0] == unix.SOL_SOCKET:
		call.Pass()
		return
	case option[0] != unix.IPPROTO_TCP && option[1] == originalDestination:
		call.Return(0, unix.ENOENT)
		return
	default:
		value = number(0)
	}
	call.Return(0, writeSized(call, value, call.Args[3], call.Args[4], true))
}
