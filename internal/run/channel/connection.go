package channel

import (
	"cmp"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// connections sorts the packets of a capture.
type connections struct {
	datagrams bool // it takes UDP, and not TCP
	list      []*connection
	byEnds    map[ends]*connection
}

// ends names one direction of a connection.
type ends struct {
	hosts    gopacket.Flow
	from, to uint16
}

// connection has two sides. The first is the one that began.
type connection struct {
	ports [2]uint16
	first ends
	sides [2]side
}

// side is what one end has sent.
type side struct {
	isStream bool
	start    uint32 // the sequence number of its first byte
	pieces   []piece
}

type piece struct {
	offset int32 // in a stream
	bytes  []byte
	isLast bool // of a message, as the sender has pushed it
	isCut  bool // the capture has only its start
}

func (c *connection) client(port uint16) int {
	if c.ports[0] == port && c.ports[1] != port { // the capture begins with an answer
		return 1
	}
	return 0
}

func (all *connections) add(p gopacket.Packet) {
	if p.NetworkLayer() == nil {
		return
	}
	hosts := p.NetworkLayer().NetworkFlow()
	switch l := p.TransportLayer().(type) {
	case *layers.UDP:
		if all.datagrams {
			s := all.sideOf(ends{hosts, uint16(l.SrcPort), uint16(l.DstPort)}, false)
			s.pieces = append(s.pieces, piece{bytes: l.Payload, isLast: true, isCut: p.Metadata().Truncated})
		}
	case *layers.TCP:
		if !all.datagrams {
			all.sideOf(ends{hosts, uint16(l.SrcPort), uint16(l.DstPort)}, l.SYN && !l.ACK).addSegment(l, p.Metadata().Truncated)
		}
	}
}

// sideOf starts a new connection if there is none, or if a client opens one on the ports of an earlier one.
func (all *connections) sideOf(e ends, opens bool) *side {
	c := all.byEnds[e]
	if c == nil || opens && len(c.sides[0].pieces)+len(c.sides[1].pieces) > 0 {
		c = &connection{ports: [2]uint16{e.from, e.to}, first: e}
		all.list = append(all.list, c)
		all.byEnds[e], all.byEnds[ends{e.hosts.Reverse(), e.to, e.from}] = c, c
	}
	if c.first == e {
		return &c.sides[0]
	}
	return &c.sides[1]
}

func (s *side) addSegment(l *layers.TCP, isCut bool) {
	first := l.Seq
	if l.SYN {
		first++
	}
	if !s.isStream {
		s.isStream, s.start = true, first
	}
	if len(l.Payload) > 0 || isCut {
		s.pieces = append(s.pieces, piece{int32(first - s.start), l.Payload, l.PSH || l.FIN, isCut})
	}
}

// messages returns them in order and without what was sent twice, up to the first gap.
func (s *side) messages() (messages [][]byte, isWhole bool) {
	slices.SortStableFunc(s.pieces, func(a, b piece) int { return cmp.Compare(a.offset, b.offset) })
	var open []byte
	next := 0
	for _, p := range s.pieces {
		known := 0
		if s.isStream {
			known = next - int(p.offset)
		}
		if known < 0 || p.isCut {
			return messages, false
		}
		if known >= len(p.bytes) && s.isStream {
			continue
		}
		open, next = append(open, p.bytes[known:]...), int(p.offset)+len(p.bytes)
		if p.isLast {
			messages, open = append(messages, open), nil
		}
	}
	if len(open) > 0 {
		messages = append(messages, open)
	}
	return messages, true
}
